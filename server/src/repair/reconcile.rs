//! Compares a disk's files with what om says that it holds.

use std::collections::BTreeSet;

use o3_proto::*;

use crate::blocking::blocking;
use crate::disks::Disk;
use crate::node::Node;

/// Frees a container's dead blocks, or removes it if the disk should hold none of it.
pub async fn sweep(node: &Node, disk: &Disk, container: u64) -> Result<Holding> {
    let (holding, datanode) = (node.holding(disk, container).await?, disk.datanode.clone());
    blocking(move || datanode.sweep(container, &holding).map(|()| holding)).await
}

/// Finds the files that om has no replica task for: those that should not be here, and those that are missing.
pub async fn reconcile(node: &Node, disk: &Disk, is_being_rebuilt: impl Fn(u64) -> bool) -> Result<()> {
    let datanode = disk.datanode.clone();
    let files = BTreeSet::from_iter(blocking(move || datanode.containers()).await?);
    let held = node.holdings_of(disk.id).await?;
    for &container in files.difference(&held).filter(|&&file| !is_being_rebuilt(file)) {
        match node.ask(GetContainer { container, offset: None }).await {
            Ok(record) => offer_if_unknown(node, disk, record).await?,
            Err(error) if error.is(ErrorKind::Raced) => drop(sweep(node, disk, container).await?),
            Err(error) => return Err(error),
        }
    }
    for &container in held.difference(&files) {
        if !node.holding(disk, container).await?.live.is_empty() && !disk.datanode.has(container) {
            node.namespace.change(ReportDamage { container, disk: disk.id }).await?;
        }
    }
    Ok(())
}

/// A restored namespace may not know where a container has moved. It is kept until repair has counted it.
async fn offer_if_unknown(node: &Node, disk: &Disk, record: Container) -> Result<()> {
    let (container, datanode) = (record.id, disk.datanode.clone());
    if !record.is_closed() || record.replica_on(disk.id).is_some() {
        return Ok(());
    }
    let tasks = node.ask(ListReplicaTasks { disk: disk.id, after_container: container - 1 }).await?.replica_tasks;
    if tasks.first().is_some_and(|task| task.container == container) {
        return Ok(());
    }
    let shards = vec![blocking(move || datanode.shard_in(container)).await?.unwrap_or(0)];
    let offer = ChangeReplicas { container, revision: record.revision, add: vec![disk.id], drop: Vec::new(), shards };
    node.namespace.change(offer).await.map(drop)
}
