//! Keeps the address book current, and on disk.

use std::sync::Arc;

use futures::future::select_ok;
use o3_proto::{Hello, Result};

use super::job::{Next, Step};
use crate::blocking::blocking;
use crate::node::Node;

/// Finds the cluster again even if every address in the book has changed.
pub async fn greet_seeds(node: Arc<Node>) -> Result<Step> {
    let seeds = node.config.cluster.iter().flat_map(|cluster| &cluster.join);
    let others = seeds.filter(|&seed| *seed != node.peers.identity().contact.address);
    let greetings: Vec<_> = others.map(|seed| Box::pin(node.peers.call_address(seed, Hello {}))).collect();
    if !greetings.is_empty() && !node.namespace.heartbeat_reply().has_session {
        select_ok(greetings).await?.0.contacts.iter().for_each(|contact| node.peers.learn(contact));
    }
    Ok(Next::Never.into())
}

pub async fn follow_catalog(node: Arc<Node>) -> Result<Step> {
    // Until a leader has answered, there is no catalog to read.
    if node.namespace.heartbeat_reply().catalog_version > 0 {
        // Taken first, so that a node that joins meanwhile is not taken for one that has left.
        let (known, catalog) = (node.peers.contacts(), node.catalog().await?);
        catalog.nodes().filter_map(|it| it.contact()).for_each(|contact| node.peers.learn(&contact));
        known.iter().filter(|it| catalog.node(it.node).is_err()).for_each(|gone| node.peers.forget(gone.node));
    }
    Ok(Next::CatalogChange.into())
}

pub async fn save(node: Arc<Node>) -> Result<Step> {
    let mut changes = node.peers.watch_contacts();
    blocking(move || node.disks.node_files.write_contacts(node.peers.contacts())).await?;
    Ok(Next::When(Box::pin(async move { drop(changes.changed().await) })).into())
}
