//! Opens and closes containers, and keeps the indexes and the datanodes' tasks in step with their rows.

use o3_proto::*;

use super::Caller;
use crate::db::{Rows, Table, Txn, row};

pub fn open(txn: &mut Txn, caller: Caller, command: OpenContainer) -> Result<Container> {
    let mut session = caller.session(txn)?;
    let (shards, _) = Scheme::of(command.scheme).shards_and_copies();
    let replicas = command.disks.iter().zip((0..shards).cycle()).map(|(&disk, shard)| new_replica(txn, disk, shard));
    let replicas = replicas.collect::<Result<_>>()?;
    txn.system.last_container += 1;
    let container = Container {
        id: txn.system.last_container,
        lease_holder: Some(caller.session),
        scheme: command.scheme,
        replicas,
        ..Container::default()
    };
    session.leases.push(container.id);
    txn.put(Table::NodeSessions.at(caller.node), &session);
    replace(txn, None, Some(container.clone()))?;
    Ok(container)
}

pub fn settle(txn: &mut Txn, caller: Caller, command: SettleContainer) -> Result<()> {
    let mut session = caller.session(txn)?;
    if command.close {
        session.leases.retain(|&id| id != command.container);
        txn.put(Table::NodeSessions.at(caller.node), &session);
    }
    edit(txn, command.container, |txn, container| {
        check_lease(container, caller)?;
        container.settled = container.settled.max(command.offset);
        container.lease_holder.take_if(|_| command.close);
        assign_replica_tasks(txn, container);
        Ok(())
    })
}

pub fn close(txn: &mut Txn, id: u64) -> Result<()> {
    edit(txn, id, |txn, container| {
        container.lease_holder = None;
        assign_replica_tasks(txn, container);
        Ok(())
    })
}

pub(super) fn new_replica(txn: &Txn, disk: u64, shard: u32) -> Result<Replica> {
    let node = txn.catalog().node_of_disk(disk).map_err(|error| ErrorKind::Unavailable.because(error))?;
    Ok(Replica::new(disk, node.id, shard))
}

pub(super) fn check_lease(container: &Container, caller: Caller) -> Result<()> {
    if container.lease_holder == Some(caller.session) { Ok(()) } else { Err(lease_ended(container.id)) }
}

pub(super) fn lease_ended(container: u64) -> Error {
    ErrorKind::Unavailable.because(format!("the lease on container {container} has ended"))
}

pub(super) fn assign_replica_tasks(txn: &mut Txn, container: &Container) {
    container.replicas.iter().for_each(|replica| assign_replica_task(txn, replica.disk, container.id));
}

pub(super) fn assign_replica_task(txn: &mut Txn, disk: u64, container: u64) {
    txn.put(Table::ReplicaTasks.at(disk).id(container), &ReplicaTask { container, revision: txn.index() });
}

/// Changes a container, and removes it if that leaves it closed and empty.
pub(super) fn edit(txn: &mut Txn, id: u64, change: impl FnOnce(&mut Txn, &mut Container) -> Result<()>) -> Result<()> {
    let before: Container = txn.get(&Table::Containers.at(id))?.ok_or_else(|| lease_ended(id))?;
    let mut after = before.clone();
    change(txn, &mut after)?;
    if after.replicas != before.replicas {
        after.revision = txn.index();
    }
    let in_use = after.live_blocks > 0 || !after.is_closed();
    replace(txn, Some(before), in_use.then_some(after))
}

/// Swaps a container's row, and keeps the indexes and the disks' usage in step with it.
fn replace(txn: &mut Txn, before: Option<Container>, after: Option<Container>) -> Result<()> {
    let same_replicas =
        before.as_ref().map(|container| &container.replicas) == after.as_ref().map(|container| &container.replicas);
    for (container, adding) in [(before, false), (after, true)] {
        let Some(container) = container else { continue };
        let id = container.id;
        for replica in &container.replicas {
            let Usage { bytes, objects } = txn.get(&Table::DiskUsage.at(replica.disk))?.unwrap_or_default();
            let usage = match adding {
                true => Usage { bytes: bytes + container.replica_bytes(), objects: objects + 1 },
                false => Usage { bytes: bytes - container.replica_bytes(), objects: objects - 1 },
            };
            txn.put(Table::DiskUsage.at(replica.disk), &usage);
        }
        if !same_replicas {
            let holdings = container.replicas.iter().map(|replica| Table::Holdings.at(replica.disk).id(id));
            for row in holdings.chain(row::concerns(&container)) {
                if adding { txn.put(row, &Id { id }) } else { txn.delete(row) }
            }
        }
        if adding { txn.put(Table::Containers.at(id), &container) } else { txn.delete(Table::Containers.at(id)) }
    }
    Ok(())
}
