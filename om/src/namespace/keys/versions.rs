//! The history of a key. Its latest version is in the tree unless it is a delete marker; all else is in a flat table.

use o3_proto::limits::check_key;
use o3_proto::update_object::Change;
use o3_proto::*;

use super::locks;
use crate::db::{Rows, Txn, row};
use crate::namespace::{Growth, ResolvedKey, content, events, leases};

pub fn stamp(versioning: Versioning, object: &Object) -> Stamp {
    Stamp { modified_ms: object.modified_ms, version: (versioning != Versioning::Never).then(|| object.version()) }
}

pub fn find(txn: &Txn, resolved: &ResolvedKey, version: u64) -> Result<Option<Object>> {
    match &resolved.current {
        Some(current) if current.version() == version => Ok(Some(current.clone())),
        _ => txn.noncurrent(resolved.bucket, resolved.key, version),
    }
}

/// Makes room for a newer version, and returns what no longer counts against the quotas. It leaves the tree's row.
pub fn displace(txn: &mut Txn, resolved: &ResolvedKey) -> Result<Growth> {
    let ResolvedKey { bucket, key, versioning, .. } = *resolved;
    // Only null versions are overwritten. None is locked, for a bucket with locks stays versioned.
    if let Some(current) = &resolved.current {
        if !current.versioned && versioning != Versioning::Enabled {
            return release_object(txn, bucket, current);
        }
        leases::fence(txn, bucket, current)?;
        keep(txn, resolved, &Object { writer: 0, ..current.clone() });
    }
    if versioning == Versioning::Suspended
        && let Some(null) = txn.noncurrent(bucket, key, 0)?
    {
        forget(txn, resolved, &null);
        return release_object(txn, bucket, &null);
    }
    Ok(Growth::default())
}

pub fn add_marker(txn: &mut Txn, resolved: &ResolvedKey) -> Result<Object> {
    check_key(resolved.key)?;
    let marker = Object {
        id: txn.new_id(),
        modified_ms: txn.now_ms(),
        revision: txn.index(),
        owner: txn.catalog().bucket_by_id(resolved.bucket)?.owner.clone(),
        versioned: resolved.versioning == Versioning::Enabled,
        is_delete_marker: true,
        ..Object::default()
    };
    keep(txn, resolved, &marker);
    Ok(marker)
}

/// Removes a version for good, and returns what it counted for. The next takes its place if it was the latest.
pub fn erase(txn: &mut Txn, resolved: ResolvedKey, doomed: &Object, event: &str) -> Result<Growth> {
    let ResolvedKey { bucket, key, versioning, .. } = resolved;
    let freed = release_object(txn, bucket, doomed)?;
    events::emit(txn, bucket, key, event, Some(doomed))?;
    let was_current = resolved.current.as_ref().is_some_and(|current| current.id == doomed.id);
    if !was_current {
        forget(txn, &resolved, doomed);
        if resolved.current.is_some() {
            return Ok(freed);
        }
    }
    // Starting below the current one spares the tombstones of the versions that were erased before it.
    let start = row::version(bucket, key, if was_current { doomed.id } else { u64::MAX });
    let next = match versioning {
        Versioning::Never => None,
        _ => txn.scan_from::<Object>(&row::versions(bucket, key), start, 1)?.pop(),
    };
    match next {
        Some((_, next)) if !next.is_delete_marker => {
            forget(txn, &resolved, &next);
            resolved.put(txn, next)?;
        }
        _ if was_current => resolved.remove(txn)?,
        _ => {}
    }
    Ok(freed)
}

/// Gives up what an object holds, and returns what it counted for.
pub fn release_object(txn: &mut Txn, bucket: u64, object: &Object) -> Result<Growth> {
    leases::fence(txn, bucket, object)?;
    content::release(txn, object.content);
    Ok(Growth::of(object))
}

pub fn update(txn: &mut Txn, command: UpdateObject) -> Result<Stamp> {
    let UpdateObject { bucket, key, version, seen, change, bypass_governance } = command;
    let resolved = ResolvedKey::find(txn, bucket, &key)?;
    let found = version.map_or(Ok(resolved.current.clone()), |version| find(txn, &resolved, version))?;
    let mut object = found
        .filter(|object| Some(object.seen()) == seen && !object.is_delete_marker)
        .ok_or_else(|| ErrorKind::Raced.because("the object has changed"))?;
    let mut properties = object.properties().clone();
    let event = match change.ok_or_else(|| ErrorKind::InvalidArgument.because("there is nothing to change"))? {
        Change::Tags(Tags { tags }) => {
            properties.tags = tags;
            Some(if properties.tags.is_empty() { events::UNTAGGED } else { events::TAGGED })
        }
        Change::Acl(acl) => {
            properties.acl = Some(acl);
            Some(events::ACL_SET)
        }
        Change::Retention(retention) => {
            locks::check_retention_change(txn, bucket, &object, retention, bypass_governance)?;
            properties.retention = (retention.mode() != LockMode::None).then_some(retention);
            Some(events::RETENTION_SET)
        }
        Change::LegalHold(is_on) => {
            locks::settings(txn, bucket)?;
            properties.legal_hold = Some(is_on);
            None
        }
    };
    (object.properties, object.revision) = (properties.stored(), txn.index());
    event.map_or(Ok(()), |event| events::emit(txn, bucket, &key, event, Some(&object)))?;
    let stamp = stamp(resolved.versioning, &object);
    if resolved.current.as_ref().is_some_and(|current| current.id == object.id) {
        resolved.put(txn, object)?;
    } else {
        keep(txn, &resolved, &object);
    }
    Ok(stamp)
}

fn keep(txn: &mut Txn, resolved: &ResolvedKey, version: &Object) {
    txn.put(row::version(resolved.bucket, resolved.key, version.id), version);
    if !version.versioned {
        txn.put(row::null_version(resolved.bucket, resolved.key), &Id { id: version.id });
    }
}

fn forget(txn: &mut Txn, resolved: &ResolvedKey, version: &Object) {
    txn.delete(row::version(resolved.bucket, resolved.key, version.id));
    if !version.versioned {
        txn.delete(row::null_version(resolved.bucket, resolved.key));
    }
}
