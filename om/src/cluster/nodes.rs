//! Nodes join, enter maintenance, are decommissioned and are forgotten.

use o3_proto::*;

use super::{disks, sessions};
use crate::db::Txn;

pub fn add(txn: &mut Txn, command: AddNode) -> Result<Id> {
    sessions::check_release(txn, command.profile.as_ref())?;
    if let Some(node) = txn.catalog().nodes().find(|node| node.token == command.token) {
        return Ok(Id { id: node.id });
    }
    let id = disks::new_id(txn, command.former_id);
    let disks = vec![Disk { id, ..Disk::default() }];
    let node = Node { id, token: command.token, profile: command.profile, disks, ..Node::default() };
    // An empty node at a member's address is that member, wiped. If the old one does come back, its copies still count.
    let same_address = |other: &&Node| !node.address().is_empty() && other.address() == node.address();
    let replaced: Vec<_> = txn.catalog().nodes().filter(same_address).cloned().collect();
    for old in replaced {
        sessions::end_any(txn, old.id)?;
        txn.save_node(Node { state: NodeState::Leaving.into(), ..old });
    }
    txn.save_node(node);
    Ok(Id { id })
}

pub fn set_state(txn: &mut Txn, command: SetNodeState) -> Result<()> {
    let node = txn.catalog().node(command.node)?.clone();
    let staying = || txn.catalog().nodes().filter(|other| other.id != node.id && other.state() != NodeState::Leaving);
    let is_last = |has: fn(Roles) -> bool| has(node.roles()) && !staying().any(|other| has(other.roles()));
    let refuse = |job| Err(ErrorKind::InvalidArgument.because(format!("node {} is the last that {job}", node.id)));
    match command.state() {
        NodeState::Leaving if is_last(|roles| roles.om) => return refuse("keeps the namespace"),
        NodeState::Leaving if is_last(|roles| roles.datanode) => return refuse("stores data"),
        NodeState::Leaving => {}
        _ => disks::take_back_node(txn, &node)?,
    }
    txn.save_node(Node { state: command.state, ..node });
    Ok(())
}

pub fn forget(txn: &mut Txn, node: u64) -> Result<()> {
    let leaver = txn.catalog().node(node)?.clone();
    if leaver.state() != NodeState::Leaving {
        return Err(ErrorKind::Raced.because(format!("node {node} is still needed")));
    }
    leaver.disks.iter().try_for_each(|disk| disks::clear(txn, disk.id))?;
    sessions::end_any(txn, node)?;
    txn.remove_node(node);
    Ok(())
}
