//! Counts the usage of buckets and volumes, and holds it to their quotas.

use std::ops::{Neg, Sub};

use o3_proto::{Error, ErrorKind, Object, Quota, Result, Usage};

use crate::db::{Rows, Table, Txn};

/// A change in what counts against a quota.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Growth {
    pub bytes: i64,
    pub objects: i64,
}

impl Growth {
    pub fn of(object: &Object) -> Self {
        Self { objects: (!object.is_delete_marker).into(), ..Self::bytes(object.summary().size) }
    }

    pub fn bytes(bytes: u64) -> Self {
        Self { bytes: bytes as i64, objects: 0 }
    }
}

impl Sub for Growth {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { bytes: self.bytes - other.bytes, objects: self.objects - other.objects }
    }
}

impl Neg for Growth {
    type Output = Self;

    fn neg(self) -> Self {
        Self { bytes: -self.bytes, objects: -self.objects }
    }
}

/// Counts a change against a bucket and its volume. One that is over its quota may still shrink.
pub fn charge(txn: &mut Txn, bucket: u64, growth: Growth) -> Result<()> {
    count(txn, bucket, growth, true)
}

/// For what must not fail: whatever the quotas, and even if the bucket has been deleted.
pub fn charge_regardless(txn: &mut Txn, bucket: u64, growth: Growth) -> Result<()> {
    if txn.catalog().bucket_by_id(bucket).is_ok() { count(txn, bucket, growth, false) } else { Ok(()) }
}

fn count(txn: &mut Txn, bucket: u64, growth: Growth, is_limited: bool) -> Result<()> {
    if growth == Growth::default() {
        return Ok(());
    }
    let bucket = txn.catalog().bucket_by_id(bucket)?;
    let volume = txn.catalog().volume_by_id(bucket.volume)?;
    let grown = |what: &str, name: &str, id: u64, quota: Option<Quota>| {
        let (used, quota): (Usage, _) = (txn.get(&Table::Usage.at(id))?.unwrap_or_default(), quota.unwrap_or_default());
        let add = |used: u64, more: i64, limit: Option<u64>, unit: &str| match (used.saturating_add_signed(more), limit)
        {
            (total, Some(limit)) if is_limited && more > 0 && total > limit => Err(over_quota(what, name, limit, unit)),
            (total, _) => Ok(total),
        };
        let bytes = add(used.bytes, growth.bytes, quota.bytes, "bytes")?;
        Result::<_>::Ok((id, Usage { bytes, objects: add(used.objects, growth.objects, quota.objects, "objects")? }))
    };
    let of_bucket = grown("bucket", &bucket.name, bucket.id, bucket.quota)?;
    for (id, usage) in [of_bucket, grown("volume", &volume.name, volume.id, volume.quota)?] {
        txn.put(Table::Usage.at(id), &usage);
    }
    Ok(())
}

pub fn over_quota(what: &str, name: &str, limit: u64, unit: &str) -> Error {
    ErrorKind::QuotaExceeded.because(format!("the {what} {name:?} would exceed its quota of {limit} {unit}"))
}
