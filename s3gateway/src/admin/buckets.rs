//! The calls on buckets and links.

use std::time::Duration;

use o3_access::{Action, Resource};
use o3_admin_api::*;
use o3_proto::{self as proto, Bucket, Catalog};
use o3_store::View;

use super::refusal::{Refusal, Result};
use super::request::Request;
use super::{quota, schemes};
use crate::http::short_iso_date;

const TRASH_PREFIX: &str = ".Trash/";
/// A scheme may call for more voters. They first copy the namespace, which may take longer than a caller should wait.
const VOTERS_PATIENCE: Duration = Duration::from_secs(20);

pub async fn create(request: &Request<'_>, call: CreateBucket) -> Result<BucketInfo> {
    let quota = bucket_quota(&call.settings, None)?;
    let choice = schemes::choice(&call.settings)?;
    let owner = call.settings.owner.unwrap_or_else(|| request.caller.name().into());
    let new = Resource::NewBucket { volume: &call.path.volume, name: &call.path.bucket };
    if !request.caller.is(&owner) {
        request.check(Action::UpdateBucket, new)?;
    }
    let scheme = choice.flatten();
    let settings = call.settings.trash_minutes.filter(|&minutes| minutes > 0).map(with_trash);
    let bucket = proto::CreateBucket { owner, quota, scheme, settings, ..Default::default() };
    create_entry(request, &call.path, bucket).await?;
    describe_changed(request, &call.path, choice).await
}

pub async fn link(request: &Request<'_>, call: LinkBucket) -> Result<BucketInfo> {
    let link = {
        let view = request.store.view().await?;
        let target = view.catalog().follow(entry(request, &view, &call.target, Action::LinkBucket)?)?;
        request.check(Action::LinkBucket, Resource::Bucket(target))?;
        proto::CreateBucket { owner: target.owner.clone(), link_target: Some(target.id), ..Default::default() }
    };
    create_entry(request, &call.link, link).await?;
    describe_changed(request, &call.link, None).await
}

pub async fn list(request: &Request<'_>, call: ListBuckets) -> Result<Vec<BucketInfo>> {
    let view = request.store.view().await?;
    let catalog = view.catalog();
    let volumes = match &call.volume {
        Some(name) => vec![catalog.volume(name)?],
        None => catalog.volumes().collect(),
    };
    let all = volumes.into_iter().flat_map(|volume| catalog.buckets(volume.id, ""));
    let visible: Vec<_> = all.filter(|bucket| request.may(Action::GetBucketInfo, Resource::Bucket(bucket))).collect();
    let mut buckets = Vec::new();
    for bucket in visible {
        buckets.push(describe(&view, bucket).await?);
    }
    Ok(buckets)
}

pub async fn get(request: &Request<'_>, call: GetBucket) -> Result<BucketInfo> {
    let view = request.store.view().await?;
    let bucket = entry(request, &view, &call.path, Action::GetBucketInfo)?;
    let survives = match bucket.link_target {
        Some(_) => None,
        None => schemes::survival(request.store, bucket.scheme).await,
    };
    let warning = schemes::warning(request.store, bucket.scheme).await;
    Ok(BucketInfo { survives, warning, ..describe(&view, bucket).await? })
}

pub async fn update(request: &Request<'_>, call: UpdateBucket) -> Result<BucketInfo> {
    let Settings { owner, space_quota, object_quota, trash_minutes, .. } = &call.settings;
    let choice = schemes::choice(&call.settings)?;
    let changes_limits = owner.is_some() || space_quota.or(*object_quota).is_some();
    let bucket = request.store.view().await?.catalog().bucket(&call.path.volume, &call.path.bucket)?.clone();
    if changes_limits || choice.is_some() || trash_minutes.is_none() {
        request.check(Action::UpdateBucket, Resource::Bucket(&bucket))?;
    }
    let quota = bucket_quota(&call.settings, bucket.quota)?;
    if (quota.is_some() || choice.is_some()) && bucket.link_target.is_some() {
        return Err(Refusal::invalid("a link has no quota or scheme: set it on the bucket that the link shows"));
    }
    if choice.flatten().is_some_and(|scheme| scheme.is_erasure_coded()) {
        // om would refuse a code that does not fit, but only after the other settings had changed.
        request.store.assess(choice.flatten()).await?;
    }
    if let Some(minutes) = *trash_minutes {
        set_trash(request, &bucket, minutes).await?;
    }
    if changes_limits {
        let update = proto::UpdateBucket { bucket: bucket.id, owner: owner.clone(), quota, ..Default::default() };
        request.store.change(update).await?;
    }
    if let Some(scheme) = choice {
        request.store.change(proto::SetScheme { bucket: bucket.id, scheme }).await?;
    }
    describe_changed(request, &call.path, choice).await
}

pub async fn delete(request: &Request<'_>, call: DeleteBucket) -> Result<Done> {
    let bucket = entry(request, &request.store.view().await?, &call.path, Action::DeleteBucket)?.id;
    request.store.change(proto::DeleteBucket { bucket }).await?;
    Ok(Done {})
}

async fn create_entry(request: &Request<'_>, path: &BucketPath, bucket: proto::CreateBucket) -> Result<()> {
    request.caller.check_create_bucket(request.store.view().await?.catalog().volume(&path.volume)?, &path.bucket)?;
    let command = proto::CreateBucket { volume: path.volume.clone(), name: path.bucket.clone(), ..bucket };
    request.store.change(command).await?;
    Ok(())
}

async fn set_trash(request: &Request<'_>, bucket: &Bucket, minutes: u32) -> Result<()> {
    request.check(Action::SetBucketTrash, Resource::Bucket(bucket))?;
    if minutes > 0 {
        // The server is to delete on the caller's behalf.
        request.check(Action::DeleteObject, Resource::Tree { bucket, prefix: TRASH_PREFIX })?;
    }
    let (setting, to) = (proto::Setting::Trash.into(), Some(with_trash(minutes)));
    request.store.change(proto::ConfigureBucket { bucket: bucket.id, setting, to, if_policy: None }).await?;
    Ok(())
}

fn with_trash(trash_minutes: u32) -> proto::Settings {
    proto::Settings { trash_minutes, ..Default::default() }
}

/// The bucket or link at a path, if the caller may do this to it.
fn entry<'v>(request: &Request<'_>, view: &'v View, path: &BucketPath, action: Action) -> Result<&'v Bucket> {
    let bucket = view.catalog().bucket(&path.volume, &path.bucket)?;
    request.check(action, Resource::Bucket(bucket))?;
    Ok(bucket)
}

fn bucket_quota(settings: &Settings, current: Option<proto::Quota>) -> Result<Option<proto::Quota>> {
    match settings.bucket_quota {
        Some(_) => Err(Refusal::invalid("only a volume has a bucket quota")),
        None => Ok(quota::after(settings, current)),
    }
}

async fn describe_changed(request: &Request<'_>, path: &BucketPath, choice: schemes::Choice) -> Result<BucketInfo> {
    let mut survives = None;
    if let Some(scheme) = choice {
        request.server.await_voters(VOTERS_PATIENCE).await;
        survives = schemes::survival(request.store, scheme).await;
    }
    let view = request.store.view().await?;
    Ok(BucketInfo { survives, ..describe(&view, view.catalog().bucket(&path.volume, &path.bucket)?).await? })
}

async fn describe(view: &View, bucket: &Bucket) -> Result<BucketInfo> {
    let catalog = view.catalog();
    Ok(BucketInfo {
        volume: catalog.volume_by_id(bucket.volume)?.name.clone(),
        name: bucket.name.clone(),
        owner: bucket.owner.clone(),
        created: short_iso_date(bucket.created_ms),
        usage: quota::usage(view, bucket.id, bucket.quota).await?,
        copies: bucket.scheme.filter(|scheme| !scheme.is_erasure_coded()).map(|scheme| scheme.replicas),
        ec: bucket.scheme.filter(|scheme| scheme.is_erasure_coded()).map(|code| code.to_string()),
        converting: bucket.is_converting(),
        survives: None,
        warning: None,
        trash_minutes: Some(bucket.settings().trash_minutes).filter(|&minutes| minutes > 0),
        is_link: bucket.link_target.is_some(),
        link_target: bucket.link_target.and_then(|target| path_of(catalog, target)),
    })
}

pub(super) fn path_of(catalog: &Catalog, id: u64) -> Option<String> {
    let bucket = catalog.bucket_by_id(id).ok()?;
    Some(format!("/{}/{}", catalog.volume_by_id(bucket.volume).ok()?.name, bucket.name))
}
