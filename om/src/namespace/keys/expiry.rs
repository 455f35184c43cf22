//! Removes what lifecycle rules have found due, if it is still as they found it.

use o3_proto::*;

use super::{objects, uploads, versions};
use crate::db::{Rows, Txn, row};
use crate::namespace::{Growth, ResolvedKey, charge, events};

pub fn expire(txn: &mut Txn, command: Expire) -> Result<()> {
    let bucket = command.bucket;
    if txn.catalog().bucket_by_id(bucket)?.settings().revision != command.settings_revision {
        return Ok(());
    }
    let mut growth = Growth::default();
    for expiry in &command.expiries {
        growth = growth - expire_one(txn, ResolvedKey::find(txn, bucket, &expiry.key)?, expiry)?;
    }
    for upload in command.uploads {
        if txn.get::<()>(&row::upload(&upload))?.is_some() {
            uploads::abort(txn, upload)?;
        }
    }
    charge(txn, bucket, growth)
}

fn expire_one(txn: &mut Txn, resolved: ResolvedKey, expiry: &Expiry) -> Result<Growth> {
    let unchanged = |seen: VersionSeen| -> Result<Option<Object>> {
        let found = match &resolved.current {
            Some(current) if current.id == seen.id => Some(current.clone()),
            _ => txn.get(&row::version(resolved.bucket, resolved.key, seen.id))?,
        };
        Ok(found.filter(|version| version.seen() == seen))
    };
    let Some(version) = unchanged(expiry.version.unwrap_or_default())? else { return Ok(Growth::default()) };
    for &newer in &expiry.newer {
        if unchanged(newer)?.is_none() {
            return Ok(Growth::default());
        }
    }
    let is_current = resolved.current.as_ref().is_some_and(|current| current.id == version.id);
    let newest = || txn.scan::<Object>(&row::versions(resolved.bucket, resolved.key), 2);
    let is_due = match expiry.kind() {
        // A file that is being written is not left without its start.
        ExpiryKind::Current if is_current && version.writer == 0 => {
            return Ok(objects::delete_current(txn, resolved, events::EXPIRED)?.0);
        }
        ExpiryKind::Current => false,
        ExpiryKind::Noncurrent => !is_current && (resolved.current.is_some() || newest()?[0].1.id != version.id),
        ExpiryKind::LoneMarker => version.is_delete_marker && resolved.current.is_none() && newest()?.len() == 1,
    };
    if !is_due || version.is_protected(txn.now_ms(), false) {
        return Ok(Growth::default());
    }
    versions::erase(txn, resolved, &version, events::EXPIRED)
}
