//! Keeps objects in the tree of directories, and each directory in existence while something is in it.

pub mod history;

use o3_proto::{Attributes, Directory, Fragmented, Location, Object, Result, Versioning};

use self::history::History;
use crate::db::{Key, ROOT_DIRECTORY, Rows, Table, Txn, row, split_key};

/// A file with more appends than this is worth coalescing, if they are small on average.
const MANY_APPENDS: u32 = 64;
const SMALL_APPEND_BYTES: u64 = 64 << 10;

/// A key with the directories above it and its object, as far as they exist. These are copies of rows, so a change to
/// the tree through another resolved key outdates it.
#[derive(PartialEq)]
pub struct ResolvedKey<'a> {
    pub bucket: u64,
    pub versioning: Versioning,
    history: History,
    pub key: &'a str,
    /// The directories on the way to it that exist, from the top.
    ancestors: Vec<Ancestor>,
    pub current: Option<Object>,
}

#[derive(PartialEq)]
struct Ancestor {
    row: Key,
    /// Where its name ends in the key.
    path_length: usize,
    directory: Directory,
}

impl<'a> ResolvedKey<'a> {
    pub fn find(txn: &Txn, bucket: u64, key: &'a str) -> Result<Self> {
        let record = txn.catalog().bucket_by_id(bucket)?;
        let (history, versioning) = (History::of(record), record.settings().versioning());
        let mut resolved = Self { bucket, versioning, history, key, ancestors: Vec::new(), current: None };
        for name in split_key(key).0.split_inclusive('/') {
            let row = resolved.child_row(name);
            let Some(directory) = txn.get_remembering(&row)? else { return Ok(resolved) };
            resolved.ancestors.push(Ancestor { row, path_length: resolved.found_length() + name.len(), directory });
        }
        resolved.current = txn.get(&resolved.object_row())?;
        Ok(resolved)
    }

    pub fn find_again(&mut self, txn: &Txn) -> Result<()> {
        *self = Self::find(txn, self.bucket, self.key)?;
        Ok(())
    }

    /// The directory that the key is in, if that exists and is not the bucket itself.
    pub fn parent(&self) -> Option<&Directory> {
        self.ancestors.last().filter(|_| self.missing_directory().is_none()).map(|ancestor| &ancestor.directory)
    }

    /// The path of the first directory on the way that does not exist, with no slash at its end.
    pub fn missing_directory(&self) -> Option<&'a str> {
        let found = self.found_length();
        self.key[found..].find('/').map(|slash| &self.key[..found + slash])
    }

    /// The directory whose path is the key and a slash.
    pub fn directory(&self, txn: &Txn) -> Result<Option<Directory>> {
        if self.missing_directory().is_some() { Ok(None) } else { txn.get(&self.directory_row()) }
    }

    /// Writes the object, over the current one if there is one.
    pub fn put(mut self, txn: &mut Txn, object: Object) -> Result<Object> {
        self.write(txn, object)
    }

    fn write(&mut self, txn: &mut Txn, mut object: Object) -> Result<Object> {
        (object.revision, object.born_epoch) = (txn.index(), self.history.epoch);
        if self.current.is_none() {
            self.make_directories(txn, &object)?;
            self.count_child(txn, self.key.len())?;
        }
        self.replace_object(txn, Some(&object))?;
        let location = || self.location(split_key(self.key).1);
        if object.writer != 0 {
            txn.put(row::location(self.bucket, object.id), &location());
        } else if is_fragmented(&object) {
            let note =
                Fragmented { bucket: self.bucket, object: object.id, location: Some(location()), key: String::new() };
            txn.put(Table::Fragmented.at(object.id), &note);
        }
        Ok(object)
    }

    /// Removes the current object, and the directories that this leaves empty.
    pub fn remove(self, txn: &mut Txn) -> Result<()> {
        self.replace_object(txn, None)?;
        txn.note_removal(self.directory_row(), false);
        self.discount_child(txn)
    }

    /// Moves an object here. The new key comes first, so that a directory that both are in lives on.
    pub fn take_object(mut self, txn: &mut Txn, mut source: ResolvedKey, object: Object) -> Result<Object> {
        debug_assert!(self.is_up_to_date(txn));
        let object = self.write(txn, object)?;
        self.history.moved(txn, object.id, &source.object_row(), Some(&self.object_row()))?;
        source.catch_up_with(txn, self);
        source.remove(txn).map(|()| object)
    }

    /// Rewrites the row of `directory()`.
    pub fn update_directory(&self, txn: &mut Txn, mut directory: Directory) -> Result<()> {
        save(txn, self.history, self.directory_row(), &mut directory)
    }

    /// Gives the directories on the way the labels of others, from the top, if their paths are wanted.
    pub fn relabel_directories(
        self,
        txn: &mut Txn,
        others: Vec<Directory>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for (Ancestor { row, path_length, directory }, other) in self.ancestors.into_iter().zip(others) {
            let Directory { owner, attributes, xattrs, .. } = other;
            let mut relabelled = Directory { owner, attributes, xattrs, ..directory.clone() };
            if is_wanted(&self.key[..path_length]) && relabelled != directory {
                save(txn, self.history, row, &mut relabelled)?;
            }
        }
        Ok(())
    }

    /// Moves the source's `directory()` here, with all that is below it. The key's own directory must exist.
    pub fn take_directory(mut self, txn: &mut Txn, mut source: ResolvedKey, directory: &Directory) -> Result<()> {
        debug_assert!(self.is_up_to_date(txn));
        self.count_child(txn, self.key.len() + 1 + directory.longest_path as usize)?;
        let moved = Directory { born_epoch: self.history.epoch, ..directory.clone() };
        self.history.replace(txn, self.directory_row(), None, Some(&moved))?;
        source.unlink(txn, source.directory_row(), directory, Some(&self.directory_row()))?;
        txn.put(row::location(self.bucket, directory.id), &self.location(&format!("{}/", split_key(self.key).1)));
        source.catch_up_with(txn, self);
        source.discount_child(txn)
    }

    /// Takes the row of `directory()` out of the tree, and leaves the rows below it alone.
    pub fn detach_directory(self, txn: &mut Txn, directory: &Directory) -> Result<()> {
        self.unlink(txn, self.directory_row(), directory, None)?;
        self.discount_child(txn)
    }

    /// Takes the directories that are on the way to both from a resolved key that has just changed them.
    fn catch_up_with(&mut self, txn: &Txn, changed: ResolvedKey) {
        let pairs = self.ancestors.iter_mut().zip(changed.ancestors);
        pairs.take_while(|(own, other)| own.row == other.row).for_each(|(own, other)| *own = other);
        debug_assert!(self.is_up_to_date(txn));
    }

    /// A failure to read is reported by the transaction.
    fn is_up_to_date(&self, txn: &Txn) -> bool {
        Self::find(txn, self.bucket, self.key).ok().is_none_or(|found| found == *self)
    }

    fn replace_object(&self, txn: &mut Txn, new: Option<&Object>) -> Result<()> {
        self.history.replace(txn, self.object_row(), self.current.as_ref().map(|current| current.born_epoch), new)
    }

    /// Without its location, no open file below a directory can be found, and so none can be written.
    fn unlink(&self, txn: &mut Txn, row: Key, directory: &Directory, new_row: Option<&Key>) -> Result<()> {
        self.history.moved(txn, directory.id, &row, new_row)?;
        txn.delete(row::location(self.bucket, directory.id));
        txn.advance_tree_generation(self.bucket);
        txn.note_removal(row.clone(), true);
        self.history.replace(txn, row, Some(directory.born_epoch), None::<&Directory>)
    }

    /// Each new directory is counted in the one above it.
    fn make_directories(&mut self, txn: &mut Txn, first: &Object) -> Result<()> {
        let labels = first.attributes.as_deref().filter(|given| given.owner.is_some() || given.group.is_some());
        for name in split_key(self.key).0[self.found_length()..].split_inclusive('/') {
            let attributes = labels.map(|given| {
                Box::new(Attributes { owner: given.owner.clone(), group: given.group.clone(), ..Attributes::default() })
            });
            let (id, owner, row) = (txn.new_id(), first.owner.clone(), self.child_row(name));
            let directory = Directory { id, owner, born_epoch: self.history.epoch, attributes, ..Directory::default() };
            self.count_child(txn, self.key.len())?;
            self.history.replace(txn, row.clone(), None, Some(&directory))?;
            txn.put(row::location(self.bucket, id), &self.location(name));
            self.ancestors.push(Ancestor { row, path_length: self.found_length() + name.len(), directory });
        }
        Ok(())
    }

    /// Counts a new row in the deepest directory. No key through that row is longer than `key_length`.
    fn count_child(&mut self, txn: &mut Txn, key_length: usize) -> Result<()> {
        for (height, Ancestor { row, path_length, directory }) in self.ancestors.iter_mut().rev().enumerate() {
            let below = (key_length - *path_length) as u32;
            if height == 0 {
                directory.children += 1;
                touch(txn, directory);
            } else if below <= directory.longest_path {
                continue;
            }
            directory.longest_path = directory.longest_path.max(below);
            save(txn, self.history, row.clone(), directory)?;
        }
        Ok(())
    }

    fn discount_child(mut self, txn: &mut Txn) -> Result<()> {
        while let Some(Ancestor { row, mut directory, .. }) = self.ancestors.pop() {
            directory.children -= 1;
            if directory.children > 0 {
                touch(txn, &mut directory);
                return save(txn, self.history, row, &mut directory);
            }
            self.unlink(txn, row, &directory, None)?;
        }
        Ok(())
    }

    fn deepest_id(&self) -> u64 {
        self.ancestors.last().map_or(ROOT_DIRECTORY, |ancestor| ancestor.directory.id)
    }

    fn found_length(&self) -> usize {
        self.ancestors.last().map_or(0, |ancestor| ancestor.path_length)
    }

    fn location(&self, name: &str) -> Location {
        Location { parent: self.deepest_id(), name: name.into() }
    }

    fn child_row(&self, name: &str) -> Key {
        row::tree(self.bucket, self.deepest_id(), name)
    }

    fn object_row(&self) -> Key {
        self.child_row(split_key(self.key).1)
    }

    fn directory_row(&self) -> Key {
        self.object_row().bytes("/")
    }
}

fn is_fragmented(file: &Object) -> bool {
    file.appends > MANY_APPENDS && file.summary().size / u64::from(file.appends) < SMALL_APPEND_BYTES
}

fn save(txn: &mut Txn, history: History, row: Key, directory: &mut Directory) -> Result<()> {
    let born = std::mem::replace(&mut directory.born_epoch, history.epoch);
    history.replace(txn, row, Some(born), Some(directory))
}

fn touch(txn: &Txn, directory: &mut Directory) {
    directory.modified_ms = txn.now_ms();
    if let Some(attributes) = &mut directory.attributes {
        attributes.modified_ms = None;
    }
}
