//! A running node's session, which owns its leases and its uncommitted pages.

use o3_proto::*;

use super::{containers, disks};
use crate::db::{Rows, Table, Txn};

pub fn open(txn: &mut Txn, command: OpenSession) -> Result<Id> {
    let node = txn.catalog().node(command.node)?.clone();
    check_release(txn, command.profile.as_ref())?;
    let incarnation = |profile: &Option<Profile>| profile.as_ref().map_or(0, |profile| profile.incarnation);
    if incarnation(&command.profile) < incarnation(&node.profile) {
        return Err(ErrorKind::InvalidArgument.because(format!("node {} has since been started elsewhere", node.id)));
    }
    end_any(txn, node.id)?;
    disks::take_back_node(txn, &node)?;
    let session = NodeSession { id: txn.new_id(), node: node.id, ..NodeSession::default() };
    txn.put(Table::NodeSessions.at(node.id), &session);
    txn.save_node(Node { profile: command.profile, ..node });
    Ok(Id { id: session.id })
}

pub fn end(txn: &mut Txn, command: EndSession) -> Result<()> {
    let current: Option<NodeSession> = txn.get(&Table::NodeSessions.at(command.node))?;
    if current.is_some_and(|current| current.id == command.session) {
        end_any(txn, command.node)?;
    }
    Ok(())
}

pub(super) fn end_any(txn: &mut Txn, node: u64) -> Result<()> {
    let Some(session) = txn.get::<NodeSession>(&Table::NodeSessions.at(node))? else { return Ok(()) };
    txn.delete(Table::NodeSessions.at(node));
    session.leases.iter().try_for_each(|&container| containers::close(txn, container))?;
    txn.clear_later(Table::PendingPages.at(session.id))
}

/// A node of an earlier release would not keep to the rules that newer rows set.
pub(super) fn check_release(txn: &Txn, profile: Option<&Profile>) -> Result<()> {
    if profile.is_none_or(|profile| profile.protocol >= txn.system.protocol) {
        return Ok(());
    }
    Err(ErrorKind::InvalidArgument.because("the cluster has been upgraded to a later release: upgrade this node"))
}
