//! The gate between releases. Until an upgrade is finalized, the nodes store nothing that the last release cannot read.

use std::sync::Arc;

use o3_proto::PROTOCOL;
use o3_proto::*;

use crate::node::Node;

/// A node that goes back to the last release just then stops, and stays out until it is upgraded.
pub async fn finalize(node: &Node) -> Result<()> {
    if !node.namespace.read().await?.catalog().is_finalized() {
        node.namespace.call_leader(GetStatus {}).await?.nodes.iter().try_for_each(check_upgraded)?;
    }
    node.namespace.change(FinalizeUpgrade {}).await?;
    node.disks.raise_format().await
}

/// A node that is down may be on its way back to the last release.
fn check_upgraded(status: &NodeStatus) -> Result<()> {
    let node = status.node.clone().unwrap_or_default();
    let advice = match &node.profile {
        _ if node.state() == NodeState::Leaving && !status.up && !status.voter => return Ok(()),
        Some(profile) if profile.protocol < PROTOCOL => format!("runs release {}: upgrade", profile.version),
        _ if !status.up => "is down: start".into(),
        _ => return Ok(()),
    };
    let named = format!("node {} at {}", node.id, node.address());
    Err(ErrorKind::InvalidArgument.because(format!("{named} {advice} or decommission it first")))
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
