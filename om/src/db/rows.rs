//! Lookups that commands and queries share.

use std::ops::Range;

use o3_proto::*;
use prost::Message;

use super::{Key, ROOT_DIRECTORY, State, Table, Txn, row};

pub trait Rows: Sized {
    fn row<M: Message + Default>(&self, key: &Key) -> Result<Option<M>>;

    fn encoded(&self, key: &Key) -> Result<Option<Vec<u8>>>;

    /// The first row that has the prefix, from the key `from` on.
    fn first(&self, prefix: &Key, from: Key) -> Result<Option<(Key, Vec<u8>)>>;

    /// Absent for a transaction, whose rows no cache knows yet.
    fn committed(&self) -> Option<&State> {
        None
    }

    fn snapshot(&self, bucket: u64, name: &str) -> Result<Snapshot> {
        let missing = || ErrorKind::NoSuchKey.because(format!("the bucket has no snapshot {name:?}"));
        self.row(&row::snapshot_name(bucket, name))?.ok_or_else(missing)
    }

    /// The epoch of the first snapshot at or after this one.
    fn first_snapshot_from(&self, bucket: u64, epoch: u64) -> Result<Option<u64>> {
        let found = self.first(&Table::Snapshots.at(bucket), Table::Snapshots.at(bucket).id(epoch))?;
        Ok(found.map(|(row, _)| row.last_number()))
    }

    fn has_snapshot_in(&self, bucket: u64, epochs: Range<u64>) -> Result<bool> {
        Ok(self.first_snapshot_from(bucket, epochs.start)?.is_some_and(|epoch| epoch < epochs.end))
    }

    /// A version that is not in the tree. Zero is the null version.
    fn noncurrent(&self, bucket: u64, key: &str, version: u64) -> Result<Option<Object>> {
        let id =
            if version == 0 { self.row(&row::null_version(bucket, key))?.map(|Id { id }| id) } else { Some(version) };
        let found: Option<Object> = id.map(|id| self.row(&row::version(bucket, key, id))).transpose()?.flatten();
        Ok(found.filter(|found| found.version() == version))
    }

    /// The key of a directory or of an open file. Absent if it is below a deleted directory.
    fn key_of(&self, bucket: u64, mut id: u64) -> Result<Option<String>> {
        let mut key = String::new();
        while id != ROOT_DIRECTORY {
            let Some(Location { parent, name }) = self.row(&row::location(bucket, id))? else { return Ok(None) };
            key.insert_str(0, &name);
            id = parent;
        }
        Ok(Some(key))
    }

    /// It has a row only once it has been given attributes, and does not count its children.
    fn top_directory(&self, bucket: &Bucket, epoch: u64) -> Result<Directory> {
        let stored: Directory = self.row(&row::top_directory(bucket.id, epoch))?.unwrap_or_default();
        Ok(Directory { id: bucket.id, owner: bucket.owner.clone(), modified_ms: bucket.created_ms, ..stored })
    }

    fn has_same_top(&self, bucket: u64, epoch: u64, other_epoch: u64) -> Result<bool> {
        let labels = |epoch| -> Result<_> {
            let top: Directory = self.row(&row::top_directory(bucket, epoch))?.unwrap_or_default();
            Ok((top.attributes, top.xattrs))
        };
        Ok(labels(epoch)? == labels(other_epoch)?)
    }

    fn upload(&self, upload: &UploadRef) -> Result<Upload> {
        let missing =
            || ErrorKind::NoSuchUpload.because("the upload does not exist: it may have been completed or aborted");
        self.row(&row::upload(upload))?.ok_or_else(missing)
    }

    fn writer(&self, id: u64) -> Result<FileWriter> {
        self.row(&Table::Writers.at(id))?.ok_or_else(lease_lost)
    }
}

impl Rows for State {
    fn row<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        self.get(key)
    }

    fn encoded(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.get_encoded(key)
    }

    fn first(&self, prefix: &Key, from: Key) -> Result<Option<(Key, Vec<u8>)>> {
        Ok(self.cursor(prefix, from).next()?.map(|(row, value)| (Key(row.into()), value.into())))
    }

    fn committed(&self) -> Option<&State> {
        Some(self)
    }
}

impl Rows for Txn {
    fn row<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        self.get(key)
    }

    fn encoded(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.get_encoded(key)
    }

    fn first(&self, prefix: &Key, from: Key) -> Result<Option<(Key, Vec<u8>)>> {
        Ok(self.scan_range(from..prefix.end(), 1)?.pop())
    }
}
