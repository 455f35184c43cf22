//! The calls on volumes.

use o3_proto::{self as proto, Volume};
use o3_store::View;

use super::api::{CreateVolume, DeleteVolume, Done, GetVolume, ListVolumes, Settings, UpdateVolume, VolumeInfo};
use super::{Answer, Refusal, Result, Session, quota, timestamp};

impl Answer for CreateVolume {
    async fn answer(self, session: &Session<'_>) -> Result<VolumeInfo> {
        session.require_root("create a volume")?;
        refuse_copies(&self.settings)?;
        let quota = self.settings.quota_after(None);
        let owner = self.settings.owner.unwrap_or_else(|| session.caller.name.clone());
        session.store.change(proto::CreateVolume { name: self.name.clone(), owner, quota }).await?;
        GetVolume { name: self.name }.answer(session).await
    }
}

impl Answer for ListVolumes {
    async fn answer(self, session: &Session<'_>) -> Result<Vec<VolumeInfo>> {
        let view = session.store.view().await?;
        let visible: Vec<_> = view.catalog().volumes().filter(|volume| session.acts_for(&volume.owner)).collect();
        let mut volumes = Vec::new();
        for volume in visible {
            volumes.push(describe(&view, volume).await?);
        }
        Ok(volumes)
    }
}

impl Answer for GetVolume {
    async fn answer(self, session: &Session<'_>) -> Result<VolumeInfo> {
        let view = session.store.view().await?;
        describe(&view, own_volume(session, &view, &self.name)?).await
    }
}

impl Answer for UpdateVolume {
    async fn answer(self, session: &Session<'_>) -> Result<VolumeInfo> {
        session.require_root("change a volume's owner or quota")?;
        refuse_copies(&self.settings)?;
        let quota = self.settings.quota_after(session.store.view().await?.catalog().volume(&self.name)?.quota);
        let update = proto::UpdateVolume { name: self.name.clone(), owner: self.settings.owner, quota };
        session.store.change(update).await?;
        GetVolume { name: self.name }.answer(session).await
    }
}

impl Answer for DeleteVolume {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        own_volume(session, &session.store.view().await?, &self.name)?;
        session.store.change(proto::DeleteVolume { name: self.name }).await?;
        Ok(Done {})
    }
}

fn refuse_copies(settings: &Settings) -> Result<()> {
    settings.copies.map_or(Ok(()), |_| Err(Refusal::invalid("only a bucket has a number of copies")))
}

pub(super) fn own_volume<'v>(session: &Session<'_>, view: &'v View, name: &str) -> Result<&'v Volume> {
    let volume = view.catalog().volume(name)?;
    session.require_owner(&volume.owner, &format!("the volume {name}"))?;
    Ok(volume)
}

async fn describe(view: &View, volume: &Volume) -> Result<VolumeInfo> {
    Ok(VolumeInfo {
        name: volume.name.clone(),
        owner: volume.owner.clone(),
        created: timestamp(volume.created_ms),
        usage: quota::usage(view, volume.id, volume.quota).await?,
        used_buckets: view.catalog().bucket_count(volume.id) as u64,
        bucket_quota: volume.quota.and_then(|quota| quota.buckets),
    })
}
