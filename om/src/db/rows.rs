//! Lookups that commands and queries share.

use o3_proto::*;
use prost::Message;

use super::{Key, ROOT_DIRECTORY, State, Table, Txn, keys};

pub trait Rows {
    fn row<M: Message + Default>(&self, key: &Key) -> Result<Option<M>>;

    /// A version that is not in the tree. Zero is the null version.
    fn noncurrent(&self, bucket: u64, key: &str, version: u64) -> Result<Option<Object>> {
        let id =
            if version == 0 { self.row(&keys::null_version(bucket, key))?.map(|Id { id }| id) } else { Some(version) };
        let found: Option<Object> = id.map(|id| self.row(&keys::version(bucket, key, id))).transpose()?.flatten();
        Ok(found.filter(|found| found.version() == version))
    }

    /// The key of a directory or of an open file. Absent if it is below a deleted directory.
    fn key_of(&self, bucket: u64, mut id: u64) -> Result<Option<String>> {
        let mut key = String::new();
        while id != ROOT_DIRECTORY {
            let Some(Location { parent, name }) = self.row(&keys::location(bucket, id))? else { return Ok(None) };
            key.insert_str(0, &name);
            id = parent;
        }
        Ok(Some(key))
    }

    /// It has a row only once it has been given attributes, and does not count its children.
    fn top_directory(&self, bucket: &Bucket) -> Result<Directory> {
        let stored: Directory = self.row(&Table::TopDirectories.at(bucket.id))?.unwrap_or_default();
        Ok(Directory { id: bucket.id, owner: bucket.owner.clone(), modified_ms: bucket.created_ms, ..stored })
    }

    fn has_own_object(&self, bucket: u64, directory: &Directory) -> Result<bool> {
        Ok(self.row::<()>(&keys::tree(bucket, directory.id, ""))?.is_some())
    }

    /// To the filesystem, a directory's own object is not one of its children.
    fn shown(&self, bucket: u64, directory: Directory) -> Result<Directory> {
        let children = directory.children - u64::from(self.has_own_object(bucket, &directory)?);
        Ok(Directory { children, ..directory })
    }

    fn writer(&self, id: u64) -> Result<FileWriter> {
        self.row(&Table::Writers.at(id))?.ok_or_else(lease_lost)
    }
}

impl Rows for State {
    fn row<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        self.get(key)
    }
}

impl Rows for Txn {
    fn row<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        self.get(key)
    }
}
