//! The calls on buckets and links.

use o3_proto::{self as proto, Bucket};
use o3_store::{Catalog, View};

use super::api::{
    BucketInfo, BucketPath, CreateBucket, DeleteBucket, Done, GetBucket, LinkBucket, ListBuckets, Settings,
    UpdateBucket,
};
use super::volumes::own_volume;
use super::{Answer, Refusal, Result, Session, quota, timestamp};

impl Answer for CreateBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        let quota = bucket_quota(&self.settings, None)?;
        let owner = self.settings.owner.unwrap_or_else(|| session.caller.name.clone());
        if owner != session.caller.name {
            session.require_root("create a bucket for another user")?;
        }
        let scheme = self.settings.copies.map(proto::Scheme::copies);
        create(session, self.path, proto::CreateBucket { owner, quota, scheme, ..Default::default() }).await
    }
}

impl Answer for LinkBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        let link = {
            let view = session.store.view().await?;
            let target = view.catalog().follow(own_bucket(session, &view, &self.target)?)?;
            session.require_owner(&target.owner, "the bucket that this link shows")?;
            proto::CreateBucket { owner: target.owner.clone(), link_target: Some(target.id), ..Default::default() }
        };
        create(session, self.link, link).await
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
        let visible: Vec<_> = all.filter(|bucket| session.acts_for(&bucket.owner)).collect();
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
        describe(&view, own_bucket(session, &view, &self.path)?).await
    }
}

impl Answer for UpdateBucket {
    async fn answer(self, session: &Session<'_>) -> Result<BucketInfo> {
        session.require_root("change a bucket's owner, quota or copies")?;
        let bucket = own_bucket(session, &session.store.view().await?, &self.path)?.clone();
        let quota = bucket_quota(&self.settings, bucket.quota)?;
        if quota.is_some() && bucket.link_target.is_some() {
            return Err(Refusal::invalid("a link has no quota: set it on the bucket that the link shows"));
        }
        let scheme = self.settings.copies.map(proto::Scheme::copies);
        let update = proto::UpdateBucket { bucket: bucket.id, owner: self.settings.owner, quota, scheme };
        session.store.change(update).await?;
        GetBucket { path: self.path }.answer(session).await
    }
}

impl Answer for DeleteBucket {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        let bucket = own_bucket(session, &session.store.view().await?, &self.path)?.id;
        session.store.change(proto::DeleteBucket { bucket }).await?;
        Ok(Done {})
    }
}

/// A user creates buckets in the volume that S3 shows them, and in the volumes that they own.
async fn create(session: &Session<'_>, path: BucketPath, bucket: proto::CreateBucket) -> Result<BucketInfo> {
    if path.volume != session.caller.volume {
        own_volume(session, &session.store.view().await?, &path.volume)?;
    }
    let command = proto::CreateBucket { volume: path.volume.clone(), name: path.bucket.clone(), ..bucket };
    session.store.change(command).await?;
    GetBucket { path }.answer(session).await
}

fn own_bucket<'v>(session: &Session<'_>, view: &'v View, path: &BucketPath) -> Result<&'v Bucket> {
    let bucket = view.catalog().bucket(&path.volume, &path.bucket)?;
    session.require_owner(&bucket.owner, &format!("the bucket /{}/{}", path.volume, path.bucket))?;
    Ok(bucket)
}

fn bucket_quota(settings: &Settings, current: Option<proto::Quota>) -> Result<Option<proto::Quota>> {
    match settings.bucket_quota {
        Some(_) => Err(Refusal::invalid("only a volume has a bucket quota")),
        None => Ok(settings.quota_after(current)),
    }
}

async fn describe(view: &View, bucket: &Bucket) -> Result<BucketInfo> {
    let catalog = view.catalog();
    Ok(BucketInfo {
        volume: catalog.volume_by_id(bucket.volume)?.name.clone(),
        name: bucket.name.clone(),
        owner: bucket.owner.clone(),
        created: timestamp(bucket.created_ms),
        usage: quota::usage(view, bucket.id, bucket.quota).await?,
        copies: bucket.scheme.map(|scheme| scheme.slots),
        is_link: bucket.link_target.is_some(),
        link_target: bucket.link_target.and_then(|target| path_of(catalog, target)),
    })
}

fn path_of(catalog: &Catalog, id: u64) -> Option<String> {
    let bucket = catalog.bucket_by_id(id).ok()?;
    Some(format!("/{}/{}", catalog.volume_by_id(bucket.volume).ok()?.name, bucket.name))
}
