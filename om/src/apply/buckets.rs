//! Volumes, buckets and links, and their quotas.

use std::ops::{Add, Neg, Sub};

use o3_proto::limits::{check_bucket_name, check_volume_name};
use o3_proto::*;

use super::{cleanup, settings};
use crate::db::{LIVE, ROOT_DIRECTORY, Table, Txn, keys};

/// A change in what counts against a quota.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Growth {
    bytes: i64,
    objects: i64,
}

impl Growth {
    pub fn of(object: &Object) -> Self {
        Self { objects: (!object.is_delete_marker).into(), ..Self::bytes(object.summary().size) }
    }

    pub fn bytes(bytes: u64) -> Self {
        Self { bytes: bytes as i64, objects: 0 }
    }
}

impl Add for Growth {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, objects: self.objects + other.objects }
    }
}

impl Sub for Growth {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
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

fn over_quota(what: &str, name: &str, limit: u64, unit: &str) -> Error {
    ErrorKind::QuotaExceeded.because(format!("the {what} {name:?} would exceed its quota of {limit} {unit}"))
}

pub fn create_volume(txn: &mut Txn, command: CreateVolume) -> Result<Done> {
    let CreateVolume { name, owner, quota } = command;
    check_volume_name(&name)?;
    txn.catalog().user(&owner)?;
    if txn.catalog().volume(&name).is_ok() {
        return Err(ErrorKind::AlreadyExists.because(format!("the volume {name:?} already exists")));
    }
    let volume = Volume { id: txn.new_id(), name, owner, created_ms: txn.now_ms(), quota };
    txn.save_volume(volume);
    Ok(Done {})
}

pub fn update_volume(txn: &mut Txn, command: UpdateVolume) -> Result<Done> {
    let volume = txn.catalog().volume(&command.name)?.clone();
    let volume =
        Volume { owner: command.owner.unwrap_or(volume.owner), quota: command.quota.or(volume.quota), ..volume };
    txn.catalog().user(&volume.owner)?;
    txn.save_volume(volume);
    Ok(Done {})
}

pub fn delete_volume(txn: &mut Txn, command: DeleteVolume) -> Result<Done> {
    let DeleteVolume { name } = command;
    let volume = txn.catalog().volume(&name)?.clone();
    if let Some(bucket) = txn.catalog().buckets(volume.id, "").next() {
        return Err(ErrorKind::NotEmpty.because(format!("the volume {name:?} still has the bucket {:?}", bucket.name)));
    }
    if let Some(user) = txn.catalog().users().find(|user| user.volume == name) {
        return Err(ErrorKind::NotEmpty.because(format!("the volume {name:?} is that of the user {:?}", user.name)));
    }
    txn.delete(Table::Usage.at(volume.id));
    txn.remove_volume(&volume);
    Ok(Done {})
}

pub fn create(txn: &mut Txn, command: CreateBucket) -> Result<Id> {
    let CreateBucket { volume, name, owner, quota, link_target, region, scheme, settings } = command;
    check_bucket_name(&name)?;
    let (id, catalog) = (txn.new_id(), txn.catalog());
    if catalog.bucket(&volume, &name).is_ok() {
        return Err(ErrorKind::AlreadyExists.because(format!("the bucket {name:?} already exists")));
    }
    let volume = catalog.volume(&volume)?;
    if let Some(limit) = volume.quota.and_then(|quota| quota.buckets)
        && catalog.bucket_count(volume.id) as u64 >= limit
    {
        return Err(over_quota("volume", &volume.name, limit, "buckets"));
    }
    // A link to a link shows the bucket at the end, so that no request follows a chain.
    let link_target = link_target.map(|target| catalog.follow(catalog.bucket_by_id(target)?)).transpose()?;
    let link_target = link_target.map(|target| target.id);
    let created_ms = txn.now_ms();
    let volume = volume.id;
    save(
        txn,
        Bucket {
            id,
            volume,
            name,
            owner,
            created_ms,
            quota,
            link_target,
            scheme,
            region,
            settings,
            ..Bucket::default()
        },
    )?;
    Ok(Id { id })
}

pub fn update(txn: &mut Txn, command: UpdateBucket) -> Result<Done> {
    let bucket = txn.catalog().bucket_by_id(command.bucket)?.clone();
    let (quota, scheme) = (command.quota.or(bucket.quota), command.scheme.or(bucket.scheme));
    save(txn, Bucket { owner: command.owner.unwrap_or(bucket.owner), quota, scheme, ..bucket })?;
    Ok(Done {})
}

pub fn save(txn: &mut Txn, bucket: Bucket) -> Result<()> {
    settings::check(&bucket)?;
    txn.catalog().user(&bucket.owner)?;
    if bucket.link_target.is_some() && (bucket.quota.unwrap_or_default() != Quota::default() || bucket.scheme.is_some())
    {
        return Err(ErrorKind::InvalidArgument.because("a link has no quota or copies of its own: set its target's"));
    }
    Scheme::of(bucket.scheme).check()?;
    txn.save_bucket(bucket);
    Ok(())
}

pub fn delete(txn: &mut Txn, command: DeleteBucket) -> Result<Done> {
    let bucket = txn.catalog().bucket_by_id(command.bucket)?.clone();
    let usage: Usage = txn.get(&Table::Usage.at(bucket.id))?.unwrap_or_default();
    if bucket.snapshot_count > 0 {
        return Err(ErrorKind::NotEmpty.because(format!("the bucket {:?} still has snapshots", bucket.name)));
    }
    // What is below a deleted directory still counts in the usage for a while.
    let has_keys = usage.objects > 0 && !txn.scan::<()>(&keys::tree(bucket.id, ROOT_DIRECTORY, ""), 1)?.is_empty();
    if has_keys || !txn.scan::<()>(&Table::Versions.at(bucket.id), 1)?.is_empty() {
        return Err(ErrorKind::NotEmpty.because(format!("the bucket {:?} is not empty", bucket.name)));
    }
    charge(txn, bucket.id, -Growth { objects: usage.objects as i64, ..Growth::bytes(usage.bytes) })?;
    txn.delete(keys::top_directory(bucket.id, LIVE));
    txn.delete(Table::Usage.at(bucket.id));
    cleanup::abandon(txn, Table::Uploads.at(bucket.id))?;
    cleanup::abandon(txn, Table::Parts.at(bucket.id))?;
    txn.remove_bucket(&bucket);
    Ok(Done {})
}
