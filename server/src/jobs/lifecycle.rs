//! Applies lifecycle rules: a pass over each bucket when its settings change, and after each midnight UTC.

use std::collections::HashMap;
use std::sync::Arc;

use o3_om::ReadView;
use o3_proto::*;
use o3_store::lifecycle::{Judge, abort_time_of, expires_versions, prefixes};

use super::job::{Job, Next, Step};
use crate::node::Node;

/// Bounds a command's work too: each version in it may name a hundred newer ones.
const PAGE_ENTRIES: u32 = 250;

#[derive(Default)]
pub struct Expirer {
    /// By bucket.
    passes: HashMap<u64, Pass>,
}

#[derive(Default)]
struct Pass {
    /// The bucket's settings revision and the day, when it began.
    occasion: (u64, u64),
    /// The prefixes that are left.
    of_versions: Vec<String>,
    of_uploads: Vec<String>,
    /// The key and the id of the last entry that was seen under the last of them.
    after: (String, Option<u64>),
    judge: Judge,
}

impl Job for Expirer {
    /// A page of each bucket, so that a large one holds up no other.
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let (catalog, mut earlier) = (node.catalog().await?, std::mem::take(&mut self.passes));
        for bucket in catalog.all_buckets() {
            let Some(lifecycle) = &bucket.settings().lifecycle else { continue };
            let occasion = (bucket.settings().revision, now_ms() / DAY_MS);
            // One that is under way goes on by the new rules, or else frequent changes would keep it from its end.
            let pass = earlier.remove(&bucket.id).filter(|pass| !pass.is_done() || pass.occasion == occasion);
            self.passes.insert(bucket.id, pass.unwrap_or_else(|| Pass::new(lifecycle, occasion)));
        }
        let mut outcome = Ok(Step::from(Next::CatalogChangeOrEvery(DAY_MS)));
        for (&bucket, pass) in self.passes.iter_mut().filter(|(_, pass)| !pass.is_done()) {
            let stepped = node.store.pace().politely(pass.step(node, bucket)).await;
            outcome = outcome.and_then(|so_far| Ok(Step { done: so_far.done + stepped?, ..Next::Now.into() }));
        }
        outcome
    }
}

impl Pass {
    fn new(lifecycle: &Lifecycle, occasion: (u64, u64)) -> Self {
        let of_versions = prefixes(lifecycle, expires_versions);
        let of_uploads = prefixes(lifecycle, |rule| rule.abort_uploads_after_days.is_some());
        Self { occasion, of_versions, of_uploads, ..Self::default() }
    }

    fn is_done(&self) -> bool {
        self.of_versions.is_empty() && self.of_uploads.is_empty()
    }

    /// Returns how many versions and uploads were due.
    async fn step(&mut self, node: &Arc<Node>, bucket: u64) -> Result<u64> {
        let view = node.namespace.read().await?;
        let settings = view.catalog().bucket_by_id(bucket).ok().map(Bucket::settings);
        let Some(Settings { lifecycle: Some(lifecycle), revision, .. }) = settings else { return Ok(0) };
        let nothing = Expire { bucket, settings_revision: *revision, ..Expire::default() };
        let mut commands = Vec::new();
        if self.of_uploads.is_empty() {
            let expiries = self.due_versions(&view, bucket, lifecycle).await?;
            commands.extend((!expiries.is_empty()).then_some(Expire { expiries, ..nothing }));
        } else {
            // Each may have 10,000 parts, which is work enough for one command.
            let uploads = self.due_uploads(&view, bucket, lifecycle).await?.into_iter();
            commands.extend(uploads.map(|upload| Expire { uploads: vec![upload], ..nothing.clone() }));
        }
        drop(view);
        let due: usize = commands.iter().map(|command| command.expiries.len() + command.uploads.len()).sum();
        for command in commands {
            // What this page had is then left for another pass, straight after this one.
            node.namespace.change(command).await.inspect_err(|_| self.occasion = (0, 0))?;
        }
        Ok(due as u64)
    }

    async fn due_versions(&mut self, view: &ReadView, bucket: u64, lifecycle: &Lifecycle) -> Result<Vec<Expiry>> {
        let (prefix, (after_key, after_id)) = (last(&self.of_versions), self.after.clone());
        let query = ListVersions { bucket, prefix, after_key, after_id, limit: PAGE_ENTRIES, ..Default::default() };
        let listing = view.ask(query).await?;
        let end = listing.entries.last().filter(|_| listing.truncated);
        self.after = end.and_then(|it| Some((it.key.clone(), Some(it.object.as_ref()?.id)))).unwrap_or_default();
        self.of_versions.pop_if(|_| !listing.truncated);
        Ok(self.judge.page(lifecycle, listing, now_ms()))
    }

    async fn due_uploads(&mut self, view: &ReadView, bucket: u64, lifecycle: &Lifecycle) -> Result<Vec<UploadRef>> {
        let (prefix, (after_key, after_id)) = (last(&self.of_uploads), self.after.clone());
        let query = ListUploads { bucket, prefix, after_key, after_id, limit: PAGE_ENTRIES, ..Default::default() };
        let UploadListing { entries, truncated } = view.ask(query).await?;
        let uploads: Vec<Upload> = entries.into_iter().filter_map(|entry| entry.upload).collect();
        self.after = uploads.last().filter(|_| truncated).map(|it| (it.key.clone(), Some(it.id))).unwrap_or_default();
        self.of_uploads.pop_if(|_| !truncated);
        let is_due = |upload: &Upload| abort_time_of(lifecycle, upload).is_some_and(|(time_ms, _)| time_ms <= now_ms());
        Ok(uploads.into_iter().filter(is_due).map(|Upload { key, id, .. }| UploadRef { bucket, key, id }).collect())
    }
}

fn last(prefixes: &[String]) -> String {
    prefixes.last().cloned().unwrap_or_default()
}
