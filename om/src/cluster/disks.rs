//! The disks that nodes gain and lose.

use o3_proto::*;

use crate::db::{Rows, Table, Txn};

pub fn add(txn: &mut Txn, command: AddDisk) -> Result<Id> {
    let mut node = txn.catalog().node(command.node)?.clone();
    if let Some(known) = node.disks.iter().find(|it| it.token == command.token || Some(it.id) == command.former_id) {
        return Ok(Id { id: known.id });
    }
    let id = new_id(txn, command.former_id);
    node.disks.push(Disk { id, token: command.token, leaving: false });
    txn.save_node(node);
    Ok(Id { id })
}

/// For a node or a disk: the one that it had, if that is free.
pub fn new_id(txn: &mut Txn, former_id: Option<u64>) -> u64 {
    let is_free = |&id: &u64| txn.catalog().node(id).is_err() && txn.catalog().node_of_disk(id).is_err();
    let id = former_id.filter(is_free).unwrap_or(txn.system.last_node + 1);
    txn.system.last_node = txn.system.last_node.max(id);
    id
}

pub fn remove(txn: &mut Txn, id: u64) -> Result<()> {
    let mut node = txn.catalog().node_of_disk(id)?.clone();
    node.disks.iter_mut().for_each(|disk| disk.leaving |= disk.id == id);
    if node.disks.iter().all(|disk| disk.leaving) {
        let advice = format!("disk {id} is the last of node {}: add another first, or decommission the node", node.id);
        return Err(ErrorKind::InvalidArgument.because(advice));
    }
    txn.save_node(node);
    Ok(())
}

pub fn forget(txn: &mut Txn, id: u64) -> Result<()> {
    let mut node = txn.catalog().node_of_disk(id)?.clone();
    if node.disks.extract_if(.., |disk| disk.id == id && disk.leaving).count() == 0 {
        return Err(still_needed(id));
    }
    clear(txn, id)?;
    txn.save_node(node);
    Ok(())
}

/// Removes the rows of a disk that holds no replica.
pub fn clear(txn: &mut Txn, id: u64) -> Result<()> {
    if txn.get::<Usage>(&Table::DiskUsage.at(id))?.is_some_and(|usage| usage.objects > 0) {
        return Err(still_needed(id));
    }
    txn.delete(Table::DiskUsage.at(id));
    txn.delete(Table::GivenUp.at(id));
    txn.clear_later(Table::ReplicaTasks.at(id))
}

fn still_needed(disk: u64) -> Error {
    ErrorKind::Raced.because(format!("disk {disk} is still needed"))
}

/// For a disk that was given up, and works again.
pub fn take_back(txn: &mut Txn, disk: u64) -> Result<()> {
    txn.delete(Table::GivenUp.at(disk));
    Ok(())
}

/// For a node that runs again, or is to stay.
pub fn take_back_node(txn: &mut Txn, node: &Node) -> Result<()> {
    for &Disk { id, .. } in &node.disks {
        if txn.get::<GivenUp>(&Table::GivenUp.at(id))?.is_some_and(|given_up| given_up.with_node) {
            take_back(txn, id)?;
        }
    }
    Ok(())
}
