//! Keeps the address book current, and on disk.

use std::sync::Arc;

use futures::future::select_ok;
use o3_proto::{Hello, Result};

use crate::node::{Node, blocking};

/// Finds the cluster again even if every address in the book has changed.
pub async fn greet_seeds(node: Arc<Node>) -> Result<()> {
    let seeds = node.config.cluster.iter().flat_map(|cluster| &cluster.join);
    let others = seeds.filter(|&seed| *seed != node.peers.identity().contact.address);
    let greetings: Vec<_> = others.map(|seed| Box::pin(node.peers.call_address(seed, Hello {}))).collect();
    if !greetings.is_empty() && !node.namespace.heartbeat_reply().has_session {
        select_ok(greetings).await?.0.contacts.iter().for_each(|contact| node.peers.learn(contact));
    }
    Ok(())
}

pub async fn follow_catalog(node: Arc<Node>) -> Result<()> {
    let (mut heartbeats, mut version) = (node.namespace.watch_heartbeats(), 0);
    while heartbeats.wait_for(|reply| reply.catalog_version > version).await.is_ok() {
        // Taken first, so that a node that joins meanwhile is not taken for one that has left.
        let known = node.peers.contacts();
        let reading = node.namespace.read().await?;
        let catalog = reading.catalog();
        catalog.nodes().filter_map(|it| it.contact()).for_each(|contact| node.peers.learn(&contact));
        known
            .iter()
            .filter(|contact| catalog.node(contact.node).is_err())
            .for_each(|gone| node.peers.forget(gone.node));
        version = catalog.version();
    }
    Ok(())
}

pub async fn save(node: Arc<Node>) -> Result<()> {
    let mut changes = node.peers.watch_contacts();
    loop {
        let node = node.clone();
        blocking(move || node.disks.home.write_contacts(node.peers.contacts())).await?;
        if changes.changed().await.is_err() {
            return Ok(());
        }
    }
}
