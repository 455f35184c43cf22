//! Tells what a restore may remove or replace: only what its undo snapshot can bring back.

use o3_proto::*;

use super::comparable;
use crate::db::{LIVE, Rows, Txn, split_key};
use crate::namespace::{ResolvedKey, leases};

pub struct Undo {
    bucket: u64,
    /// Those of the undo snapshot, and of the one that is being restored.
    epochs: [u64; 2],
}

impl Undo {
    pub fn new(txn: &Txn, bucket: u64, name: &str, restored_epoch: u64) -> Result<Self> {
        Ok(Self { bucket, epochs: [txn.snapshot(bucket, name)?.epoch, restored_epoch] })
    }

    /// Whether it has all that goes when the object at a key is replaced or deleted.
    pub fn covers(&self, txn: &Txn, resolved: &ResolvedKey, is_deletion: bool) -> Result<bool> {
        let Some(live) = &resolved.current else { return Ok(true) };
        // Coalescing changes the content, and not the bytes.
        let shown = |object: &Object| comparable(object.as_copied());
        let saved = txn.tree(self.bucket, self.epochs[0]).object(resolved.key)?;
        // A writer may have acknowledged bytes that wait for earlier ones, and so are in no snapshot.
        if saved.as_ref().map(shown) != Some(shown(live)) || leases::check_lapsed(txn, live, resolved.key).is_err() {
            return Ok(false);
        }
        if !is_deletion || resolved.parent().is_none_or(|parent| parent.children > 1) {
            return Ok(true);
        }
        // Directories go with their last key.
        let on_the_way = self.directories_to(txn, split_key(resolved.key).0)?;
        Ok(on_the_way.iter().rev().take_while(|(live, _)| live.children == 1).all(|&(_, is_saved)| is_saved))
    }

    /// Of a directory and those above it, the paths of those whose labels it lacks. The empty one is the bucket's own.
    pub fn relabelled_on_the_way(&self, txn: &Txn, directory: &str) -> Result<Vec<String>> {
        if directory.is_empty() {
            let top = |epoch| txn.top_directory(txn.catalog().bucket_by_id(self.bucket)?, epoch);
            let is_saved = has_labels_among(&top(LIVE)?, [top(self.epochs[0])?, top(self.epochs[1])?].iter());
            return Ok(if is_saved { Vec::new() } else { vec![String::new()] });
        }
        let paths = directory.match_indices('/').map(|(slash, _)| &directory[..=slash]);
        let on_the_way = paths.zip(self.directories_to(txn, directory)?);
        Ok(on_the_way.filter(|(_, (_, is_saved))| !is_saved).map(|(path, _)| path.into()).collect())
    }

    /// The live directories on the way to one, and for each whether either snapshot has its labels.
    fn directories_to(&self, txn: &Txn, directory: &str) -> Result<Vec<(Directory, bool)>> {
        let at = |epoch| txn.tree(self.bucket, epoch).directories_to(directory);
        let saved = [at(self.epochs[0])?, at(self.epochs[1])?];
        let with_verdict = |(depth, live)| {
            let is_saved = has_labels_among(&live, saved.iter().filter_map(|on_the_way| on_the_way.get(depth)));
            (live, is_saved)
        };
        Ok(at(LIVE)?.into_iter().enumerate().map(with_verdict).collect())
    }
}

/// True too if it has none to lose.
fn has_labels_among<'a>(live: &Directory, mut saved: impl Iterator<Item = &'a Directory>) -> bool {
    let attributes = |directory: &Directory| directory.attributes.as_deref().cloned().unwrap_or_default();
    let own = attributes(live);
    let has_them = |other: &Directory| {
        let theirs = attributes(other);
        // The restore's own steps drop the time that a directory was given.
        let modified_ms = theirs.modified_ms.filter(|_| own.modified_ms.is_some());
        live.xattrs == other.xattrs && own == Attributes { modified_ms, ..theirs }
    };
    has_them(&Directory::default()) || saved.any(has_them)
}
