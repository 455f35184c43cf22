//! Answers the fsck of a gateway of 0.4, during an upgrade: which keys do these bad blocks belong to?

use std::collections::HashSet;

use o3_proto::*;
use prost::Message;

use crate::db::{Rows, State, Table, row};
use crate::fsck;

const MAX_LISTED_KEYS: usize = 10_000;

pub fn find_keys(state: &State, request: &FindKeys) -> Result<FoundKeys> {
    let bad = request.blocks.iter().flat_map(|bad| bad.offsets.iter().map(|&offset| (bad.container, offset)));
    let (blocks, mut contents): (HashSet<_>, _) = (bad.collect(), HashSet::new());
    // A content is younger than its children, so one pass in order of id finds them all.
    fsck::for_each(state, Table::Contents, |[id], content: Content| {
        let is_hit = |piece: &Piece| match piece.block() {
            Some(block) => blocks.contains(&(block.container, block.offset)),
            None => piece.child().is_some_and(|child| contents.contains(&child)),
        };
        if content.pieces.iter().any(is_hit) {
            contents.insert(id);
        }
    })?;
    let mut found = FoundKeys::default();
    let mut add = |bucket: u64, key: String| {
        let bucket = state.catalog.bucket_by_id(bucket)?;
        found.count += 1;
        if found.paths.len() < MAX_LISTED_KEYS {
            found.paths.push(format!("/{}/{}/{key}", state.catalog.volume_by_id(bucket.volume)?.name, bucket.name));
        }
        Result::<()>::Ok(())
    };
    fsck::for_each_row(state, Table::Tree, |[bucket, parent], name, value| {
        if !name.ends_with(b"/")
            && contents.contains(&Object::decode(value)?.content)
            && let Some(directory) = state.key_of(bucket, parent)?
        {
            add(bucket, directory + &String::from_utf8_lossy(name))?;
        }
        Ok(())
    })?;
    fsck::for_each_row(state, Table::Versions, |[bucket], rest, value| {
        let is_hit = contents.contains(&Object::decode(value)?.content);
        if is_hit { add(bucket, format!("{} (an old version)", row::unshifted(rest))) } else { Ok(()) }
    })?;
    fsck::for_each_row(state, Table::History, |[bucket, parent], rest, value| {
        let name = row::unshifted(rest);
        if name.ends_with('/') || !contents.contains(&Object::decode(value)?.content) {
            return Ok(());
        }
        let directory = state.key_of(bucket, parent)?.unwrap_or_else(|| ".../".into());
        add(bucket, format!("{directory}{name} (in a snapshot)"))
    })?;
    found.paths.sort();
    Ok(found)
}
