//! A container's replicas: how they are marked as damaged, added, dropped and reported as repaired.

use o3_proto::*;

use super::containers::{assign_replica_task, edit, new_replica};
use crate::db::{Rows, Table, Txn};

pub fn report_damage(txn: &mut Txn, command: ReportDamage) -> Result<()> {
    edit(txn, command.container, |txn, container| {
        for replica in &mut container.replicas {
            replica.damaged |= replica.disk == command.disk;
        }
        assign_replica_task(txn, command.disk, container.id);
        Ok(())
    })
}

pub fn change(txn: &mut Txn, command: ChangeReplicas) -> Result<()> {
    edit(txn, command.container, |txn, container| {
        let doubles = command.add.iter().any(|&disk| container.replica_on(disk).is_some());
        if container.revision != command.revision || !container.is_closed() || doubles {
            return Err(ErrorKind::Raced.because("the container's replicas have changed"));
        }
        let needed = container.count_replicas(Replica::is_sound).min(container.read_quorum());
        container.replicas.retain(|replica| !command.drop.contains(&replica.disk));
        if container.count_replicas(Replica::is_sound) < needed {
            let why = "a replica that a container needs to be read cannot be dropped";
            return Err(ErrorKind::InvalidArgument.because(why));
        }
        for (&disk, &shard) in command.add.iter().zip(&command.shards) {
            container.replicas.push(Replica { stale: true, ..new_replica(txn, disk, shard)? });
        }
        command.add.iter().chain(&command.drop).for_each(|&disk| assign_replica_task(txn, disk, container.id));
        Ok(())
    })
}

pub fn finish_tasks(txn: &mut Txn, command: FinishReplicaTasks) -> Result<()> {
    for finished in command.replica_tasks {
        let row = Table::ReplicaTasks.at(command.disk).id(finished.container);
        if txn.get::<ReplicaTask>(&row)?.is_some_and(|task| task.revision == finished.revision) {
            txn.delete(row);
        }
        // A closed container only loses blocks, so a copy that was whole at an older revision is whole now.
        // But the disk may since have been given another shard.
        if finished.repaired && txn.get::<Container>(&Table::Containers.at(finished.container))?.is_some() {
            edit(txn, finished.container, |_, container| {
                let is_repaired = |it: &&mut Replica| (it.disk, it.shard) == (command.disk, finished.shard);
                for replica in container.replicas.iter_mut().filter(is_repaired) {
                    (replica.stale, replica.damaged) = (false, false);
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}
