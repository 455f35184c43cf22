//! Makes keys as they are in a snapshot, by sharing its contents.

use o3_proto::*;

use super::buckets::Growth;
use super::tree::Place;
use super::{content, events, objects};
use crate::db::{Rows, Txn};

pub fn restore(txn: &mut Txn, command: RestoreKeys) -> Result<Done> {
    let RestoreKeys { bucket, snapshot, unrestored } = command;
    let Unrestored { keys, directories, .. } = unrestored.unwrap_or_default();
    let epoch = txn.snapshot(bucket, &snapshot)?.epoch;
    // They go last, so that a directory whose keys are all replaced lives on.
    let mut newer = Vec::new();
    for key in &keys {
        match txn.tree(bucket, epoch).object(key)? {
            Some(object) => {
                content::share(txn, object.content)?;
                let place = Place::find(txn, bucket, key)?;
                objects::create_at(txn, place, object.as_copied(), Growth::default(), events::COPIED)?;
            }
            None => newer.push(key),
        }
    }
    newer.into_iter().try_for_each(|key| objects::delete_key(txn, bucket, key))?;

    for path in &directories {
        let place = Place::find(txn, bucket, path)?;
        if let Some((old, live)) = txn.tree(bucket, epoch).directory(path)?.zip(place.directory(txn)?) {
            place.update_directory(
                txn,
                Directory { owner: old.owner, attributes: old.attributes, xattrs: old.xattrs, ..live },
            )?;
        }
    }
    Ok(Done {})
}
