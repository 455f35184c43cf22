//! The calls on the cluster as a whole.

use o3_access::{Action, Resource};
use o3_admin_api::{
    ClusterStatus, DiskInfo, Done, FinalizeUpgrade, GetStatus, GiveUpNode, JobInfo, JobList, ListJobs, NodeInfo,
    NodeState, SetNodeState,
};
use o3_proto as proto;
use o3_proto::{ErrorKind, NodeStatus};

use super::disks;
use super::refusal::Result;
use super::session::{Answer, Session};
use crate::http::Reply;

impl Answer for GetStatus {
    async fn answer(self, session: &Session<'_>) -> Result<ClusterStatus> {
        session.check(Action::GetClusterStatus, Resource::Service)?;
        let status = session.store.status().await?;
        let failing_jobs = status.nodes.iter().flat_map(|it| {
            let node = it.node.as_ref().map_or(0, |node| node.id);
            it.failing_jobs.iter().map(move |job| JobInfo::new(node, job.clone()))
        });
        Ok(ClusterStatus {
            failing_jobs: failing_jobs.collect(),
            cluster: format!("{:016x}", status.cluster),
            leader: status.leader,
            healthy: status.problems.is_empty(),
            finalized: session.store.view().await?.catalog().is_finalized(),
            problems: status.problems,
            weak_containers: status.under_replicated_containers,
            weak_bytes: status.under_replicated_bytes,
            unreadable_containers: status.unreadable_containers,
            away_containers: status.away_containers,
            lost_containers: status.lost_containers,
            nodes: status.nodes.into_iter().map(describe).collect(),
        })
    }
}

impl Answer for ListJobs {
    async fn answer(self, session: &Session<'_>) -> Result<JobList> {
        session.check(Action::GetClusterStatus, Resource::Service)?;
        let mut list = JobList { jobs: Vec::new(), unanswered: Vec::new() };
        for (node, reply) in session.server.jobs_of_all_nodes().await? {
            match reply {
                Ok(reply) => list.jobs.extend(reply.jobs.into_iter().map(|job| JobInfo::new(node, job))),
                Err(error) => list.unanswered.push(format!("node {node} did not list its jobs: {error}")),
            }
        }
        Ok(list)
    }
}

impl Answer for FinalizeUpgrade {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        session.check(Action::FinalizeUpgrade, Resource::Service)?;
        session.server.finalize_upgrade().await?;
        Ok(Done {})
    }
}

impl Answer for SetNodeState {
    async fn answer(self, session: &Session<'_>) -> Result<NodeInfo> {
        session.check(Action::SetNodeState, Resource::Service)?;
        let node = node_named(session, &self.node).await?;
        if self.state == NodeState::Leaving {
            disks::check_spare(session, &format!("node {}", node.id), |disk| disk.node == node.id).await?;
        }
        let state = match self.state {
            NodeState::Active => proto::NodeState::Active,
            NodeState::Maintenance => proto::NodeState::Maintenance,
            NodeState::Leaving => proto::NodeState::Leaving,
        };
        session.server.set_node_state(node.id, state).await?;
        Ok(NodeInfo { state: self.state, ..node })
    }
}

impl Answer for GiveUpNode {
    async fn answer(self, session: &Session<'_>) -> Result<NodeInfo> {
        session.check(Action::ClearLostData, Resource::Service)?;
        session.store.view().await?.catalog().require_finalized("giving up a node")?;
        let node = node_named(session, &self.node).await?;
        session.server.give_up(node.id, None).await?;
        let disks = node.disks.into_iter().map(|disk| DiskInfo { given_up: true, ..disk }).collect();
        Ok(NodeInfo { state: NodeState::Leaving, disks, ..node })
    }
}

pub(super) async fn backup(session: &Session<'_>) -> Result<Reply> {
    session.check(Action::BackUp, Resource::Service)?;
    Ok(Reply::new(http::StatusCode::OK).with_unsized_stream(session.server.backup().await?))
}

pub(super) async fn nodes(session: &Session<'_>) -> Result<Vec<NodeInfo>> {
    Ok(session.store.status().await?.nodes.into_iter().map(describe).collect())
}

pub(super) async fn node_named(session: &Session<'_>, name: &str) -> Result<NodeInfo> {
    // A wiped node's old id shares its address for a while. The newer is the one that runs there.
    let named = nodes(session).await?.into_iter().rfind(|node| node.id.to_string() == name || node.address == name);
    Ok(named.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no node has the id or address {name:?}")))?)
}

fn describe(status: NodeStatus) -> NodeInfo {
    let node = status.node.unwrap_or_default();
    let (roles, space) = (node.roles(), status.space.unwrap_or_default());
    let roles = [(roles.om, "om"), (roles.datanode, "datanode"), (roles.gateway, "gateway")];
    NodeInfo {
        id: node.id,
        address: node.address().into(),
        rack: node.rack().into(),
        roles: roles.into_iter().filter(|(held, _)| *held).map(|(_, name)| name.into()).collect(),
        state: match node.state() {
            proto::NodeState::Active => NodeState::Active,
            proto::NodeState::Maintenance => NodeState::Maintenance,
            proto::NodeState::Leaving => NodeState::Leaving,
        },
        version: node.profile.unwrap_or_default().version,
        up: status.up,
        voter: status.voter,
        total_bytes: space.total_bytes,
        free_bytes: space.free_bytes,
        stored_bytes: status.stored_bytes,
        containers: status.containers,
        disks: status.disks.into_iter().map(|disk| disks::describe(node.id, disk)).collect(),
    }
}
