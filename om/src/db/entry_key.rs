//! A name in a directory, and the keys under which it and its history are kept.

use o3_proto::Location;

use super::{Key, Table, row};

#[derive(Clone, PartialEq, Eq)]
pub struct EntryKey {
    pub bucket: u64,
    pub parent: u64,
    /// A directory's ends in a slash.
    pub name: String,
}

impl EntryKey {
    pub fn new(bucket: u64, Location { parent, name }: Location) -> Self {
        Self { bucket, parent, name }
    }

    /// Of a row of the tree.
    pub fn of_row(row: &Key) -> Self {
        Self { bucket: row.number(0), parent: row.number(1), name: row.text_after(2) }
    }

    /// Of a former row, with the epoch of its death.
    pub fn of_history_row(row: &Key) -> (Self, u64) {
        (Self { bucket: row.number(0), parent: row.number(1), name: row.shifted_text_after(2) }, row.last_number())
    }

    /// Of a key that `in_epoch` made, with that epoch.
    pub fn of_epoch_row(row: &Key) -> (Self, u64) {
        (Self { bucket: row.number(0), parent: row.number(2), name: row.text_after(3) }, row.number(1))
    }

    pub fn is_directory(&self) -> bool {
        self.name.ends_with('/')
    }

    pub fn location(&self) -> Location {
        Location { parent: self.parent, name: self.name.clone() }
    }

    pub fn row(&self) -> Key {
        row::tree(self.bucket, self.parent, &self.name)
    }

    /// What the keys of its former rows start with. The epoch of each one's death follows.
    pub fn history(&self) -> Key {
        Table::History.at(self.bucket).id(self.parent).shifted(&self.name).bytes([0])
    }

    /// For the two tables that list entry keys by epoch.
    pub fn in_epoch(&self, table: Table, epoch: u64) -> Key {
        table.at(self.bucket).id(epoch).id(self.parent).bytes(&self.name)
    }
}
