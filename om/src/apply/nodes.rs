//! The cluster's members, and their node sessions.

use o3_proto::*;

use super::{buckets, cleanup, containers, disks, loss};
use crate::db::{Table, Txn};

pub fn found(txn: &mut Txn, command: Found) -> Result<Done> {
    if txn.system.cluster != 0 {
        return Ok(Done {});
    }
    let created_ms = txn.now_ms();
    txn.save_user(User { name: ROOT_USER.into(), volume: DEFAULT_VOLUME.into(), created_ms, ..User::default() });
    buckets::create_volume(txn, CreateVolume { name: DEFAULT_VOLUME.into(), owner: ROOT_USER.into(), quota: None })?;
    add(txn, command.founder.unwrap_or_default())?;
    txn.system.cluster = command.cluster;
    Ok(Done {})
}

pub fn add(txn: &mut Txn, command: AddNode) -> Result<Id> {
    check_release(txn, command.profile.as_ref())?;
    if let Some(node) = txn.catalog().nodes().find(|node| node.token == command.token) {
        return Ok(Id { id: node.id });
    }
    let id = disks::new_id(txn, command.former_id);
    let node = Node { id, token: command.token, profile: command.profile, ..Node::default() };
    // An empty node at a member's address is that member, wiped. If the old one does come back, its copies still count.
    let same_address = |other: &&Node| !node.address().is_empty() && other.address() == node.address();
    let replaced: Vec<_> = txn.catalog().nodes().filter(same_address).cloned().collect();
    for old in replaced {
        end_any_session(txn, old.id)?;
        txn.save_node(Node { state: NodeState::Leaving.into(), ..old });
    }
    txn.save_node(node);
    Ok(Id { id })
}

/// A node of an earlier release would not keep to the rules that newer rows set.
fn check_release(txn: &Txn, profile: Option<&Profile>) -> Result<()> {
    if profile.is_none_or(|profile| profile.protocol >= txn.system.protocol) {
        return Ok(());
    }
    Err(ErrorKind::InvalidArgument.because("the cluster has been upgraded to a later release: upgrade this node"))
}

pub fn set_state(txn: &mut Txn, command: SetNodeState) -> Result<Done> {
    let node = txn.catalog().node(command.node)?.clone();
    let staying = || txn.catalog().nodes().filter(|other| other.id != node.id && other.state() != NodeState::Leaving);
    let last_of = if node.roles().om && !staying().any(|other| other.roles().om) {
        Some("keeps the namespace")
    } else if node.roles().datanode && !staying().any(|other| other.roles().datanode) {
        Some("stores data")
    } else {
        None
    };
    if let Some(job) = last_of.filter(|_| command.state() == NodeState::Leaving) {
        return Err(ErrorKind::InvalidArgument.because(format!("node {} is the last that {job}", node.id)));
    }
    if command.state() != NodeState::Leaving {
        loss::take_back_node(txn, &node)?;
    }
    txn.save_node(Node { state: command.state, ..node });
    Ok(Done {})
}

pub fn forget(txn: &mut Txn, node: u64) -> Result<Done> {
    let leaver = txn.catalog().node(node)?.clone();
    if leaver.state() != NodeState::Leaving {
        return Err(ErrorKind::Raced.because(format!("node {node} is still needed")));
    }
    leaver.all_disks().iter().try_for_each(|disk| disks::clear(txn, disk.id))?;
    end_any_session(txn, node)?;
    txn.remove_node(node);
    Ok(Done {})
}

pub fn register(txn: &mut Txn, command: OpenSession) -> Result<Id> {
    let node = txn.catalog().node(command.node)?.clone();
    check_release(txn, command.profile.as_ref())?;
    let incarnation = |profile: &Option<Profile>| profile.as_ref().map_or(0, |profile| profile.incarnation);
    if incarnation(&command.profile) < incarnation(&node.profile) {
        return Err(ErrorKind::InvalidArgument.because(format!("node {} has since been started elsewhere", node.id)));
    }
    end_any_session(txn, node.id)?;
    loss::take_back_node(txn, &node)?;
    let session = NodeSession { id: txn.new_id(), node: node.id, ..NodeSession::default() };
    txn.put(Table::NodeSessions.at(node.id), &session);
    txn.save_node(Node { profile: command.profile, ..node });
    Ok(Id { id: session.id })
}

pub fn end_session(txn: &mut Txn, command: EndSession) -> Result<Done> {
    let current: Option<NodeSession> = txn.get(&Table::NodeSessions.at(command.node))?;
    if current.is_some_and(|current| current.id == command.session) {
        end_any_session(txn, command.node)?;
    }
    Ok(Done {})
}

fn end_any_session(txn: &mut Txn, node: u64) -> Result<()> {
    let Some(session) = txn.get::<NodeSession>(&Table::NodeSessions.at(node))? else { return Ok(()) };
    txn.delete(Table::NodeSessions.at(node));
    session.leases.iter().try_for_each(|&container| containers::close(txn, container))?;
    cleanup::abandon(txn, Table::PendingPages.at(session.id))
}
