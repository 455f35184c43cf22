//! The changes of a batch of log entries, held in memory until they are written at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use o3_proto::{Catalog, Error, Result, System};
use prost::Message;

use super::cursor::Cursor;
use super::state::TreeGenerations;
use super::{Key, Rows, State, Table};

const MAX_CLOCK_SKEW_MS: u64 = 15 * 60_000;

pub struct Txn {
    base: Arc<State>,
    /// `None` deletes the row.
    rows: BTreeMap<Key, Option<Vec<u8>>>,
    /// Some rows as `base` has them.
    remembered: RefCell<BTreeMap<Key, Option<Vec<u8>>>>,
    /// What `rows` had before each change of the current command.
    undo: Vec<(Key, Option<Option<Vec<u8>>>)>,
    generations: TreeGenerations,
    catalog: Arc<Catalog>,
    /// A failed read is this node's alone, so it must stop the node rather than become a command's outcome.
    read_failure: RefCell<Option<Error>>,
    pub system: System,
    /// The contents that the current command has let go of.
    pub released: Vec<u64>,
}

impl Txn {
    pub fn new(base: Arc<State>) -> Self {
        Self {
            rows: BTreeMap::new(),
            remembered: RefCell::default(),
            undo: Vec::new(),
            generations: base.generations,
            catalog: base.catalog.clone(),
            read_failure: RefCell::default(),
            system: base.system.clone(),
            released: Vec::new(),
            base,
        }
    }

    /// The log index of the entry being applied.
    pub fn index(&self) -> u64 {
        self.system.applied_index()
    }

    pub fn now_ms(&self) -> u64 {
        self.system.clock_ms
    }

    /// Time does not go back with a new leader's clock, unless the old one was plainly wrong.
    pub fn set_clock(&mut self, stamped_ms: u64) {
        if !(stamped_ms..stamped_ms + MAX_CLOCK_SKEW_MS).contains(&self.system.clock_ms) {
            self.system.clock_ms = stamped_ms;
        }
    }

    pub fn new_id(&mut self) -> u64 {
        self.system.last_id += 1;
        self.system.last_id
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Until it is, a command must change the same rows, with the same outcome, as in the last release.
    pub fn is_finalized(&self) -> bool {
        self.catalog.is_finalized()
    }

    pub(super) fn catalog_mut(&mut self) -> &mut Catalog {
        self.system.catalog_version = self.index();
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.version = self.system.catalog_version;
        catalog
    }

    /// Voids the directory ids that readers have cached for a bucket.
    pub fn advance_tree_generation(&mut self, bucket: u64) {
        self.generations.advance(bucket, self.index());
    }

    /// For a listing that goes on after the name. `directory_row` is the row that a directory of that name would have.
    pub fn note_removal(&self, directory_row: Key, was_directory: bool) {
        let removed = &self.base.database().removed_directories;
        if was_directory {
            removed.insert(directory_row, ());
        } else {
            removed.remove(&directory_row);
        }
    }

    /// As `get`, for a row that most commands of a batch read and few change, such as an upper directory's.
    pub fn get_remembering<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        let mut remembered = self.remembered.borrow_mut();
        let value = match self.rows.get(key).or_else(|| remembered.get(key)) {
            Some(value) => value,
            None => remembered.entry(key.clone()).or_insert(self.encoded(key)?),
        };
        Ok(value.as_deref().map(M::decode).transpose()?)
    }

    /// The first rows whose keys start with `prefix`.
    pub fn scan<M: Message + Default>(&self, prefix: &Key, limit: usize) -> Result<Vec<(Key, M)>> {
        self.scan_from(prefix, prefix.clone(), limit)
    }

    /// The same, from the key `from` on.
    pub fn scan_from<M: Message + Default>(&self, prefix: &Key, from: Key, limit: usize) -> Result<Vec<(Key, M)>> {
        let rows = self.scan_range(from..prefix.end(), limit)?;
        rows.into_iter().map(|(key, value)| Ok((key, M::decode(&*value)?))).collect()
    }

    pub fn scan_range(&self, range: Range<Key>, limit: usize) -> Result<Vec<(Key, Vec<u8>)>> {
        let changed = self.rows.range(range.clone());
        let mut found: BTreeMap<_, _> =
            changed.filter_map(|(key, value)| Some((key.clone(), value.clone()?))).take(limit).collect();
        let (mut cursor, most) = (Cursor::new(&self.base.frozen, range), found.len() + limit);
        while found.len() < most
            && let Some((key, value)) = self.noting_failure(cursor.next())?
        {
            let key = Key(key.to_vec());
            if !self.rows.contains_key(&key) {
                found.insert(key, value.to_vec());
            }
        }
        Ok(found.into_iter().take(limit).collect())
    }

    pub fn put(&mut self, key: Key, row: &impl Message) {
        self.set(key, Some(row.encode_to_vec()));
    }

    pub fn put_encoded(&mut self, key: Key, row: Vec<u8>) {
        self.set(key, Some(row));
    }

    pub fn delete(&mut self, key: Key) {
        self.set(key, None);
    }

    /// Leaves the rows under a prefix, which nothing will add to again, for the `Reclaim` command to clear in steps.
    pub fn clear_later(&mut self, prefix: Key) -> Result<()> {
        if self.has_any(prefix.clone())? {
            self.put(Table::PendingDeletes.key().bytes(&prefix.0), &Bytes::from(prefix.0));
        }
        Ok(())
    }

    /// Runs one command. If it fails, it leaves no trace but the ids that it drew.
    pub fn atomically<T>(&mut self, command: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.undo.clear();
        self.released.clear();
        let catalog = self.catalog.clone();
        let outcome = command(self);
        if outcome.is_err() {
            (self.system.catalog_version, self.catalog) = (catalog.version, catalog);
            for (key, before) in self.undo.drain(..).rev() {
                match before {
                    Some(value) => self.rows.insert(key, value),
                    None => self.rows.remove(&key),
                };
            }
        }
        outcome
    }

    /// Writes the changes, and returns the state that they make. It can be called again after a failure to write.
    pub fn commit(&mut self, may_stall: bool) -> Result<State> {
        if let Some(failure) = self.read_failure.get_mut() {
            return Err(failure.clone());
        }
        self.rows.insert(Table::System.key(), Some(self.system.encode_to_vec()));
        let database = self.base.database().clone();
        database.write(&self.rows, may_stall)?;
        let (system, catalog) = (self.system.clone(), self.catalog.clone());
        Ok(State { frozen: database.freeze(), system, catalog, generations: self.generations })
    }

    fn set(&mut self, key: Key, value: Option<Vec<u8>>) {
        let before = self.rows.insert(key.clone(), value);
        self.undo.push((key, before));
    }

    fn noting_failure<T>(&self, read: Result<T>) -> Result<T> {
        read.inspect_err(|error| *self.read_failure.borrow_mut() = Some(error.clone()))
    }
}

impl Rows for Txn {
    fn get<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        match self.rows.get(key) {
            Some(value) => Ok(value.as_deref().map(M::decode).transpose()?),
            None => self.noting_failure(self.base.get(key)),
        }
    }

    fn encoded(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.rows.get(key).map_or_else(|| self.noting_failure(self.base.encoded(key)), |value| Ok(value.clone()))
    }

    fn first(&self, prefix: &Key, from: Key) -> Result<Option<(Key, Vec<u8>)>> {
        Ok(self.scan_range(from..prefix.end(), 1)?.pop())
    }
}
