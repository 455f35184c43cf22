//! Put, copy, delete and rename.

use o3_proto::limits::check_new_key;
use o3_proto::*;

use super::buckets::{Growth, charge};
use super::tree::Place;
use super::{Caller, content};
use crate::db::Txn;

pub fn put(txn: &mut Txn, caller: Caller, command: PutObject) -> Result<Stamp> {
    let content = content::adopt(txn, caller, command.draft.unwrap_or_default())?;
    let object = Object { summary: command.summary, content, ..Object::default() };
    create(txn, command.target.unwrap_or_default(), object, 0)
}

pub fn copy(txn: &mut Txn, command: CopyObject) -> Result<Stamp> {
    content::share(txn, command.content)?;
    let object = Object { summary: command.summary, content: command.content, ..Object::default() };
    create(txn, command.target.unwrap_or_default(), object, 0)
}

/// Puts a new object at its target. `prepaid_bytes` already count against the quotas, and now stop counting.
pub fn create(txn: &mut Txn, target: Target, object: Object, prepaid_bytes: u64) -> Result<Stamp> {
    let Target { bucket, key, owner, headers, conditions } = target;
    check_new_key(&key)?;
    let place = Place::find(txn, bucket, &key)?;
    judge(&conditions, &place)?;
    let growth = Growth::of(&object) - Growth::bytes(prepaid_bytes) - evict(txn, &place)?;
    charge(txn, bucket, growth)?;
    let (id, modified_ms) = (txn.new_id(), txn.now_ms());
    place.put(txn, Object { id, modified_ms, owner, headers, ..object });
    Ok(Stamp { modified_ms })
}

pub fn delete(txn: &mut Txn, command: DeleteObjects) -> Result<Deleted> {
    let (mut growth, mut refused) = (Growth::default(), Vec::new());
    for (position, deletion) in (0..).zip(&command.deletions) {
        let place = Place::find(txn, command.bucket, &deletion.key)?;
        if place.current.is_none() {
            continue;
        }
        if judge(&deletion.conditions, &place).is_err() {
            refused.push(position);
            continue;
        }
        growth = growth - evict(txn, &place)?;
        place.remove(txn);
    }
    charge(txn, command.bucket, growth)?;
    Ok(Deleted { refused })
}

pub fn rename(txn: &mut Txn, command: RenameObject) -> Result<Done> {
    let RenameObject { bucket, from, to, from_conditions, to_conditions, token } = command;
    check_new_key(&to)?;
    let (source, destination) = (Place::find(txn, bucket, &from)?, Place::find(txn, bucket, &to)?);
    let earlier = destination.current.as_ref().and_then(|object| object.rename_token);
    match token.zip(earlier) {
        Some((token, earlier)) if token == earlier => return Ok(Done {}),
        Some((token, earlier)) if token.token == earlier.token => {
            return Err(ErrorKind::TokenMismatch.because("the client token was used for a different rename"));
        }
        _ => {}
    }
    let object = source.current.clone().ok_or_else(|| ErrorKind::NoSuchKey.because("the source key does not exist"))?;
    judge(&from_conditions, &source)?;
    judge(&to_conditions, &destination)?;
    if from != to {
        let growth = Growth::default() - evict(txn, &destination)?;
        charge(txn, bucket, growth)?;
        // In this order, so that a directory that both keys are in lives on.
        destination.put(txn, Object { rename_token: token, ..object });
        Place::find(txn, bucket, &from)?.remove(txn);
    }
    Ok(Done {})
}

fn judge(conditions: &Option<Conditions>, place: &Place) -> Result<()> {
    conditions.as_ref().map_or(Ok(()), |conditions| conditions.judge_write(place.current.as_ref()))
}

/// Lets go of the content of the object at a place, and returns what that object counted for.
fn evict(txn: &mut Txn, place: &Place) -> Result<Growth> {
    let Some(object) = &place.current else { return Ok(Growth::default()) };
    content::release(txn, object.content)?;
    Ok(Growth::of(object))
}
