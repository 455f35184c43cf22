//! Put, copy, delete and rename.

use o3_proto::limits::check_new_key;
use o3_proto::*;

use super::{locks, properties_digest, versions};
use crate::cluster::Caller;
use crate::db::Txn;
use crate::namespace::{Growth, ResolvedKey, charge, content, events};

pub fn put(txn: &mut Txn, caller: Caller, command: PutObject) -> Result<Stamp> {
    let content = content::adopt(txn, caller, command.draft.unwrap_or_default())?;
    let object = Object { summary: command.summary, content, ..Object::default() };
    let event = if command.posted { events::POSTED } else { events::PUT };
    create(txn, command.target.unwrap_or_default(), object, Growth::default(), event)
}

pub fn copy(txn: &mut Txn, command: CopyObject) -> Result<Stamp> {
    content::share(txn, command.content)?;
    let object = Object { summary: command.summary, content: command.content, ..Object::default() };
    let target = command.target.unwrap_or_default();
    content::note_scheme(txn, WrittenFor { bucket: target.bucket, scheme_revision: command.scheme_revision });
    create(txn, target, object, Growth::default(), events::COPIED)
}

/// Puts a new object at its target. What is `prepaid` already counts against the quotas, and now stops counting.
pub fn create(txn: &mut Txn, target: Target, object: Object, prepaid: Growth, event: &str) -> Result<Stamp> {
    let Target { bucket, key, owner, headers, conditions, properties } = target;
    check_new_key(&key)?;
    let resolved = ResolvedKey::find(txn, bucket, &key)?;
    check_conditions(&conditions, resolved.current.as_ref())?;
    let versioning = resolved.versioning;
    let object = create_at(txn, resolved, Object { owner, headers, properties, ..object }, prepaid, event)?;
    Ok(versions::stamp(versioning, &object))
}

pub fn create_at(txn: &mut Txn, resolved: ResolvedKey, object: Object, prepaid: Growth, event: &str) -> Result<Object> {
    create_charging(txn, resolved, object, event, |txn, bucket, growth| charge(txn, bucket, growth - prepaid))
}

/// `charge` counts it against the quotas, and so decides whether they can stop it.
pub fn create_charging(
    txn: &mut Txn,
    resolved: ResolvedKey,
    mut object: Object,
    event: &str,
    charge: impl FnOnce(&mut Txn, u64, Growth) -> Result<()>,
) -> Result<Object> {
    let ResolvedKey { bucket, key, .. } = resolved;
    locks::admit(txn, bucket, &mut object)?;
    let growth = Growth::of(&object) - versions::displace(txn, &resolved)?;
    charge(txn, bucket, growth)?;
    let versioned = resolved.versioning == Versioning::Enabled;
    let (id, modified_ms) = (txn.new_id(), txn.now_ms());
    let object = resolved.put(txn, Object { id, modified_ms, versioned, ..object })?;
    // A file that is still being written has its event when it is closed.
    if object.writer == 0 {
        events::emit(txn, bucket, key, event, Some(&object))?;
    }
    Ok(object)
}

pub fn delete(txn: &mut Txn, command: DeleteObjects) -> Result<Deleted> {
    let (mut growth, mut reply) = (Growth::default(), Deleted::default());
    for (position, deletion) in (0..).zip(&command.deletions) {
        let resolved = ResolvedKey::find(txn, command.bucket, &deletion.key)?;
        let by_version = deletion.version.map(|version| versions::find(txn, &resolved, version)).transpose()?;
        let target = by_version.as_ref().unwrap_or(&resolved.current);
        if target.is_some()
            && let Err(error) = check_conditions(&deletion.conditions, target.as_ref())
        {
            // The gateway compares the ETags again, unless it was this very command that changed the key.
            let is_first = || command.deletions[..position as usize].iter().all(|it| it.key != deletion.key);
            if error.is(ErrorKind::Raced) && is_first() {
                return Err(error);
            }
            reply.refused.push(position);
            continue;
        }
        let (freed, marker) = match (deletion.version, by_version.flatten()) {
            // No condition has been checked, and a delete marker could take the place of a null version.
            (None, _) if resolved.current.is_none() && deletion.conditions.is_some() && txn.is_finalized() => continue,
            (None, _) => delete_current(txn, resolved, events::DELETED)?,
            (Some(_), None) => continue,
            (Some(_), Some(doomed)) if doomed.is_protected(txn.now_ms(), deletion.bypass_governance) => {
                reply.locked.push(position);
                continue;
            }
            (Some(version), Some(doomed)) => {
                let freed = versions::erase(txn, resolved, &doomed, events::DELETED)?;
                (freed, doomed.is_delete_marker.then_some(version))
            }
        };
        growth = growth - freed;
        reply.markers.extend(marker.map(|version| Marker { position, version }));
    }
    charge(txn, command.bucket, growth)?;
    Ok(reply)
}

/// Returns what no longer counts against the quotas, and the version of the delete marker if it left one.
pub fn delete_current(txn: &mut Txn, resolved: ResolvedKey, event: &str) -> Result<(Growth, Option<u64>)> {
    let freed = versions::displace(txn, &resolved)?;
    let marker =
        (resolved.versioning != Versioning::Never).then(|| versions::add_marker(txn, &resolved)).transpose()?;
    if let Some(marker) = &marker {
        events::emit(txn, resolved.bucket, resolved.key, &format!("{event}MarkerCreated"), Some(marker))?;
    } else if let Some(object) = &resolved.current {
        events::emit(txn, resolved.bucket, resolved.key, event, Some(object))?;
    }
    if resolved.current.is_some() {
        resolved.remove(txn)?;
    }
    Ok((freed, marker.as_ref().map(Object::version)))
}

/// Deletes what is at a key, and takes it off the quotas.
pub fn delete_at(txn: &mut Txn, resolved: ResolvedKey) -> Result<()> {
    let bucket = resolved.bucket;
    let (freed, _) = delete_current(txn, resolved, events::DELETED)?;
    charge(txn, bucket, -freed)
}

pub fn rename(txn: &mut Txn, command: RenameObject) -> Result<()> {
    let RenameObject { bucket, from, to, from_conditions, to_conditions, token, seen } = command;
    check_new_key(&to)?;
    let (source, destination) = (ResolvedKey::find(txn, bucket, &from)?, ResolvedKey::find(txn, bucket, &to)?);
    let earlier = destination.current.as_ref().and_then(|object| object.rename_token);
    match token.zip(earlier) {
        Some((token, earlier)) if token == earlier => return Ok(()),
        Some((token, earlier)) if token.token == earlier.token => {
            return Err(ErrorKind::TokenMismatch.because("the client token was used for a different rename"));
        }
        _ => {}
    }
    let object = source.current.clone().ok_or_else(|| ErrorKind::NoSuchKey.because("the source key does not exist"))?;
    properties_digest::check_object(seen, &object)?;
    check_conditions(&from_conditions, Some(&object))?;
    check_conditions(&to_conditions, destination.current.as_ref())?;
    if from != to {
        move_to(txn, source, destination, Object { rename_token: token, ..object })?;
    }
    Ok(())
}

pub fn move_to(txn: &mut Txn, source: ResolvedKey, destination: ResolvedKey, object: Object) -> Result<()> {
    let (bucket, from, to) = (source.bucket, source.key, destination.key);
    if destination.versioning != Versioning::Never {
        content::share(txn, object.content)?;
        let copy = Object { rename_token: object.rename_token, truncations: object.truncations, ..object.as_copied() };
        create_at(txn, destination, copy, Growth::default(), events::COPIED)?;
        return delete_at(txn, ResolvedKey::find(txn, bucket, from)?);
    }
    let growth = -versions::displace(txn, &destination)?;
    charge(txn, bucket, growth)?;
    let object = destination.take_object(txn, source, object)?;
    events::emit(txn, bucket, to, events::COPIED, Some(&object))?;
    events::emit(txn, bucket, from, events::DELETED, Some(&object))
}

pub fn check_conditions(conditions: &Option<Conditions>, current: Option<&Object>) -> Result<()> {
    conditions.as_ref().map_or(Ok(()), |conditions| conditions.check_write(current))
}
