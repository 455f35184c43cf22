//! The gate between releases. Until an upgrade is finalized, the nodes store nothing that the last release cannot read.

use std::sync::Arc;

use o3_proto::*;

use crate::node::Node;

pub async fn finalize(node: &Node) -> Result<()> {
    node.namespace.finalize_upgrade().await?;
    node.disks.raise_format().await
}

/// A standalone server has no other node to wait for.
pub async fn finalize_if_alone(node: &Node) -> Result<()> {
    if node.config.cluster.is_none() && !node.namespace.read().await?.catalog().is_finalized() {
        node.namespace.change(FinalizeUpgrade {}).await?;
    }
    Ok(())
}

/// Has the data folders state the new format once the upgrade is finalized, so that earlier releases refuse them.
pub async fn follow(node: Arc<Node>) -> Result<()> {
    let (mut heartbeats, mut version) = (node.namespace.watch_heartbeats(), 0);
    while heartbeats.wait_for(|reply| reply.catalog_version > version).await.is_ok() {
        let catalog = node.namespace.read().await?.catalog().clone();
        if catalog.is_finalized() {
            return node.disks.raise_format().await;
        }
        version = catalog.version();
    }
    Ok(())
}
