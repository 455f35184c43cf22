//! Root gives up a disk or a node for good, after which data that was only there counts as lost.

use o3_proto::*;

use super::{disks, nodes};
use crate::db::{Rows, Table, Txn};

/// The operator's word is one witness. The other is the node's silence, or for one disk, the node that runs without it.
pub fn give_up(txn: &mut Txn, GiveUp { node, disk }: GiveUp) -> Result<()> {
    txn.catalog().require_finalized("giving up a node or a disk")?;
    let all = txn.catalog().node(node)?.disks.clone();
    let is_running = txn.get::<NodeSession>(&Table::NodeSessions.at(node))?.is_some();
    match disk {
        None if is_running => {
            let why = format!("node {node} is running, or was 15 s ago, so it is not lost");
            return Err(ErrorKind::InvalidArgument.because(why));
        }
        None => nodes::set_state(txn, SetNodeState { node, state: NodeState::Leaving.into() })?,
        Some(_) if !is_running => return Err(node_is_down(node)),
        Some(disk) => disks::remove(txn, disk)?,
    };
    for Disk { id, .. } in all.into_iter().filter(|it| disk.is_none_or(|disk| disk == it.id)) {
        txn.put(Table::GivenUp.at(id), &GivenUp { disk: id, with_node: disk.is_none() });
    }
    Ok(())
}

pub(super) fn node_is_down(node: u64) -> Error {
    ErrorKind::InvalidArgument.because(format!("node {node} is down: start it, or give up the whole node"))
}
