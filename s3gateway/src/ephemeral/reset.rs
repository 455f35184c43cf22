//! Empties the store, down to root, its key and the default volume.

use futures::{StreamExt, TryStreamExt, stream};
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::*;
use o3_store::{Catalog, Store};

/// A request that was in flight may add to what has just been emptied.
const MAX_ROUNDS: usize = 16;
const BUCKETS_AT_ONCE: usize = 32;

pub async fn empty(store: &Store) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let catalog = store.view().await?.shared_catalog();
        match remove_all(store, &catalog).await {
            Err(error) if is_from_a_race(&error) => {}
            outcome => return outcome,
        }
    }
    Err(ErrorKind::Unavailable.because("clients keep writing while the store is being emptied: stop them first"))
}

fn is_from_a_race(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), NotEmpty | NoSuchBucket | NoSuchVolume | NoSuchUser | NoSuchKey | NoSuchWebhook)
}

async fn remove_all(store: &Store, catalog: &Catalog) -> Result<()> {
    // These go first, so that they hear nothing of what follows.
    for webhook in catalog.webhooks() {
        store.change(DeleteWebhook { name: webhook.name.clone() }).await?;
    }
    let removals: Vec<_> = catalog.all_buckets().map(|bucket| remove_bucket(store, bucket)).collect();
    stream::iter(removals).buffer_unordered(BUCKETS_AT_ONCE).try_collect::<()>().await?;
    // A user cannot go while it owns a volume, nor a volume while it is a user's.
    for volume in catalog.volumes() {
        let (owner, quota) = (Some(ROOT_USER.into()), Some(Quota::default()));
        store.change(UpdateVolume { name: volume.name.clone(), owner, quota }).await?;
    }
    for user in catalog.users().filter(|user| !user.is_root()) {
        store.change(DeleteUser { name: user.name.clone() }).await?;
    }
    for volume in catalog.volumes().filter(|volume| volume.name != DEFAULT_VOLUME) {
        store.change(DeleteVolume { name: volume.name.clone() }).await?;
    }
    for token in catalog.keys_of(ROOT_USER).filter(|key| key.is_token) {
        store.change(DeleteAccessKey { id: token.id.clone() }).await?;
    }
    Ok(())
}

async fn remove_bucket(store: &Store, record: &Bucket) -> Result<()> {
    let bucket = record.id;
    for schedule in &record.schedules {
        store.change(SetSchedule { bucket, schedule: Some(Schedule { keep: 0, ..schedule.clone() }) }).await?;
    }
    if record.snapshot_count > 0 {
        let listed = store.view().await?.ask(ListSnapshots { bucket, with_space: false }).await?;
        for snapshot in listed.snapshots.into_iter().filter_map(|status| status.snapshot) {
            store.change(DeleteSnapshot { bucket, name: snapshot.name }).await?;
        }
    }
    if record.link_target.is_none() {
        remove_versions(store, bucket).await?;
    }
    store.change(DeleteBucket { bucket }).await.map(drop)
}

async fn remove_versions(store: &Store, bucket: u64) -> Result<()> {
    let mut query = ListVersions { bucket, limit: MAX_PAGE_KEYS, ..ListVersions::default() };
    loop {
        let page = store.view().await?.ask(query.clone()).await?;
        let Some(last) = page.entries.last() else { return Ok(()) };
        // All that is left of that key is still to be listed.
        (query.after_key, query.after_id) = (last.key.clone(), Some(u64::MAX));
        let deletion = |entry: VersionEntry| Deletion {
            version: entry.object.as_ref().map(Object::version),
            key: entry.key,
            bypass_governance: true,
            ..Deletion::default()
        };
        store.change(DeleteObjects { bucket, deletions: page.entries.into_iter().map(deletion).collect() }).await?;
        if !page.truncated {
            return Ok(());
        }
    }
}
