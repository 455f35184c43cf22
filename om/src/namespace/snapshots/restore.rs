//! Makes keys as they are in a snapshot, by sharing its contents.

use std::collections::BTreeSet;

use o3_proto::*;

use super::undo::Undo;
use crate::db::{LIVE, Rows, Txn, row};
use crate::namespace::keys::{locks, objects, versions};
use crate::namespace::{ResolvedKey, charge_regardless, content, events};

pub fn restore(txn: &mut Txn, command: RestoreKeys) -> Result<Skipped> {
    let RestoreKeys { bucket, snapshot, unrestored, undo } = command;
    let Unrestored { keys, directories, path, .. } = unrestored.unwrap_or_default();
    let epoch = txn.snapshot(bucket, &snapshot)?.epoch;
    let undo = (!undo.is_empty()).then(|| Undo::new(txn, bucket, &undo, epoch)).transpose()?;
    // These are checked first, since bringing keys back makes directories too.
    let mut relabelled = BTreeSet::new();
    if let Some(undo) = &undo {
        for directory in &directories {
            relabelled.extend(undo.relabelled_on_the_way(txn, directory)?);
        }
        relabelled.retain(|directory| path.is_empty() || directory.len() > path.len());
    }

    let mut changes = Vec::new();
    for key in keys {
        changes.push((txn.tree(bucket, epoch).object(&key)?, key));
    }
    // Deletions go last, so that a directory whose keys are all replaced lives on.
    changes.sort_by_key(|(old, _)| old.is_none());
    let mut skipped = Vec::new();
    for (old, key) in changes {
        let resolved = resolve_keeping_versions(txn, bucket, &key)?;
        match (old, &undo) {
            (old, Some(undo)) if !undo.covers(txn, &resolved, old.is_none())? => skipped.push(key),
            (Some(old), _) => bring_back(txn, resolved, &old)?,
            (None, _) if resolved.current.is_none() && txn.is_finalized() => {}
            (None, _) => objects::delete_at(txn, resolved)?,
        }
    }
    let is_wanted = |it: &str| (it.is_empty() || it.len() > path.len()) && !relabelled.contains(it);
    directories.iter().try_for_each(|directory| relabel(txn, bucket, epoch, directory, is_wanted))?;
    Ok(Skipped { keys: skipped, directories: relabelled.into_iter().collect() })
}

/// While versioning is suspended a write would erase an older null version, which no snapshot has.
fn resolve_keeping_versions<'a>(txn: &Txn, bucket: u64, key: &'a str) -> Result<ResolvedKey<'a>> {
    let mut resolved = ResolvedKey::find(txn, bucket, key)?;
    if txn.is_finalized()
        && resolved.versioning == Versioning::Suspended
        && txn.noncurrent(bucket, key, 0)?.is_some_and(|null| !null.is_delete_marker)
    {
        resolved.versioning = Versioning::Enabled;
    }
    Ok(resolved)
}

/// No quota stops it: the bytes are stored already, and the newer keys that it displaces may go only in a later step.
fn bring_back(txn: &mut Txn, resolved: ResolvedKey, old: &Object) -> Result<()> {
    let mut restored = old.as_restored();
    if txn.is_finalized() {
        // The version may have been locked further since the snapshot.
        let now = versions::find(txn, &resolved, old.version())?.filter(|now| now.id == old.id);
        locks::inherit(txn, resolved.bucket, &mut restored, &[old, now.as_ref().unwrap_or(old)])?;
    }
    content::share(txn, old.content)?;
    objects::create_charging(txn, resolved, restored, events::COPIED, charge_regardless).map(drop)
}

/// Gives a directory and those above it their old labels, if their paths are wanted. The empty one is the bucket's own.
fn relabel(txn: &mut Txn, bucket: u64, epoch: u64, directory: &str, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    if !directory.is_empty() {
        let old = txn.tree(bucket, epoch).directories_to(directory)?;
        ResolvedKey::find(txn, bucket, directory)?.relabel_directories(txn, old, is_wanted)?;
    } else if is_wanted(directory) {
        let top = txn.top_directory(txn.catalog().bucket_by_id(bucket)?, epoch)?;
        txn.put(row::top_directory(bucket, LIVE), &top);
    }
    Ok(())
}
