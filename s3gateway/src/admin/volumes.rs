//! The calls on volumes.

use o3_access::{Action, Resource};
use o3_admin_api::{CreateVolume, DeleteVolume, Done, GetVolume, ListVolumes, Settings, UpdateVolume, VolumeInfo};
use o3_proto::{self as proto, Volume};
use o3_store::View;

use super::quota;
use super::refusal::{Refusal, Result};
use super::request::{Answer, Request};
use crate::http::short_iso_date;

impl Answer for CreateVolume {
    async fn answer(self, request: &Request<'_>) -> Result<VolumeInfo> {
        request.check(Action::CreateVolume, Resource::NewVolume(&self.name))?;
        refuse_bucket_settings(&self.settings)?;
        let quota = quota::after(&self.settings, None);
        let owner = self.settings.owner.unwrap_or_else(|| request.caller.name().into());
        request.store.change(proto::CreateVolume { name: self.name.clone(), owner, quota }).await?;
        describe_latest(request, &self.name).await
    }
}

impl Answer for ListVolumes {
    async fn answer(self, request: &Request<'_>) -> Result<Vec<VolumeInfo>> {
        let view = request.store.view().await?;
        let is_visible = |volume: &&Volume| request.may(Action::GetVolume, Resource::Volume(volume));
        let visible: Vec<_> = view.catalog().volumes().filter(is_visible).collect();
        let mut volumes = Vec::new();
        for volume in visible {
            volumes.push(describe(&view, volume).await?);
        }
        Ok(volumes)
    }
}

impl Answer for GetVolume {
    async fn answer(self, request: &Request<'_>) -> Result<VolumeInfo> {
        let view = request.store.view().await?;
        let volume = view.catalog().volume(&self.name)?;
        request.check(Action::GetVolume, Resource::Volume(volume))?;
        describe(&view, volume).await
    }
}

impl Answer for UpdateVolume {
    async fn answer(self, request: &Request<'_>) -> Result<VolumeInfo> {
        let volume = request.store.view().await?.catalog().volume(&self.name)?.clone();
        request.check(Action::UpdateVolume, Resource::Volume(&volume))?;
        refuse_bucket_settings(&self.settings)?;
        let quota = quota::after(&self.settings, volume.quota);
        let update = proto::UpdateVolume { name: self.name.clone(), owner: self.settings.owner, quota };
        request.store.change(update).await?;
        describe_latest(request, &self.name).await
    }
}

impl Answer for DeleteVolume {
    async fn answer(self, request: &Request<'_>) -> Result<Done> {
        let volume = request.store.view().await?.catalog().volume(&self.name)?.clone();
        request.check(Action::DeleteVolume, Resource::Volume(&volume))?;
        request.store.change(proto::DeleteVolume { name: self.name }).await?;
        Ok(Done {})
    }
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
