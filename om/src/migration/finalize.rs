//! The end of an upgrade. Until then every command applies as it did in the last release, so a cluster can go back.

use o3_proto::*;

use crate::db::Txn;

/// It rewrites only rows of the catalog, which are all in memory, so it is one step.
pub fn finalize(txn: &mut Txn) -> Result<()> {
    if txn.is_finalized() {
        return Ok(());
    }
    let catalog = txn.catalog().clone();
    for user in catalog.users() {
        let id = txn.new_id();
        txn.save_user(User { id, predates_ids: true, ..user.clone() });
    }
    catalog.nodes().for_each(|node| txn.save_node(node.clone()));
    txn.mark_finalized();
    Ok(())
}

/// This comes before the command is proposed, since a node of the last release stops at its log entry.
pub fn check_nodes_are_upgraded(status: Status) -> Result<()> {
    for NodeStatus { node, up, voter, .. } in status.nodes {
        let node = node.unwrap_or_default();
        let advice = match &node.profile {
            _ if node.state() == NodeState::Leaving && !up && !voter => continue,
            Some(profile) if profile.protocol < PROTOCOL => format!("runs release {}: upgrade", profile.version),
            // It may be on its way back to the last release.
            _ if !up => "is down: start".into(),
            _ => continue,
        };
        let named = format!("node {} at {}", node.id, node.address());
        return Err(ErrorKind::InvalidArgument.because(format!("{named} {advice} or decommission it first")));
    }
    Ok(())
}
