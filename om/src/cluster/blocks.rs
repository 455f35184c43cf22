//! The live blocks of containers: when a write may commit one, who shares it, and when it dies.

use std::collections::BTreeMap;

use o3_proto::*;

use super::Caller;
use super::containers::{assign_replica_tasks, check_lease, edit, lease_ended};
use crate::db::{Rows, Txn, row};

/// Makes a draft's blocks live, and marks as stale the replicas that did not get them.
pub fn commit(txn: &mut Txn, caller: Caller, draft: &Draft) -> Result<()> {
    for (id, blocks) in blocks_by_container(&draft.pieces) {
        edit(txn, id, |txn, container| {
            check_lease(container, caller)?;
            for replica in &mut container.replicas {
                replica.stale |= draft.missed.contains(&MissedCopy { container: id, disk: replica.disk });
            }
            if container.count_replicas(|replica| !replica.stale) < container.write_quorum() {
                return Err(ErrorKind::Unavailable.because(format!("too few replicas of container {id} are in sync")));
            }
            for block in blocks {
                if block.offset < container.settled {
                    return Err(lease_ended(id));
                }
                container.live_blocks += 1;
                container.live_bytes += u64::from(block.length);
                txn.put(row::block(BlockId { container: id, offset: block.offset }), &block);
            }
            Ok(())
        })?;
    }
    Ok(())
}

pub fn share(txn: &mut Txn, pieces: &[Piece]) -> Result<()> {
    for (container, blocks) in blocks_by_container(pieces) {
        for block in blocks {
            let row = row::block(BlockId { container, offset: block.offset });
            let live: LiveBlock = txn.get(&row)?.unwrap_or(block);
            txn.put(row, &LiveBlock { shares: live.shares + 1, ..live });
        }
    }
    Ok(())
}

/// A block dies with the last piece that uses it.
pub fn free(txn: &mut Txn, pieces: &[Piece]) -> Result<()> {
    for (id, blocks) in blocks_by_container(pieces) {
        let mut dead = Usage::default();
        for block in blocks {
            let row = row::block(BlockId { container: id, offset: block.offset });
            let live: LiveBlock = txn.get(&row)?.unwrap_or(block);
            if let Some(shares) = live.shares.checked_sub(1) {
                txn.put(row, &LiveBlock { shares, ..live });
            } else {
                txn.delete(row);
                dead = Usage { bytes: dead.bytes + u64::from(live.length), objects: dead.objects + 1 };
            }
        }
        if dead.objects > 0 {
            edit(txn, id, |txn, container| {
                container.live_blocks -= dead.objects;
                container.live_bytes -= dead.bytes;
                assign_replica_tasks(txn, container);
                Ok(())
            })?;
        }
    }
    Ok(())
}

fn blocks_by_container(pieces: &[Piece]) -> BTreeMap<u64, Vec<LiveBlock>> {
    let mut blocks = BTreeMap::<_, Vec<_>>::new();
    for piece in pieces {
        if let Some(BlockId { container, offset }) = piece.block() {
            blocks.entry(container).or_default().push(LiveBlock { offset, length: piece.stored_length(), shares: 0 });
        }
    }
    blocks
}
