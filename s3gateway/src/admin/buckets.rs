//! The calls on buckets and links.

use o3_access::{Action, Resource};
use o3_admin_api::{
    BucketInfo, BucketPath, CreateBucket, DeleteBucket, Done, GetBucket, LinkBucket, ListBuckets, Settings,
    UpdateBucket,
};
use o3_proto as proto;
use o3_proto::{Bucket, Catalog};
use o3_store::View;

use super::refusal::{Refusal, Result};
use super::session::{Answer, Session};
use super::{quota, schemes};
use crate::http::short_iso_date;

const TRASH_PREFIX: &str = ".Trash/";

impl Answer for CreateBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        let quota = bucket_quota(&self.settings, None)?;
        let choice = schemes::choice(&self.settings)?;
        let owner = self.settings.owner.unwrap_or_else(|| session.caller.name().into());
        let new = Resource::NewBucket { volume: &self.path.volume, name: &self.path.bucket };
        if !session.caller.is(&owner) {
            session.check(Action::UpdateBucket, new)?;
        }
        let scheme = choice.flatten();
        let settings = self.settings.trash_minutes.filter(|&minutes| minutes > 0).map(with_trash);
        let bucket = proto::CreateBucket { owner, quota, scheme, settings, ..Default::default() };
        create(session, &self.path, bucket).await?;
        describe_changed(session, &self.path, choice).await
    }
}

impl Answer for LinkBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        let link = {
            let view = session.store.view().await?;
            let target = view.catalog().follow(entry(session, &view, &self.target, Action::LinkBucket)?)?;
            session.check(Action::LinkBucket, Resource::Bucket(target))?;
            proto::CreateBucket { owner: target.owner.clone(), link_target: Some(target.id), ..Default::default() }
        };
        create(session, &self.link, link).await?;
        describe_changed(session, &self.link, None).await
    }
}

impl Answer for ListBuckets {
    async fn answer(self, session: &Session<'_>) -> Result<Vec<BucketInfo>> {
        let view = session.store.view().await?;
        let catalog = view.catalog();
        let volumes = match &self.volume {
            Some(name) => vec![catalog.volume(name)?],
            None => catalog.volumes().collect(),
        };
        let all = volumes.into_iter().flat_map(|volume| catalog.buckets(volume.id, ""));
        let visible: Vec<_> =
            all.filter(|bucket| session.may(Action::GetBucketInfo, Resource::Bucket(bucket))).collect();
        let mut buckets = Vec::new();
        for bucket in visible {
            buckets.push(describe(&view, bucket).await?);
        }
        Ok(buckets)
    }
}

impl Answer for GetBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        let view = session.store.view().await?;
        let bucket = entry(session, &view, &self.path, Action::GetBucketInfo)?;
        let survives = match bucket.link_target {
            Some(_) => None,
            None => schemes::survival(session.store, bucket.scheme).await,
        };
        let warning = schemes::warning(session, bucket.scheme).await;
        Ok(BucketInfo { survives, warning, ..describe(&view, bucket).await? })
    }
}

impl Answer for UpdateBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        let Settings { owner, space_quota, object_quota, trash_minutes, .. } = &self.settings;
        let choice = schemes::choice(&self.settings)?;
        let changes_limits = owner.is_some() || space_quota.or(*object_quota).is_some();
        let bucket = session.store.view().await?.catalog().bucket(&self.path.volume, &self.path.bucket)?.clone();
        if changes_limits || choice.is_some() || trash_minutes.is_none() {
            session.check(Action::UpdateBucket, Resource::Bucket(&bucket))?;
        }
        let quota = bucket_quota(&self.settings, bucket.quota)?;
        if (quota.is_some() || choice.is_some()) && bucket.link_target.is_some() {
            return Err(Refusal::invalid("a link has no quota or scheme: set it on the bucket that the link shows"));
        }
        schemes::check_placement(session.store, choice.flatten()).await?;
        if let Some(minutes) = *trash_minutes {
            set_trash(session, &bucket, minutes).await?;
        }
        if changes_limits {
            let update = proto::UpdateBucket { bucket: bucket.id, owner: owner.clone(), quota, ..Default::default() };
            session.store.change(update).await?;
        }
        if let Some(scheme) = choice {
            session.store.change(proto::SetScheme { bucket: bucket.id, scheme }).await?;
        }
        describe_changed(session, &self.path, choice).await
    }
}

impl Answer for DeleteBucket {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        let bucket = entry(session, &session.store.view().await?, &self.path, Action::DeleteBucket)?.id;
        session.store.change(proto::DeleteBucket { bucket }).await?;
        Ok(Done {})
    }
}

async fn create(session: &Session<'_>, path: &BucketPath, bucket: proto::CreateBucket) -> Result<()> {
    session.caller.check_create_bucket(session.store.view().await?.catalog().volume(&path.volume)?, &path.bucket)?;
    schemes::check_placement(session.store, bucket.scheme).await?;
    let command = proto::CreateBucket { volume: path.volume.clone(), name: path.bucket.clone(), ..bucket };
    session.store.change(command).await?;
    Ok(())
}

async fn set_trash(session: &Session<'_>, bucket: &Bucket, minutes: u32) -> Result<()> {
    session.check(Action::SetBucketTrash, Resource::Bucket(bucket))?;
    if minutes > 0 {
        // The server is to delete on the caller's behalf.
        session.check(Action::DeleteObject, Resource::Tree { bucket, prefix: TRASH_PREFIX })?;
    }
    let (setting, to) = (proto::Setting::Trash.into(), Some(with_trash(minutes)));
    session.store.change(proto::ConfigureBucket { bucket: bucket.id, setting, to, if_policy: None }).await?;
    Ok(())
}

fn with_trash(trash_minutes: u32) -> proto::Settings {
    proto::Settings { trash_minutes, ..Default::default() }
}

/// The bucket or link at a path, if the caller may do this to it.
fn entry<'v>(session: &Session<'_>, view: &'v View, path: &BucketPath, action: Action) -> Result<&'v Bucket> {
    let bucket = view.catalog().bucket(&path.volume, &path.bucket)?;
    session.check(action, Resource::Bucket(bucket))?;
    Ok(bucket)
}

fn bucket_quota(settings: &Settings, current: Option<proto::Quota>) -> Result<Option<proto::Quota>> {
    match settings.bucket_quota {
        Some(_) => Err(Refusal::invalid("only a volume has a bucket quota")),
        None => Ok(quota::after(settings, current)),
    }
}

async fn describe_changed(session: &Session<'_>, path: &BucketPath, choice: schemes::Choice) -> Result<BucketInfo> {
    let survives = match choice {
        Some(scheme) => schemes::settled_survival(session.server, scheme).await,
        None => None,
    };
    let view = session.store.view().await?;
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
