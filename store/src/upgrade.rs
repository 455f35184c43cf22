//! The gate between releases. Until an upgrade is finalized, the nodes store nothing that the last release cannot read.

use std::sync::Arc;

use o3_proto::net::PROTOCOL;
use o3_proto::*;

use crate::node::Node;

/// A node that is not upgraded by then stops, and stays out until it is.
pub async fn finalize(node: &Node) -> Result<()> {
    let is_gone = |status: &NodeStatus, state| state == NodeState::Leaving && !status.up && !status.voter;
    for status in node.namespace.call_leader(GetStatus {}).await?.nodes {
        if let Some(other) = status.node.as_ref().filter(|other| !is_gone(&status, other.state()))
            && let Some(Profile { version, .. }) = other.profile.as_ref().filter(|it| it.protocol < PROTOCOL)
        {
            let advice = format!("node {} runs release {version}: upgrade or decommission it first", other.id);
            return Err(ErrorKind::InvalidArgument.because(advice));
        }
    }
    node.namespace.change(FinalizeUpgrade {}).await?;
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
    let (mut pulses, mut version) = (node.namespace.watch_pulse(), 0);
    while pulses.wait_for(|pulse| pulse.catalog_version > version).await.is_ok() {
        let catalog = node.namespace.read().await?.catalog().clone();
        if catalog.is_finalized() {
            return node.disks.raise_format().await;
        }
        version = catalog.version();
    }
    Ok(())
}
