//! Keeps the rows that snapshots see, and notes each change for diffs. A bucket with no snapshot pays nothing.

use o3_proto::*;
use prost::Message;

use crate::db::{EntryKey, Key, RowVersion, Rows, Table, Txn, row};
use crate::namespace::content;

/// What a change needs to know of its bucket's snapshots.
#[derive(Clone, Copy, PartialEq)]
pub struct History {
    pub epoch: u64,
    /// The epoch of the newest snapshot, and the last id that it can see.
    newest: Option<(u64, u64)>,
}

impl History {
    pub fn of(bucket: &Bucket) -> Self {
        let newest = bucket.newest_snapshot.as_ref().map(|newest| (newest.epoch, newest.last_id));
        Self { epoch: bucket.epoch, newest }
    }

    /// Writes or removes a row of the tree. `born` is the epoch of the row that is there, if there is one.
    pub fn replace(self, txn: &mut Txn, row: Key, born: Option<u64>, new: Option<&impl Message>) -> Result<()> {
        if let Some((newest, _)) = self.newest {
            self.note(txn, &EntryKey::of_row(&row), born, new.is_some(), newest)?;
        }
        match new {
            Some(new) => txn.put(row, new),
            None => txn.delete(row),
        }
        Ok(())
    }

    fn note(self, txn: &mut Txn, entry_key: &EntryKey, born: Option<u64>, stays: bool, newest: u64) -> Result<()> {
        let note = entry_key.in_epoch(Table::ChangeNotes, self.epoch);
        if born != Some(self.epoch) {
            if born.is_some_and(|born| born <= newest) {
                retire(txn, entry_key, txn.encoded(&entry_key.row())?.unwrap_or_default(), self.epoch)?;
            }
            txn.put(note, &());
        } else if !stays && txn.encoded(&entry_key.history().id(self.epoch))?.is_none() {
            // It came and went within the epoch, so no diff has to look at it.
            txn.delete(note);
        }
        Ok(())
    }

    /// For a directory or a file that is renamed, or a directory that is removed.
    pub fn moved(self, txn: &mut Txn, id: u64, from: &Key, to: Option<&Key>) -> Result<()> {
        if self.newest.is_none_or(|(_, last_id)| id > last_id) {
            return Ok(());
        }
        note_move(txn, id, &EntryKey::of_row(from), to.map(|to| EntryKey::of_row(to).location()), self.epoch)
    }
}

/// For a row that is cleared from below a directory that was deleted in the epoch `died`.
pub fn retire_detached(txn: &mut Txn, row: &Key, value: &[u8], died: u64) -> Result<()> {
    let entry_key = EntryKey::of_row(row);
    if txn.catalog().bucket_by_id(entry_key.bucket).is_ok_and(|bucket| bucket.newest_snapshot.is_none()) {
        return Ok(());
    }
    let stored = RowVersion::new(entry_key.is_directory(), value.into(), died)?;
    if entry_key.is_directory() && txn.has_snapshot_in(entry_key.bucket, 0..died)? {
        note_move(txn, stored.decode::<Directory>()?.id, &entry_key, None, died)?;
    }
    if txn.has_snapshot_in(entry_key.bucket, stored.born..died)? {
        retire(txn, &entry_key, stored.value, died)?;
    }
    Ok(())
}

/// The former row gets a reference of its own to an object's content.
fn retire(txn: &mut Txn, entry_key: &EntryKey, value: Vec<u8>, died: u64) -> Result<()> {
    if !entry_key.is_directory() {
        content::share(txn, Object::decode(&*value)?.content)?;
    }
    txn.put_encoded(entry_key.history().id(died), value);
    txn.put(entry_key.in_epoch(Table::HistoryByEpoch, died), &());
    Ok(())
}

fn note_move(txn: &mut Txn, id: u64, from: &EntryKey, to: Option<Location>, epoch: u64) -> Result<()> {
    let row = row::moves(from.bucket, id).id(epoch);
    let first = txn.get::<Move>(&row)?.map_or_else(|| Some(from.location()), |earlier| earlier.from);
    txn.put(row, &Move { from: first, to });
    txn.put(Table::MovesByEpoch.at(from.bucket).id(epoch).id(id), &());
    Ok(())
}
