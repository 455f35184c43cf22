//! Makes keys as they are in a snapshot, by sharing its contents.

use o3_proto::*;

use super::tree::Place;
use super::{content, events, objects};
use crate::db::{LIVE, Rows, Txn, keys};

pub fn restore(txn: &mut Txn, command: RestoreKeys) -> Result<Done> {
    let RestoreKeys { bucket, snapshot, unrestored } = command;
    let Unrestored { keys, directories, path, .. } = unrestored.unwrap_or_default();
    let epoch = txn.snapshot(bucket, &snapshot)?.epoch;
    // They go last, so that a directory whose keys are all replaced lives on.
    let mut newer = Vec::new();
    for key in &keys {
        match txn.tree(bucket, epoch).object(key)? {
            Some(object) => bring_back(txn, bucket, key, &object)?,
            None => newer.push(key),
        }
    }
    newer.into_iter().try_for_each(|key| objects::delete_key(txn, bucket, key))?;

    for directory in &directories {
        if directory.is_empty() {
            let top = txn.top_directory(txn.catalog().bucket_by_id(bucket)?, epoch)?;
            txn.put(keys::top_directory(bucket, LIVE), &top);
        } else {
            let old = txn.tree(bucket, epoch).directories_to(directory)?;
            Place::find(txn, bucket, directory)?.relabel_directories(txn, old, path.len())?;
        }
    }
    Ok(Done {})
}

/// No quota stops it: the bytes are stored already, and the newer keys that it displaces may go only in a later step.
fn bring_back(txn: &mut Txn, bucket: u64, key: &str, object: &Object) -> Result<()> {
    content::share(txn, object.content)?;
    objects::create_regardless(txn, Place::find(txn, bucket, key)?, object.as_restored(), events::COPIED)
}
