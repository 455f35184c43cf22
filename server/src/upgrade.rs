//! The gate between releases. Until an upgrade is finalized, the nodes store nothing that the last release cannot read.

use o3_proto::*;

use crate::node::Node;

pub async fn finalize(node: &Node) -> Result<()> {
    node.namespace.finalize_upgrade().await?;
    node.disks.raise_format().await
}

/// A standalone server has no other node to wait for.
pub async fn finalize_if_alone(node: &Node) -> Result<()> {
    if node.config.cluster.is_none() && !node.catalog().await?.is_finalized() {
        node.namespace.change(FinalizeUpgrade {}).await?;
    }
    Ok(())
}
