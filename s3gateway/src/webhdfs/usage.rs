//! How much a path holds, and how much more it may.

use o3_proto::{GetUsage, Quota, Scheme, Usage};
use o3_store::View;

use super::call::Call;
use super::error::Result;
use super::json::Json;
use super::path::Level;
use super::status::copies;
use super::{tree, volumes};
use crate::context::Capacity;
use crate::http::Reply;

#[derive(Default)]
struct Totals {
    bytes: u64,
    files: u64,
    directories: u64,
}

/// Walks the tree, with a new view for each page.
async fn count(call: &Call<'_>, view: View) -> Result<Totals> {
    let mut page = tree::page(call, &view, "").await?;
    drop(view);
    let is_file = page.entries.first().is_some_and(|(key, _)| key.is_empty());
    let (mut totals, mut previous) = (Totals { directories: (!is_file).into(), ..Totals::default() }, String::new());
    loop {
        for (key, object) in page.entries {
            // In key order, each slash past what a key shares with the one before ends a new directory.
            let shared = key.bytes().zip(previous.bytes()).take_while(|(one, other)| one == other).count();
            totals.directories += key.bytes().skip(shared).filter(|&byte| byte == b'/').count() as u64;
            if !key.ends_with('/') {
                totals.files += 1;
                totals.bytes += object.summary().size;
            }
            previous = key;
        }
        let Some(after) = page.next else { return Ok(totals) };
        // Reading a page waits for nothing, so a long walk would keep other requests from this thread.
        tokio::task::yield_now().await;
        page = tree::page(call, &call.store.view().await?, &after).await?;
    }
}

/// The id and quota of the bucket that the path names, or of the volume if the caller owns it.
fn account(call: &Call, view: &View) -> Result<Option<(u64, Quota)>> {
    let catalog = view.catalog();
    Ok(match call.path.level() {
        Level::Root | Level::Key => None,
        Level::Volume => {
            volumes::find(call, catalog)?;
            let volume = catalog.volume(call.path.volume())?;
            (call.caller.is_root() || call.caller.is(&volume.owner))
                .then(|| (volume.id, volume.quota.unwrap_or_default()))
        }
        Level::Bucket => {
            let bucket = call.bucket(view)?;
            call.check_list(bucket)?;
            Some((bucket.id, bucket.quota.unwrap_or_default()))
        }
    })
}

pub async fn content_summary(call: &Call<'_>, view: View) -> Result<Reply> {
    let (_, quota) = account(call, &view)?.unwrap_or_default();
    let Totals { bytes, files, directories } = count(call, view).await?;
    let mut json = Json::new();
    json.object("ContentSummary").number("length", bytes).number("fileCount", files);
    Ok(call.reply(json.number("directoryCount", directories).quota(quota, bytes).end_object()))
}

pub async fn quota_usage(call: &Call<'_>, view: View) -> Result<Reply> {
    let (quota, used) = match account(call, &view)? {
        Some((id, quota)) => (quota, view.ask(GetUsage { id }).await?),
        None => {
            let totals = count(call, view).await?;
            (Quota::default(), Usage { bytes: totals.bytes, objects: totals.files + totals.directories })
        }
    };
    let mut json = Json::new();
    json.object("QuotaUsage").number("fileAndDirectoryCount", used.objects).quota(quota, used.bytes).end_object();
    Ok(call.reply(&mut json))
}

/// The disks' space over what a byte takes of it, or the quota of the bucket or volume that leaves the least room.
pub async fn space(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = call.usable_bucket(&view)?;
    let scheme = match bucket.and_then(|bucket| bucket.scheme) {
        Some(code) if code.is_erasure_coded() => code,
        scheme => Scheme::copies(copies(view.catalog(), scheme) as u32),
    };
    let usable = |bytes: u64| bytes / u64::from(scheme.replicas) * u64::from(scheme.data_shards);
    let mut limits = Vec::new();
    if let Some(bucket) = bucket {
        let volume = view.catalog().volume_by_id(bucket.volume)?;
        for (id, quota) in [(bucket.id, bucket.quota), (volume.id, volume.quota)] {
            if let Some(capacity) = quota.and_then(|quota| quota.bytes) {
                let used = view.ask(GetUsage { id }).await?.bytes;
                limits.push((capacity.saturating_sub(used), capacity, used));
            }
        }
    }
    drop(view);
    let disks = Capacity::of(&call.store.status().await?);
    let of_disks = (usable(disks.free_bytes), usable(disks.total_bytes), usable(disks.stored_bytes));
    let (remaining, capacity, used) = limits.into_iter().fold(of_disks, Ord::min);
    let mut json = Json::new();
    json.object("FsStatus").number("capacity", capacity).number("used", used).number("remaining", remaining);
    Ok(call.reply(json.end_object()))
}

impl Json {
    fn quota(&mut self, quota: Quota, used_bytes: u64) -> &mut Self {
        let limit = |limit: Option<u64>| limit.map_or(-1, |limit| i64::try_from(limit).unwrap_or(i64::MAX));
        self.number("quota", limit(quota.objects)).number("spaceQuota", limit(quota.bytes));
        self.number("spaceConsumed", used_bytes)
    }
}
