//! Creates, updates and deletes buckets and links.

use o3_proto::limits::check_bucket_name;
use o3_proto::*;

use super::quotas::{Growth, charge, over_quota};
use crate::db::{LIVE, ROOT_DIRECTORY, Rows, Table, Txn, row};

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
    let new = Bucket { id, volume: volume.id, name, owner, created_ms: txn.now_ms(), ..Bucket::default() };
    save(txn, Bucket { quota, link_target, scheme, region, settings, ..new })?;
    Ok(Id { id })
}

pub fn update(txn: &mut Txn, command: UpdateBucket) -> Result<()> {
    let bucket = txn.catalog().bucket_by_id(command.bucket)?.clone();
    let (owner, quota) = (command.owner.unwrap_or(bucket.owner), command.quota.or(bucket.quota));
    save(txn, Bucket { owner, quota, ..bucket })
}

pub fn save(txn: &mut Txn, bucket: Bucket) -> Result<()> {
    check_settings(&bucket)?;
    txn.catalog().user(&bucket.owner)?;
    if bucket.link_target.is_some() && (bucket.quota.unwrap_or_default() != Quota::default() || bucket.scheme.is_some())
    {
        return Err(ErrorKind::InvalidArgument.because("a link has no quota or copies of its own: set its target's"));
    }
    Scheme::of(bucket.scheme).check()?;
    txn.save_bucket(bucket);
    Ok(())
}

pub fn delete(txn: &mut Txn, command: DeleteBucket) -> Result<()> {
    let bucket = txn.catalog().bucket_by_id(command.bucket)?.clone();
    let usage: Usage = txn.get(&Table::Usage.at(bucket.id))?.unwrap_or_default();
    if bucket.snapshot_count > 0 {
        return Err(ErrorKind::NotEmpty.because(format!("the bucket {:?} still has snapshots", bucket.name)));
    }
    // What is below a deleted directory still counts in the usage for a while.
    let has_keys = usage.objects > 0 && txn.has_any(row::tree(bucket.id, ROOT_DIRECTORY, ""))?;
    if has_keys || txn.has_any(Table::Versions.at(bucket.id))? {
        return Err(ErrorKind::NotEmpty.because(format!("the bucket {:?} is not empty", bucket.name)));
    }
    charge(txn, bucket.id, -Growth { bytes: usage.bytes as i64, objects: usage.objects as i64 })?;
    txn.delete(row::top_directory(bucket.id, LIVE));
    txn.delete(Table::Usage.at(bucket.id));
    txn.clear_later(Table::Uploads.at(bucket.id))?;
    txn.clear_later(Table::Parts.at(bucket.id))?;
    txn.remove_bucket(&bucket);
    Ok(())
}

/// Refuses settings that cannot hold together.
fn check_settings(bucket: &Bucket) -> Result<()> {
    let settings = bucket.settings();
    let conflict = if settings.lock.is_some() && settings.versioning() != Versioning::Enabled {
        "Object Lock needs versioning to be enabled, and to stay so"
    } else if settings.trash_minutes > 0 && bucket.keeps_versions() {
        "a bucket can have a trash or versions, not both: the trash needs to rename directories"
    } else if bucket.settings.is_some() && bucket.link_target.is_some() {
        "a link has no settings of its own: set its target's"
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidBucketState.because(conflict))
}
