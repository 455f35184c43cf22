//! Lists snapshots with the space that each alone holds, and finds what a restore has to change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::ops::Range;

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::piece::Source;
use o3_proto::*;

use super::{get_content, listing};
use crate::db::{Cursor, Key, LIVE, Life, Rows, Spot, State, Table, keys};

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
    let (mut contents, mut blocks, mut bytes) = (Released::default(), Released::default(), 0);
    let mut rows = Cursor::new(state, &Table::Retired.at(bucket), Table::Retired.at(bucket).id(died.start));
    while let Some((spot, epoch)) = rows.next()?.map(|(row, _)| Spot::of_epoch_row(&Key(row.into())))
        && died.contains(&epoch)
    {
        let life =
            Life::new(spot.is_directory(), state.encoded(&spot.history().id(epoch))?.unwrap_or_default(), epoch)?;
        if spot.is_directory() || !born.contains(&life.born) {
            continue;
        }
        let mut released = vec![life.decode::<Object>()?.content];
        while let Some(id) = released.pop().filter(|&id| id != 0) {
            let content = get_content(state, id)?;
            for piece in if contents.is_last(id, content.references) { content.pieces } else { Vec::new() } {
                match piece.source {
                    Some(Source::Content(child)) => released.push(child),
                    Some(Source::Block(block)) => {
                        let live: LiveBlock = state.get(&keys::block(block))?.unwrap_or_default();
                        bytes += if blocks.is_last(block, live.shares + 1) { live.length.into() } else { 0 };
                    }
                    _ => bytes += piece.length,
                }
            }
        }
    }
    Ok(bytes)
}

/// How many references have gone, for the things that still have some.
#[derive(Default)]
struct Released<K>(HashMap<K, u64>);

impl<K: Hash + Eq> Released<K> {
    fn is_last(&mut self, key: K, references: u64) -> bool {
        let gone = self.0.remove(&key).unwrap_or(0) + 1;
        self.0.extend((gone < references).then_some((key, gone)));
        gone >= references
    }
}

pub fn list_unrestored(state: &State, query: &ListUnrestored) -> Result<Unrestored> {
    let &ListUnrestored { bucket, ref path, ref after, .. } = query;
    let trees = [state.snapshot(bucket, &query.snapshot)?.epoch, LIVE].map(|epoch| state.tree(bucket, epoch));
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let mut objects = BTreeMap::<String, [Option<Object>; 2]>::new();
    if after.is_empty() && !path.is_empty() {
        let pair = [trees[0].object(path)?, trees[1].object(path)?];
        if pair[0].is_none() && trees[0].directory(path)?.is_none() {
            return Err(no_such_path(path).context(format_args!("in the snapshot {:?}", query.snapshot)));
        }
        objects.insert(path.clone(), pair);
    }

    // Both sides are known only up to the end of the shorter full page.
    let (limit, mut next) = (MAX_PAGE_KEYS as usize / 2, None::<String>);
    let page = ListObjects { bucket, prefix: prefix.clone(), after: after.clone(), ..ListObjects::default() };
    for (side, tree) in trees.iter().enumerate() {
        let listed = listing::walk_tree(tree, &page, &prefix, &prefix, limit, &|key, object| (key, object))?;
        next = next.into_iter().chain(listed.get(limit - 1).map(|(key, _)| key.clone())).min();
        listed.into_iter().for_each(|(key, object)| objects.entry(key).or_default()[side] = object);
    }
    objects.retain(|key, _| next.as_ref().is_none_or(|last| key <= last));

    let old_keys = objects.iter().filter(|(_, [old, _])| old.is_some()).map(|(key, _)| key);
    let above = old_keys.flat_map(|key| key.match_indices('/').map(|(slash, _)| &key[..slash]));
    let mut directories = Vec::new();
    for directory in above.filter(|directory| directory.len() >= path.len()).collect::<BTreeSet<_>>() {
        let labels = |side: usize| {
            Result::<_>::Ok(trees[side].directory(directory)?.map(|it| (it.owner, it.attributes, it.xattrs)))
        };
        directories.extend((labels(0)? != labels(1)?).then(|| directory.to_owned()));
    }
    let differs = |[old, live]: &[Option<Object>; 2]| match (old, live) {
        (Some(old), Some(live)) => !old.is_like(live),
        _ => old.is_some() || live.is_some(),
    };
    let keys = objects.into_iter().filter(|(_, pair)| differs(pair)).map(|(key, _)| key).collect();
    Ok(Unrestored { keys, directories, next })
}
