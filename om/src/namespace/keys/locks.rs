//! Object Lock: retention and legal holds, by the log's clock.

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
    if retention.is_none()
        && let Some(default) = default_retention(txn, bucket)?
    {
        object.properties.get_or_insert_default().retention = Some(default);
    }
    Ok(())
}

fn default_retention(txn: &Txn, bucket: u64) -> Result<Option<Retention>> {
    Ok(txn.catalog().bucket_by_id(bucket)?.settings().lock.and_then(|lock| lock.default_retention(txn.now_ms())))
}

/// Gives a copy any hold of its sources, and the first retention in force. A later one, or else the bucket's default,
/// takes that one's place if it is no weaker in either mode or date.
pub fn inherit(txn: &Txn, bucket: u64, copy: &mut Object, sources: &[&Object]) -> Result<()> {
    let in_force = sources.iter().filter_map(|source| source.binding_retention(txn.now_ms(), false));
    let retentions = in_force.chain(default_retention(txn, bucket)?);
    let retention = retentions.reduce(|first, later| if later.covers(&first) { later } else { first });
    let legal_hold = sources.iter().any(|source| source.properties().legal_hold == Some(true)).then_some(true);
    copy.properties = Properties { retention, legal_hold, ..copy.properties().clone() }.stored();
    Ok(())
}

/// A retention in force can only grow longer, in the same mode.
pub fn check_retention_change(txn: &Txn, bucket: u64, version: &Object, new: Retention, bypass: bool) -> Result<()> {
    settings(txn, bucket)?;
    match version.binding_retention(txn.now_ms(), bypass) {
        Some(old) if new.mode != old.mode || new.until_ms < old.until_ms => {
            Err(ErrorKind::Locked.because("the version's retention cannot be shortened, removed or given another mode"))
        }
        _ => Ok(()),
    }
}
