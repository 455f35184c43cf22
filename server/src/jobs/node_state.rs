//! The small jobs that keep a node's own state in step with the cluster's.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::Result;

use super::job::{Next, Step};
use crate::node::Node;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);

pub async fn settle_leases(node: Arc<Node>) -> Result<Step> {
    node.store.settle_leases().await.map(|()| Next::Heartbeat.into())
}

/// By the clock, since a quorum may need the disks that are missing. Disks go missing only at a start.
pub async fn take_back_missing_disks(node: Arc<Node>) -> Result<Step> {
    let missing = node.disks.take_back_missing(&node.namespace).await?;
    Ok(if missing == 0 { Next::Never } else { Next::After(PROBE_INTERVAL) }.into())
}

pub async fn follow_list_of_disks(node: Arc<Node>) -> Result<Step> {
    node.disks.list_new(&node.namespace).await?;
    node.disks.release_forgotten(&node.namespace).await?;
    Ok(Next::Heartbeat.into())
}

/// Has the data folders state the new format once the upgrade is finalized, so that earlier releases refuse them.
pub async fn raise_format(node: Arc<Node>) -> Result<Step> {
    match node.catalog().await?.is_finalized() {
        true => node.disks.raise_format().await.map(|()| Next::Never.into()),
        false => Ok(Next::CatalogChange.into()),
    }
}

/// Gets this node the master key, once the cluster has one.
pub async fn find_master_key(node: Arc<Node>) -> Result<Step> {
    Ok(node.master_key.find().await?.map_or(Next::CatalogChange, |_| Next::Never).into())
}
