//! Manages the voters, ends the sessions of silent nodes, repairs and reclaims. It includes Ozone's ReplicationManager.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::*;
use openraft::{ChangeMembers, EmptyNode};

use crate::db::{Rows, State, Table};
use crate::member::Member;
use crate::plan::voters::{self, Step};
use crate::plan::{Topology, reclaim, repair};
use crate::raft::unavailable;

const ROUND_LIMIT: Duration = Duration::from_secs(30);
/// A node that is silent for this long loses its leases and pins.
const SESSION_LAPSE: Duration = Duration::from_secs(15);

impl Member {
    /// One round, to be run twice a second. Returns whether there may be more to do at once.
    pub async fn manage_cluster(self: &Arc<Self>) -> Result<bool> {
        tokio::time::timeout(ROUND_LIMIT, self.round()).await.map_err(unavailable)?
    }

    async fn round(self: &Arc<Self>) -> Result<bool> {
        let state = self.current_state().await?;
        let group = self.group()?;
        self.set_sole(self.is_only_voter());
        let topology = self.topology(&state)?;
        let step = voters::plan(&topology, &group, state.wanted_voters());
        let regroups = matches!(step, Some(Step::AddLearner(_) | Step::RemoveLearner(_) | Step::SetVoters(_)));

        let member = self.clone();
        let decide = move || member.decide(&state, topology, &group);
        let commands = tokio::task::spawn_blocking(decide).await.map_err(unavailable)??;
        let reclaims = commands.iter().any(|command| matches!(command.kind, Some(command::Kind::Reclaim(_))));
        let outcomes = if commands.is_empty() { vec![] } else { self.propose(Proposal::of(commands)).await?.outcomes };
        let failure = outcomes.into_iter().filter_map(|it| it.error).find(|error| !error.is(ErrorKind::Raced));
        self.change_voters(step).await?;
        failure.map_or(Ok(reclaims || regroups), Err)
    }

    fn decide(&self, state: &State, topology: Topology, group: &voters::Group) -> Result<Vec<Command>> {
        let mut commands = Vec::<Command>::new();
        let is_needed = |disk: &Disk| {
            let in_group = group.voters.contains(&disk.id) || group.learners.contains(&disk.id);
            let facts = topology.disk(disk.id);
            // Once it is forgotten, nothing would remove the files of its dropped replicas.
            let is_clearing =
                || Result::<_>::Ok(facts.is_up() && !facts.failed && state.has_any(Table::ReplicaTasks.at(disk.id))?);
            let holds_data = || state.usage_of_disk(disk.id).map(|usage| usage.objects > 0);
            Result::<_>::Ok(facts.is_staying() || in_group || holds_data()? || is_clearing()?)
        };
        for node in state.catalog.nodes() {
            let mut needed = 0;
            for disk in &node.disks {
                if is_needed(disk)? {
                    needed += 1;
                } else if disk.leaving {
                    tracing::info!("disk {} has left node {}", disk.id, node.id);
                    commands.push(ForgetDisk { disk: disk.id }.into());
                }
            }
            if needed == 0 {
                tracing::info!("node {} has left the cluster", node.id);
                commands.push(ForgetNode { node: node.id }.into());
            }
        }

        for disk in state.returned_disks(&topology)? {
            tracing::warn!("disk {disk} was given up as lost, and is back");
            commands.push(TakeBackDisk { disk }.into());
        }

        let mut reports = Vec::new();
        for NodeSession { id, node, .. } in state.all(Table::NodeSessions.key())? {
            let liveness = self.liveness();
            if liveness.silence(node) > SESSION_LAPSE && node != topology.disk(group.leader).node {
                tracing::warn!("node {node} has been silent for {SESSION_LAPSE:?}, and loses its leases");
                commands.push(EndSession { node, session: id }.into());
            }
            reports.push(liveness.report(node).filter(|report| report.session == id).cloned());
        }

        let pieces_of =
            |id| Ok(state.get::<Content>(&Table::Contents.at(id))?.map_or(0, |content| content.pieces.len()));
        let free = reclaim::plan(reports.iter().map(Option::as_ref), state.scan(Table::DeadContents.key()), pieces_of)?;
        let has_rows = |found: bool, table: Table| Result::<_>::Ok(found || state.has_any(table.key())?);
        if [Table::PendingDeletes, Table::Detached, Table::Sweeps].into_iter().try_fold(!free.is_empty(), has_rows)? {
            commands.push(Reclaim { free }.into());
        }
        if topology.disks().count() > 1 {
            commands.extend(repair::plan(topology, state, &mut rand::rng())?.into_iter().map(Command::from));
        }
        Ok(commands)
    }

    async fn change_voters(&self, step: Option<Step>) -> Result<()> {
        let change = match step {
            // An earlier leader stopped half way. A change of nothing completes its change.
            _ if self.is_changing_voters() => ChangeMembers::AddVoterIds([].into()),
            None | Some(Step::Wait) => return Ok(()),
            Some(Step::TransferLeader(successor)) => {
                return self.raft.trigger().transfer_leader(successor).await.map_err(unavailable);
            }
            Some(Step::AddLearner(disk)) => ChangeMembers::AddNodes([(disk, EmptyNode {})].into()),
            Some(Step::RemoveLearner(disk)) => ChangeMembers::RemoveNodes([disk].into()),
            Some(Step::SetVoters(voters)) => {
                tracing::info!("the voters become disks {voters:?}");
                self.set_sole(false);
                ChangeMembers::ReplaceAllVoters(voters)
            }
        };
        self.raft.change_membership(change, true).await.map(drop).map_err(unavailable)
    }
}
