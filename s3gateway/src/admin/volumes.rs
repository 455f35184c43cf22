//! The calls on volumes.

use o3_access::{Action, Resource};
use o3_admin_api::*;
use o3_proto::{self as proto, Volume};
use o3_store::View;

use super::quota;
use super::refusal::{Refusal, Result};
use super::request::Request;
use crate::http::short_iso_date;

pub async fn create(request: &Request<'_>, call: CreateVolume) -> Result<VolumeInfo> {
    request.check(Action::CreateVolume, Resource::NewVolume(&call.name))?;
    refuse_bucket_settings(&call.settings)?;
    let quota = quota::after(&call.settings, None);
    let owner = call.settings.owner.unwrap_or_else(|| request.caller.name().into());
    request.store.change(proto::CreateVolume { name: call.name.clone(), owner, quota }).await?;
    describe_latest(request, &call.name).await
}

pub async fn list(request: &Request<'_>, _: ListVolumes) -> Result<Vec<VolumeInfo>> {
    let view = request.store.view().await?;
    let is_visible = |volume: &&Volume| request.may(Action::GetVolume, Resource::Volume(volume));
    let visible: Vec<_> = view.catalog().volumes().filter(is_visible).collect();
    let mut volumes = Vec::new();
    for volume in visible {
        volumes.push(describe(&view, volume).await?);
    }
    Ok(volumes)
}

pub async fn get(request: &Request<'_>, call: GetVolume) -> Result<VolumeInfo> {
    let view = request.store.view().await?;
    let volume = view.catalog().volume(&call.name)?;
    request.check(Action::GetVolume, Resource::Volume(volume))?;
    describe(&view, volume).await
}

pub async fn update(request: &Request<'_>, call: UpdateVolume) -> Result<VolumeInfo> {
    let volume = request.store.view().await?.catalog().volume(&call.name)?.clone();
    request.check(Action::UpdateVolume, Resource::Volume(&volume))?;
    refuse_bucket_settings(&call.settings)?;
    let quota = quota::after(&call.settings, volume.quota);
    let update = proto::UpdateVolume { name: call.name.clone(), owner: call.settings.owner, quota };
    request.store.change(update).await?;
    describe_latest(request, &call.name).await
}

pub async fn delete(request: &Request<'_>, call: DeleteVolume) -> Result<Done> {
    let volume = request.store.view().await?.catalog().volume(&call.name)?.clone();
    request.check(Action::DeleteVolume, Resource::Volume(&volume))?;
    request.store.change(proto::DeleteVolume { name: call.name }).await?;
    Ok(Done {})
}

fn refuse_bucket_settings(settings: &Settings) -> Result<()> {
    if settings.copies.or(settings.trash_minutes).is_some() || settings.ec.is_some() {
        return Err(Refusal::invalid("only a bucket has a number of copies, an erasure code or a trash"));
    }
    Ok(())
}

async fn describe_latest(request: &Request<'_>, name: &str) -> Result<VolumeInfo> {
    let view = request.store.view().await?;
    describe(&view, view.catalog().volume(name)?).await
}

async fn describe(view: &View, volume: &Volume) -> Result<VolumeInfo> {
    Ok(VolumeInfo {
        name: volume.name.clone(),
        owner: volume.owner.clone(),
        created: short_iso_date(volume.created_ms),
        usage: quota::usage(view, volume.id, volume.quota).await?,
        used_buckets: view.catalog().bucket_count(volume.id) as u64,
        bucket_quota: volume.quota.and_then(|quota| quota.buckets),
    })
}
