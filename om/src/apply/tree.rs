//! Keeps objects in the tree of directories, and each directory in existence while something is in it.

use o3_proto::{Bucket, Directory, Location, Object, Result};

use crate::db::{Key, ROOT_DIRECTORY, Table, Txn, keys, split_key};

/// Where a key is, or would be.
pub struct Place<'a> {
    bucket: u64,
    epoch: u64,
    key: &'a str,
    /// The directories on the way to it that exist, from the top.
    ancestors: Vec<Ancestor>,
    pub current: Option<Object>,
}

struct Ancestor {
    row: Key,
    /// Where its name ends in the key.
    path_length: usize,
    directory: Directory,
}

impl<'a> Place<'a> {
    pub fn find(txn: &Txn, bucket: u64, key: &'a str) -> Result<Self> {
        let Bucket { epoch, .. } = *txn.catalog().bucket_by_id(bucket)?;
        let mut place = Self { bucket, epoch, key, ancestors: Vec::new(), current: None };
        for name in split_key(key).0.split_inclusive('/') {
            let row = place.child_row(name);
            let Some(directory) = txn.get(&row)? else { return Ok(place) };
            place.ancestors.push(Ancestor { row, path_length: place.found_length() + name.len(), directory });
        }
        place.current = txn.get(&place.object_row())?;
        Ok(place)
    }

    /// Writes the object, over the current one if there is one.
    pub fn put(mut self, txn: &mut Txn, mut object: Object) {
        (object.revision, object.born_epoch) = (txn.index(), self.epoch);
        if self.current.is_none() {
            self.make_way(txn, &object.owner);
        }
        txn.put(self.object_row(), &object);
    }

    /// Removes the current object, and the directories that this leaves empty.
    pub fn remove(mut self, txn: &mut Txn) {
        txn.delete(self.object_row());
        while let Some(Ancestor { row, mut directory, .. }) = self.ancestors.pop() {
            directory.children -= 1;
            if directory.children > 0 {
                directory.modified_ms = txn.now_ms();
                return txn.put(row, &directory);
            }
            txn.delete(row);
            txn.delete(Table::Locations.at(self.bucket).id(directory.id));
            txn.advance_tree_generation(self.bucket);
        }
    }

    /// Makes the missing directories, and counts the new object in those above it.
    fn make_way(&mut self, txn: &mut Txn, owner: &str) {
        let first_changed = self.ancestors.len().saturating_sub(1);
        for name in split_key(self.key).0[self.found_length()..].split_inclusive('/') {
            let directory =
                Directory { id: txn.new_id(), owner: owner.into(), born_epoch: self.epoch, ..Directory::default() };
            let location = Location { parent: self.deepest_id(), name: name.into() };
            txn.put(Table::Locations.at(self.bucket).id(directory.id), &location);
            self.ancestors.push(Ancestor {
                row: self.child_row(name),
                path_length: self.found_length() + name.len(),
                directory,
            });
        }
        for (depth, Ancestor { row, path_length, directory }) in self.ancestors.iter_mut().enumerate() {
            let below = (self.key.len() - *path_length) as u32;
            if depth >= first_changed {
                directory.children += 1;
                directory.modified_ms = txn.now_ms();
            } else if below <= directory.longest_path {
                continue;
            }
            directory.longest_path = directory.longest_path.max(below);
            txn.put(row.clone(), directory);
        }
    }

    fn deepest_id(&self) -> u64 {
        self.ancestors.last().map_or(ROOT_DIRECTORY, |ancestor| ancestor.directory.id)
    }

    fn found_length(&self) -> usize {
        self.ancestors.last().map_or(0, |ancestor| ancestor.path_length)
    }

    fn child_row(&self, name: &str) -> Key {
        keys::tree(self.bucket, self.deepest_id(), name)
    }

    fn object_row(&self) -> Key {
        self.child_row(split_key(self.key).1)
    }
}
