//! The metrics of the cluster as a whole, which are the same from every node.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use o3_proto::{Bucket, DiskCondition, DiskStatus, GetUsage, NodeStatus, Quota, Result, Space, Status, Usage};
use o3_store::{Store, View};
use tokio::time::timeout;

use super::exposition::Value::Gauge;
use super::exposition::{Labels, Page, Value};
use crate::context::Capacity;

/// For each question to the cluster, so that a scrape ends within Prometheus's ten seconds.
pub const PATIENCE: Duration = Duration::from_secs(3);
/// Users can make buckets, and each would be more series.
const MAX_BUCKETS: usize = 1000;
const QUESTIONS_AT_ONCE: usize = 16;

pub async fn status(store: &Store) -> Option<Status> {
    timeout(PATIENCE, store.status()).await.ok()?.ok()
}

/// `view` is absent if there is no quorum.
pub async fn add(page: &mut Page, store: &Store, view: Option<View>) {
    let status = if view.is_some() { status(store).await } else { None };
    page.single("o3_cluster_reachable", "Whether this node reaches a leader with a quorum.", status.is_some().into());
    let is_healthy = status.as_ref().is_some_and(|status| status.problems.is_empty());
    page.single("o3_cluster_healthy", "Whether `o3 admin status` finds no problem.", is_healthy.into());
    let Some((status, view)) = status.zip(view) else { return };
    add_totals(page, &status);
    add_nodes(page, &status);
    add_disks(page, &status);
    let is_finalized = view.catalog().is_finalized();
    page.single("o3_cluster_finalized", "Whether its upgrade to this release is finalized.", is_finalized.into());
    page.single("o3_buckets", "Buckets and links.", Gauge(view.catalog().all_buckets().count() as u64));
    if let Ok(Ok(buckets)) = timeout(PATIENCE, usage(&view)).await {
        add_buckets(page, &buckets);
    }
}

fn add_totals(page: &mut Page, status: &Status) {
    let capacity = Capacity::of(status);
    for (name, help, value) in [
        ("o3_cluster_leader", "The id of the leading node.", status.leader),
        ("o3_cluster_size_bytes", "The size of the disks that hold data.", capacity.total_bytes),
        ("o3_cluster_free_bytes", "Their free space, above the reserve.", capacity.free_bytes),
        ("o3_cluster_stored_bytes", "Live bytes on them, with all copies and parity.", capacity.stored_bytes),
        ("o3_weak_containers", "Containers that are short of copies or shards.", status.under_replicated_containers),
        ("o3_weak_bytes", "The live bytes of those containers.", status.under_replicated_bytes),
        ("o3_unreadable_containers", "Containers that cannot be read at present.", status.unreadable_containers),
        ("o3_away_containers", "Those of them that are whole on disks that may return.", status.away_containers),
        ("o3_lost_containers", "Those of them that are lost with disks that were given up.", status.lost_containers),
    ] {
        page.single(name, help, Gauge(value));
    }
}

fn node_labels(status: &NodeStatus) -> Labels {
    let node = status.node.clone().unwrap_or_default();
    vec![("node", node.id.to_string()), ("address", node.address().into())]
}

fn add_nodes(page: &mut Page, status: &Status) {
    let each = |value: fn(&NodeStatus) -> Value| status.nodes.iter().map(move |node| (node_labels(node), value(node)));
    page.family("o3_node_up", "Whether the leader hears from the node.", each(|node| node.up.into()));
    page.family("o3_node_voter", "Whether it votes on the namespace.", each(|node| node.voter.into()));
}

fn add_disks(page: &mut Page, status: &Status) {
    let mut disks: Vec<(Labels, &DiskStatus)> = Vec::new();
    for node in &status.nodes {
        let id = node.node.as_ref().map_or(0, |node| node.id);
        disks.extend(node.disks.iter().map(|disk| {
            (vec![("node", id.to_string()), ("disk", disk.id.to_string()), ("path", disk.path.clone())], disk)
        }));
    }
    let each = |value| gauges(&disks, value);
    page.family("o3_disk_up", "Whether the disk is in use.", each(|it| Some(is_up(it).into())));
    page.family("o3_disk_size_bytes", "The size of its filesystem.", each(|it| Some(space_of(it)?.total_bytes)));
    page.family("o3_disk_free_bytes", "Its free space, above the reserve.", each(|it| Some(space_of(it)?.free_bytes)));
    page.family("o3_disk_stored_bytes", "The live bytes that it should hold.", each(|it| Some(it.stored_bytes)));
    let conditions = disks.iter().map(|(labels, disk)| {
        let condition = disk.condition().as_str_name().trim_start_matches("DISK_CONDITION_").to_lowercase();
        ([labels.clone(), vec![("condition", condition)]].concat(), Gauge(1))
    });
    page.family("o3_disk_condition", "Whether it is up, down with its node, missing or failed.", conditions);
}

fn is_up(disk: &DiskStatus) -> bool {
    disk.condition() == DiskCondition::Up
}

fn space_of(disk: &DiskStatus) -> Option<Space> {
    disk.space.filter(|_| is_up(disk))
}

/// A series for each thing that has the value.
fn gauges<T>(things: &[(Labels, T)], value: fn(&T) -> Option<u64>) -> impl Iterator<Item = (Labels, Value)> {
    things.iter().filter_map(move |(labels, thing)| Some((labels.clone(), Gauge(value(thing)?))))
}

async fn usage(view: &View) -> Result<Vec<(Labels, (Usage, Quota))>> {
    let mut buckets: Vec<_> = view.catalog().all_buckets().filter(|bucket| bucket.link_target.is_none()).collect();
    buckets.sort_unstable_by_key(|bucket| bucket.id);
    let questions: Vec<_> = buckets.into_iter().take(MAX_BUCKETS).map(|bucket| usage_of(view, bucket)).collect();
    stream::iter(questions).buffered(QUESTIONS_AT_ONCE).try_collect().await
}

async fn usage_of(view: &View, bucket: &Bucket) -> Result<(Labels, (Usage, Quota))> {
    let volume = view.catalog().volume_by_id(bucket.volume)?;
    let labels = vec![("volume", volume.name.clone()), ("bucket", bucket.name.clone())];
    Ok((labels, (view.ask(GetUsage { id: bucket.id }).await?, bucket.quota.unwrap_or_default())))
}

fn add_buckets(page: &mut Page, buckets: &[(Labels, (Usage, Quota))]) {
    let each = |value| gauges(buckets, value);
    let used_bytes = each(|(used, _)| Some(used.bytes));
    page.family("o3_bucket_used_bytes", "What counts against its quota of space.", used_bytes);
    page.family("o3_bucket_objects", "Its objects, with their versions.", each(|(used, _)| Some(used.objects)));
    page.family("o3_bucket_quota_bytes", "Its quota of space, if it has one.", each(|(_, quota)| quota.bytes));
}
