//! Frees dead content, and clears in bounded steps the rows that a deleted owner has left.

use bytes::Bytes;
use o3_proto::{Id, Part, Reclaim, Result};
use prost::Message;

use super::files::deleted_directories;
use super::{content, snapshots};
use crate::db::{Key, Table, Txn};

const ROWS_PER_STEP: usize = 1000;

pub fn reclaim(txn: &mut Txn, command: Reclaim) -> Result<()> {
    command.free.into_iter().try_for_each(|dead| content::free(txn, dead))?;
    deleted_directories::clear_some(txn)?;
    snapshots::sweep_some(txn)?;
    let mut budget = ROWS_PER_STEP;
    for (leftover, prefix) in txn.scan::<Bytes>(&Table::PendingDeletes.key(), ROWS_PER_STEP)? {
        let prefix = Key(prefix.into());
        let rows = txn.scan_range(prefix.clone()..prefix.end(), budget)?;
        budget -= rows.len();
        for (row, value) in rows {
            if row.is_in(Table::Parts) {
                content::release(txn, Part::decode(&*value)?.content);
            } else if row.is_in(Table::PendingPages) {
                content::release(txn, Id::decode(&*value)?.id);
            }
            txn.delete(row);
        }
        if budget == 0 {
            break;
        }
        txn.delete(leftover);
    }
    Ok(())
}
