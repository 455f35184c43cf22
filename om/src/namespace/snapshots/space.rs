//! Lists snapshots with the space that each alone holds.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use o3_proto::piece::Source;
use o3_proto::*;

use crate::db::{EntryKey, Key, LIVE, RowVersion, Rows, State, Table, row};
use crate::namespace::content;

pub fn list(state: &State, query: ListSnapshots) -> Result<Snapshots> {
    let all: Vec<Snapshot> = state.all(Table::Snapshots.at(query.bucket))?;
    let status = |(at, snapshot): (usize, &Snapshot)| {
        let born = at.checked_sub(1).map_or(0, |before| all[before].epoch + 1)..snapshot.epoch + 1;
        let died = snapshot.epoch + 1..all.get(at + 1).map_or(LIVE, |next| next.epoch + 1);
        let own_bytes = query.with_space.then(|| own_bytes(state, query.bucket, born, died)).transpose()?;
        Ok(SnapshotStatus { snapshot: Some(snapshot.clone()), own_bytes })
    };
    Ok(Snapshots { snapshots: all.iter().enumerate().map(status).collect::<Result<_>>()? })
}

/// Plays out the freeing of the former rows that were born and died in these epochs, and so are seen by one snapshot.
fn own_bytes(state: &State, bucket: u64, born: Range<u64>, died: Range<u64>) -> Result<u64> {
    let (mut contents, mut blocks, mut bytes) = (HashMap::new(), HashMap::new(), 0);
    let mut rows = state.cursor(&Table::HistoryByEpoch.at(bucket), Table::HistoryByEpoch.at(bucket).id(died.start));
    while let Some((entry_key, epoch)) = rows.next()?.map(|(row, _)| EntryKey::of_epoch_row(&Key(row.into())))
        && died.contains(&epoch)
    {
        let stored = RowVersion::former(state, &entry_key, epoch)?;
        if entry_key.is_directory() || !born.contains(&stored.born) {
            continue;
        }
        let mut released = vec![stored.decode::<Object>()?.content];
        while let Some(id) = released.pop().filter(|&id| id != 0) {
            let content = content::get(state, id)?;
            for piece in if is_last(&mut contents, id, content.references) { content.pieces } else { Vec::new() } {
                match piece.source {
                    Some(Source::Content(child)) => released.push(child),
                    Some(Source::Block(block)) => {
                        let live: LiveBlock = state.get(&row::block(block))?.unwrap_or_default();
                        bytes += if is_last(&mut blocks, block, live.shares + 1) { live.length.into() } else { 0 };
                    }
                    _ => bytes += piece.length,
                }
            }
        }
    }
    Ok(bytes)
}

/// Drops a reference, and says whether it was the last. `gone` counts those of the things that still have some.
fn is_last<K: Hash + Eq>(gone: &mut HashMap<K, u64>, key: K, references: u64) -> bool {
    let count = gone.remove(&key).unwrap_or(0) + 1;
    gone.extend((count < references).then_some((key, count)));
    count >= references
}
