//! Walks the rows under a prefix, and has the range compacted if it is full of tombstones.

use std::ops::Range;

use o3_proto::Result;
use rocksdb::{BottommostLevelCompaction, DBRawIterator, ReadOptions};

use super::Key;
use super::database::{Frozen, failure};

/// About a millisecond of stepping.
const MAX_SKIPPED_TOMBSTONES: u64 = 5000;

pub struct Cursor<'a> {
    frozen: &'a Frozen,
    rows: DBRawIterator<'a>,
    end: Key,
    /// The next row is the first at or after this key.
    from: Key,
    must_seek: bool,
}

impl<'a> Cursor<'a> {
    /// The range must start in the table that it is over.
    pub(super) fn new(frozen: &'a Frozen, Range { start, end }: Range<Key>) -> Self {
        Self { frozen, rows: open(frozen, &start, &end, MAX_SKIPPED_TOMBSTONES), end, from: start, must_seek: true }
    }

    /// Passes over the rows before `key`.
    pub fn skip_to(&mut self, key: Key) {
        if key > self.from {
            (self.from, self.must_seek) = (key, true);
        }
    }

    /// The next key and its value.
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        if std::mem::take(&mut self.must_seek) {
            self.rows.seek(&self.from.0);
        } else {
            self.rows.next();
        }
        if !self.rows.valid() {
            self.cross_tombstones()?;
        }
        let row = self.rows.item();
        if let Some((key, _)) = row {
            self.from.0.clear();
            self.from.0.extend_from_slice(key);
            self.from.0.push(0);
        }
        Ok(row)
    }

    fn cross_tombstones(&mut self) -> Result<()> {
        match self.rows.status() {
            Err(error) if error.kind() == rocksdb::ErrorKind::Incomplete => {
                self.rows = open(self.frozen, &self.from, &self.end, 0);
                self.rows.seek(&self.from.0);
                let reached = self.rows.key().map_or_else(|| self.end.clone(), |key| Key(key.to_vec()));
                self.frozen.borrow_owner().compact_soon(self.from.clone()..reached, BottommostLevelCompaction::Skip);
                self.rows.status().map_err(failure)
            }
            status => status.map_err(failure),
        }
    }
}

/// A `max_skipped` of zero is no limit.
fn open<'a>(frozen: &'a Frozen, start: &Key, end: &Key, max_skipped: u64) -> DBRawIterator<'a> {
    let mut options = ReadOptions::default();
    options.set_iterate_upper_bound(end.0.clone());
    options.set_max_skippable_internal_keys(max_skipped);
    frozen.borrow_dependent().raw_iterator_cf_opt(frozen.borrow_owner().family(start.family()), options)
}
