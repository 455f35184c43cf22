//! Containers: their leases, their live blocks, their replicas, and the replica tasks that keep datanodes in line with them.

use std::collections::BTreeMap;

use o3_proto::*;

use super::Caller;
use crate::db::{Table, Txn, keys};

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

pub fn settle(txn: &mut Txn, caller: Caller, command: SettleContainer) -> Result<Done> {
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
    })?;
    Ok(Done {})
}

pub fn close(txn: &mut Txn, id: u64) -> Result<()> {
    edit(txn, id, |txn, container| {
        container.lease_holder = None;
        assign_replica_tasks(txn, container);
        Ok(())
    })
}

/// Makes a draft's blocks live, and marks as stale the replicas that did not get them.
pub fn commit_blocks(txn: &mut Txn, caller: Caller, draft: &Draft) -> Result<()> {
    for (id, blocks) in blocks_by_container(&draft.pieces) {
        edit(txn, id, |txn, container| {
            check_lease(container, caller)?;
            for replica in &mut container.replicas {
                replica.stale |= draft.missed.contains(&MissedCopy { container: id, disk: replica.disk });
            }
            if container.strength(|replica| !replica.stale) < container.write_quorum() {
                return Err(ErrorKind::Unavailable.because(format!("too few replicas of container {id} are in sync")));
            }
            for block in blocks {
                if block.offset < container.settled {
                    return Err(lease_ended(id));
                }
                container.live_blocks += 1;
                container.live_bytes += u64::from(block.length);
                txn.put(keys::block(BlockId { container: id, offset: block.offset }), &block);
            }
            Ok(())
        })?;
    }
    Ok(())
}

pub fn share_blocks(txn: &mut Txn, pieces: &[Piece]) -> Result<()> {
    for (container, blocks) in blocks_by_container(pieces) {
        for block in blocks {
            let row = keys::block(BlockId { container, offset: block.offset });
            let live: LiveBlock = txn.get(&row)?.unwrap_or(block);
            txn.put(row, &LiveBlock { shares: live.shares + 1, ..live });
        }
    }
    Ok(())
}

/// A block dies with the last piece that uses it.
pub fn free_blocks(txn: &mut Txn, pieces: &[Piece]) -> Result<()> {
    for (id, blocks) in blocks_by_container(pieces) {
        let mut dead = Usage::default();
        for block in blocks {
            let row = keys::block(BlockId { container: id, offset: block.offset });
            let live: LiveBlock = txn.get(&row)?.unwrap_or(block);
            if let Some(shares) = live.shares.checked_sub(1) {
                txn.put(row, &LiveBlock { shares, ..live });
            } else {
                txn.delete(row);
                dead = Usage { bytes: dead.bytes + u64::from(live.length), objects: dead.objects + 1 };
            }
        }
        if dead.objects > 0 {
            edit(txn, id, |txn, container| {
                container.live_blocks -= dead.objects;
                container.live_bytes -= dead.bytes;
                assign_replica_tasks(txn, container);
                Ok(())
            })?;
        }
    }
    Ok(())
}

pub fn report_damage(txn: &mut Txn, command: ReportDamage) -> Result<Done> {
    edit(txn, command.container, |txn, container| {
        container
            .replicas
            .iter_mut()
            .filter(|replica| replica.disk == command.disk)
            .for_each(|replica| replica.damaged = true);
        assign_replica_task(txn, command.disk, container.id);
        Ok(())
    })?;
    Ok(Done {})
}

pub fn change_replicas(txn: &mut Txn, command: ChangeReplicas) -> Result<Done> {
    edit(txn, command.container, |txn, container| {
        let doubles = command.add.iter().any(|&disk| container.replica_on(disk).is_some());
        if container.revision != command.revision || !container.is_closed() || doubles {
            return Err(ErrorKind::Raced.because("the container's replicas have changed"));
        }
        let needed = container.strength(Replica::is_sound).min(container.read_quorum());
        container.replicas.retain(|replica| !command.drop.contains(&replica.disk));
        if container.strength(Replica::is_sound) < needed {
            return Err(
                ErrorKind::InvalidArgument.because("a replica that a container needs to be read cannot be dropped")
            );
        }
        for (&disk, &shard) in command.add.iter().zip(command.shards.iter().chain(std::iter::repeat(&0))) {
            container.replicas.push(Replica { stale: true, ..new_replica(txn, disk, shard)? });
        }
        command.add.iter().chain(&command.drop).for_each(|&disk| assign_replica_task(txn, disk, container.id));
        Ok(())
    })?;
    Ok(Done {})
}

pub fn finish_replica_tasks(txn: &mut Txn, command: FinishReplicaTasks) -> Result<Done> {
    for finished in command.replica_tasks {
        let row = Table::ReplicaTasks.at(command.disk).id(finished.container);
        if txn.get::<ReplicaTask>(&row)?.is_some_and(|replica_task| replica_task.revision == finished.revision) {
            txn.delete(row);
        }
        // A closed container only loses blocks, so a copy that was whole at an older revision is whole now.
        // But the disk may since have been given another shard.
        if finished.mended && txn.get::<Container>(&Table::Containers.at(finished.container))?.is_some() {
            edit(txn, finished.container, |_, container| {
                for replica in container
                    .replicas
                    .iter_mut()
                    .filter(|replica| (replica.disk, replica.shard) == (command.disk, finished.shard))
                {
                    (replica.stale, replica.damaged) = (false, false);
                }
                Ok(())
            })?;
        }
    }
    Ok(Done {})
}

fn new_replica(txn: &Txn, disk: u64, shard: u32) -> Result<Replica> {
    let node = txn.catalog().node_of_disk(disk).map_err(|error| ErrorKind::Unavailable.because(error))?;
    Ok(Replica::new(disk, node.id, shard))
}

fn blocks_by_container(pieces: &[Piece]) -> BTreeMap<u64, Vec<LiveBlock>> {
    let mut blocks = BTreeMap::<_, Vec<_>>::new();
    for piece in pieces {
        if let Some(BlockId { container, offset }) = piece.block() {
            blocks.entry(container).or_default().push(LiveBlock { offset, length: piece.stored_length(), shares: 0 });
        }
    }
    blocks
}

fn check_lease(container: &Container, caller: Caller) -> Result<()> {
    if container.lease_holder == Some(caller.session) { Ok(()) } else { Err(lease_ended(container.id)) }
}

fn lease_ended(container: u64) -> Error {
    ErrorKind::Unavailable.because(format!("the lease on container {container} has ended"))
}

fn assign_replica_tasks(txn: &mut Txn, container: &Container) {
    container.replicas.iter().for_each(|replica| assign_replica_task(txn, replica.disk, container.id));
}

fn assign_replica_task(txn: &mut Txn, disk: u64, container: u64) {
    txn.put(Table::ReplicaTasks.at(disk).id(container), &ReplicaTask { container, revision: txn.index() });
}

/// Changes a container, and removes it if that leaves it closed and empty.
fn edit(txn: &mut Txn, id: u64, change: impl FnOnce(&mut Txn, &mut Container) -> Result<()>) -> Result<()> {
    let before: Container = txn.get(&Table::Containers.at(id))?.ok_or_else(|| lease_ended(id))?;
    let mut after = before.clone();
    change(txn, &mut after)?;
    if after.replicas != before.replicas {
        after.revision = txn.index();
    }
    let in_use = after.live_blocks > 0 || !after.is_closed();
    replace(txn, Some(before), in_use.then_some(after))
}

/// Swaps a container's row, and keeps the indexes and the disks' loads in step with it.
fn replace(txn: &mut Txn, before: Option<Container>, after: Option<Container>) -> Result<()> {
    let same_replicas =
        before.as_ref().map(|container| &container.replicas) == after.as_ref().map(|container| &container.replicas);
    for (container, adding) in [(before, false), (after, true)] {
        let Some(container) = container else { continue };
        let id = container.id;
        for replica in &container.replicas {
            let Usage { bytes, objects } = txn.get(&Table::Loads.at(replica.disk))?.unwrap_or_default();
            let load = match adding {
                true => Usage { bytes: bytes + container.replica_bytes(), objects: objects + 1 },
                false => Usage { bytes: bytes - container.replica_bytes(), objects: objects - 1 },
            };
            txn.put(Table::Loads.at(replica.disk), &load);
        }
        if !same_replicas {
            let holdings = container.replicas.iter().map(|replica| Table::Holdings.at(replica.disk).id(id));
            for row in holdings.chain(keys::concerns(&container)) {
                if adding { txn.put(row, &Id { id }) } else { txn.delete(row) }
            }
        }
        if adding { txn.put(Table::Containers.at(id), &container) } else { txn.delete(Table::Containers.at(id)) }
    }
    Ok(())
}
