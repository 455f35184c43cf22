//! Object Lock: retention and legal holds, judged by the log's clock.

use o3_proto::*;

use crate::db::Txn;

pub fn settings(txn: &Txn, bucket: u64) -> Result<LockSettings> {
    let lock = txn.catalog().bucket_by_id(bucket)?.settings().lock;
    lock.ok_or_else(|| ErrorKind::InvalidArgument.because("the bucket does not have Object Lock"))
}

/// Gives a new version the bucket's default retention, unless it has its own.
pub fn admit(txn: &Txn, bucket: u64, object: &mut Object) -> Result<()> {
    let Properties { retention, legal_hold, .. } = *object.properties();
    if retention.is_some() || legal_hold == Some(true) {
        settings(txn, bucket)?;
    }
    let default = txn.catalog().bucket_by_id(bucket)?.settings().lock.unwrap_or_default();
    if retention.is_none() && default.mode() != LockMode::None {
        // Years are rounded up, so that they cover their leap days.
        let days = u64::from(default.days) + (u64::from(default.years) * 1461).div_ceil(4);
        let until_ms = txn.now_ms().saturating_add(days.saturating_mul(DAY_MS));
        object.properties.get_or_insert_default().retention = Some(Retention { mode: default.mode, until_ms });
    }
    Ok(())
}

/// Whether a version may not be removed.
pub fn protects(txn: &Txn, version: &Object, bypass_governance: bool) -> bool {
    version.properties().legal_hold == Some(true) || binding_retention(txn, version, bypass_governance).is_some()
}

/// A retention in force can only grow longer, in the same mode.
pub fn check_retention_change(txn: &Txn, bucket: u64, version: &Object, new: Retention, bypass: bool) -> Result<()> {
    settings(txn, bucket)?;
    match binding_retention(txn, version, bypass) {
        Some(old) if new.mode != old.mode || new.until_ms < old.until_ms => {
            Err(ErrorKind::Locked.because("the version's retention cannot be shortened, removed or given another mode"))
        }
        _ => Ok(()),
    }
}

fn binding_retention(txn: &Txn, version: &Object, bypass_governance: bool) -> Option<Retention> {
    let in_force = version.properties().retention.filter(|retention| retention.until_ms > txn.now_ms());
    in_force.filter(|retention| !(bypass_governance && retention.mode() == LockMode::Governance))
}
