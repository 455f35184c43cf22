//! Lookups that commands and queries share.

use std::ops::Range;

use o3_proto::*;
use prost::Message;

use super::{Key, ROOT_DIRECTORY, Table, row};

pub trait Rows: Sized {
    fn get<M: Message + Default>(&self, key: &Key) -> Result<Option<M>>;

    fn encoded(&self, key: &Key) -> Result<Option<Vec<u8>>>;

    /// The first row that has the prefix, from the key `from` on.
    fn first(&self, prefix: &Key, from: Key) -> Result<Option<(Key, Vec<u8>)>>;

    fn has_any(&self, prefix: Key) -> Result<bool> {
        Ok(self.first(&prefix, prefix.clone())?.is_some())
    }

    fn snapshot(&self, bucket: u64, name: &str) -> Result<Snapshot> {
        let missing = || ErrorKind::NoSuchKey.because(format!("the bucket has no snapshot {name:?}"));
        self.get(&row::snapshot_name(bucket, name))?.ok_or_else(missing)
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
            if version == 0 { self.get(&row::null_version(bucket, key))?.map(|Id { id }| id) } else { Some(version) };
        let found: Option<Object> = id.map(|id| self.get(&row::version(bucket, key, id))).transpose()?.flatten();
        Ok(found.filter(|found| found.version() == version))
    }

    /// The key of a directory or of an open file. Absent if it is below a deleted directory.
    fn key_of(&self, bucket: u64, mut id: u64) -> Result<Option<String>> {
        let mut key = String::new();
        while id != ROOT_DIRECTORY {
            let Some(Location { parent, name }) = self.get(&row::location(bucket, id))? else { return Ok(None) };
            key.insert_str(0, &name);
            id = parent;
        }
        Ok(Some(key))
    }

    /// It has a row only once it has been given attributes, and does not count its children.
    fn top_directory(&self, bucket: &Bucket, epoch: u64) -> Result<Directory> {
        let stored: Directory = self.get(&row::top_directory(bucket.id, epoch))?.unwrap_or_default();
        Ok(Directory { id: bucket.id, owner: bucket.owner.clone(), modified_ms: bucket.created_ms, ..stored })
    }

    fn has_same_top(&self, bucket: u64, epoch: u64, other_epoch: u64) -> Result<bool> {
        let labels = |epoch| -> Result<_> {
            let top: Directory = self.get(&row::top_directory(bucket, epoch))?.unwrap_or_default();
            Ok((top.attributes, top.xattrs))
        };
        Ok(labels(epoch)? == labels(other_epoch)?)
    }

    fn upload(&self, upload: &UploadRef) -> Result<Upload> {
        let missing =
            || ErrorKind::NoSuchUpload.because("the upload does not exist: it may have been completed or aborted");
        self.get(&row::upload(upload))?.ok_or_else(missing)
    }

    fn writer(&self, id: u64) -> Result<FileWriter> {
        self.get(&Table::Writers.at(id))?.ok_or_else(lease_lost)
    }
}
