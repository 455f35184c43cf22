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
        let cleared = if prefix.is_in(Table::Parts) {
            clear(txn, &prefix, budget, |txn, part: Part| content::release(txn, part.content))?
        } else if prefix.is_in(Table::PendingPages) {
            clear(txn, &prefix, budget, |txn, page: Id| content::release(txn, page.id))?
        } else {
            clear(txn, &prefix, budget, |_, (): ()| {})?
        };
        budget -= cleared;
        if budget == 0 {
            break;
        }
        txn.delete(leftover);
    }
    Ok(())
}

fn clear<M: Message + Default>(
    txn: &mut Txn,
    prefix: &Key,
    limit: usize,
    let_go: impl Fn(&mut Txn, M),
) -> Result<usize> {
    let rows = txn.scan(prefix, limit)?;
    let count = rows.len();
    for (key, row) in rows {
        txn.delete(key);
        let_go(txn, row);
    }
    Ok(count)
}
