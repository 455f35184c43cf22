//! The cluster as its leader sees it, for an operator.

use std::collections::HashSet;

use o3_proto::*;
use tokio::task::spawn_blocking;

use crate::db::{Rows, State, Table};
use crate::member::Member;
use crate::plan::voters::{self, Group};
use crate::plan::{Topology, repair, survival};

impl Member {
    pub(crate) async fn status(&self) -> Result<Status> {
        let (state, group) = (self.current_state().await?, self.group()?);
        let topology = self.topology(&state)?;
        let mut status =
            Status { cluster: state.system.cluster, leader: topology.disk(group.leader).node, ..Status::default() };
        for node in state.catalog.nodes() {
            let described = self.describe(&state, &topology, &group, node)?;
            if described.up && self.liveness().report(node.id).is_some_and(|report| !report.serving) {
                status.problems.push(format!("node {} is starting", node.id));
            }
            status.problems.extend(problems_of(node, &described, &group));
            status.nodes.push(described);
        }
        if self.has_unsettled_voters(&state, &topology, &group) {
            status.problems.push("the voters are changing".into());
        }
        let schemes: HashSet<_> = state.catalog.all_buckets().filter_map(|bucket| bucket.scheme).collect();
        let misfits =
            schemes.into_iter().filter_map(|scheme| survival::check_fits(scheme, topology.disks_for_data()).err());
        status.problems.extend(misfits.map(|misfit| misfit.detail));
        // With a node down, it reads the rows of all that node's containers.
        let counted = spawn_blocking(move || add_containers(&mut status, &topology, &state).map(|()| status));
        counted.await.map_err(std::io::Error::from)?
    }

    /// Whether a change of voters is under way, or is due.
    pub(super) fn has_unsettled_voters(&self, state: &State, topology: &Topology, group: &Group) -> bool {
        self.is_changing_voters() || voters::plan(topology, group, state.wanted_voters()).is_some()
    }

    fn describe(&self, state: &State, topology: &Topology, group: &Group, node: &Node) -> Result<NodeStatus> {
        let liveness = self.liveness();
        let up = liveness.report(node.id).is_some() && liveness.is_up(node);
        let failing_jobs = liveness.report(node.id).filter(|_| up).map_or(Vec::new(), |it| it.failing_jobs.clone());
        let mut status = NodeStatus { node: Some(node.clone()), up, failing_jobs, ..NodeStatus::default() };
        let mut filesystems = HashSet::new();
        for &Disk { id, leaving, .. } in &node.disks {
            let StorageReport { path, space, failure, device, unchecked_containers, .. } =
                liveness.reading(node.id, id).cloned().unwrap_or_default();
            let condition = match space {
                _ if !up => DiskCondition::Down,
                None => DiskCondition::Missing,
                Some(space) if space.failed => DiskCondition::Failed,
                Some(_) => DiskCondition::Up,
            };
            let (Usage { bytes: stored_bytes, objects: containers }, voter) =
                (state.usage_of_disk(id)?, group.voters.contains(&id));
            status.voter |= voter;
            status.stored_bytes += stored_bytes;
            status.containers += containers;
            // Folders of one filesystem share its space.
            if let Some(space) = space.filter(|_| device == 0 || filesystems.insert(device)) {
                let sum = status.space.get_or_insert_default();
                sum.total_bytes += space.total_bytes;
                sum.free_bytes += space.free_bytes;
            }
            status.disks.push(DiskStatus {
                id,
                path,
                condition: condition.into(),
                leaving,
                voter,
                space,
                stored_bytes,
                containers,
                failure,
                unchecked_containers,
                given_up: state.has_any(Table::GivenUp.at(id))?,
                keeps_no_data: !topology.disk(id).keeps_data(),
            });
        }
        Ok(status)
    }
}

fn problems_of(node: &Node, status: &NodeStatus, group: &Group) -> Vec<String> {
    let mut troubles = vec![(!status.up, "is down".into()), (node.state() == NodeState::Leaving, "is leaving".into())];
    for disk in &status.disks {
        let (name, condition) = (format!("disk {} at {:?}", disk.id, disk.path), disk.condition());
        let is_up = condition == DiskCondition::Up;
        troubles.extend([
            (condition == DiskCondition::Missing, format!("has a missing disk: {name}: {}", disk.failure)),
            (condition == DiskCondition::Failed, format!("has a failed disk: {name}: {}", disk.failure)),
            (is_up && disk.space.is_some_and(|space| space.free_bytes == 0), format!("has a full disk: {name}")),
            (disk.leaving, format!("has a disk that is leaving: {name}")),
            (is_up && disk.voter && !group.caught_up.contains(&disk.id), "is catching up with the namespace".into()),
        ]);
    }
    let found = troubles.into_iter().filter(|(holds, _)| *holds);
    found.map(|(_, what): (_, String)| format!("node {} {what}", node.id)).collect()
}

fn add_containers(status: &mut Status, topology: &Topology, state: &State) -> Result<()> {
    let (given_up, mut mis_replicated, mut damaged) = (state.given_up_disks()?, 0, 0);
    let may_answer = |replica: &Replica| !given_up.contains(&replica.disk);
    for container in repair::troubled(topology, state, |disk| !disk.is_up() || disk.failed)? {
        let healthy = topology.healthy_replicas(&container);
        if container.live_blocks > 0 && healthy < topology.wanted_replicas(&container) {
            status.under_replicated_containers += 1;
            status.under_replicated_bytes += container.live_bytes;
            let quorum = container.read_quorum();
            if healthy < quorum {
                status.unreadable_containers += 1;
                if container.count_replicas(|replica| replica.is_sound() && may_answer(replica)) >= quorum {
                    status.away_containers += 1;
                } else if container.count_replicas(may_answer) < quorum {
                    status.lost_containers += 1;
                } else {
                    damaged += 1;
                }
            }
        } else if container.live_blocks > 0
            && container.most_per_node() > topology.least_per_node(container.full_replicas())
        {
            mis_replicated += 1;
        }
    }
    let counts = [
        (status.under_replicated_containers, "that are short of copies or shards"),
        (status.away_containers, "that are away, and cannot be read until their disks return"),
        (status.lost_containers, "that are lost with disks that were given up (see `o3 admin clear-lost`)"),
        (damaged, "with damage that may have cost data (see `o3 admin fsck`)"),
        (mis_replicated, "that have yet to spread over the nodes"),
    ];
    let found = counts.into_iter().filter(|(count, _)| *count > 0);
    status.problems.extend(found.map(|(count, which)| format!("containers {which}: {count}")));
    Ok(())
}
