//! The calls on the cluster as a whole.

use o3_access::{Action, Resource};
use o3_admin_api::{
    ClusterStatus, DiskInfo, Done, FinalizeUpgrade, GetStatus, GiveUpNode, JobInfo, JobList, ListJobs, NodeInfo,
    NodeState, SetNodeState,
};
use o3_proto as proto;

use super::nodes;
use super::refusal::Result;
use super::request::{Answer, Request};
use crate::http::Reply;

impl Answer for GetStatus {
    async fn answer(self, request: &Request<'_>) -> Result<ClusterStatus> {
        request.check(Action::GetClusterStatus, Resource::Service)?;
        let status = request.store.status().await?;
        let failing_jobs = status.nodes.iter().flat_map(|it| {
            let node = it.node.as_ref().map_or(0, |node| node.id);
            it.failing_jobs.iter().map(move |job| JobInfo::new(node, job.clone()))
        });
        Ok(ClusterStatus {
            failing_jobs: failing_jobs.collect(),
            cluster: format!("{:016x}", status.cluster),
            leader: status.leader,
            healthy: status.problems.is_empty(),
            finalized: request.store.view().await?.catalog().is_finalized(),
            problems: status.problems,
            weak_containers: status.under_replicated_containers,
            weak_bytes: status.under_replicated_bytes,
            unreadable_containers: status.unreadable_containers,
            away_containers: status.away_containers,
            lost_containers: status.lost_containers,
            nodes: status.nodes.into_iter().map(nodes::describe).collect(),
        })
    }
}

impl Answer for ListJobs {
    async fn answer(self, request: &Request<'_>) -> Result<JobList> {
        request.check(Action::GetClusterStatus, Resource::Service)?;
        let mut list = JobList { jobs: Vec::new(), unanswered: Vec::new() };
        for (node, reply) in request.server.jobs_of_all_nodes().await? {
            match reply {
                Ok(reply) => list.jobs.extend(reply.jobs.into_iter().map(|job| JobInfo::new(node, job))),
                Err(error) => list.unanswered.push(format!("node {node} did not list its jobs: {error}")),
            }
        }
        Ok(list)
    }
}

impl Answer for FinalizeUpgrade {
    async fn answer(self, request: &Request<'_>) -> Result<Done> {
        request.check(Action::FinalizeUpgrade, Resource::Service)?;
        request.server.finalize_upgrade().await?;
        Ok(Done {})
    }
}

impl Answer for SetNodeState {
    async fn answer(self, request: &Request<'_>) -> Result<NodeInfo> {
        request.check(Action::SetNodeState, Resource::Service)?;
        let node = nodes::named(request, &self.node).await?;
        let state = match self.state {
            NodeState::Active => proto::NodeState::Active,
            NodeState::Maintenance => proto::NodeState::Maintenance,
            NodeState::Leaving => proto::NodeState::Leaving,
        };
        request.server.set_node_state(node.id, state).await?;
        Ok(NodeInfo { state: self.state, ..node })
    }
}

impl Answer for GiveUpNode {
    async fn answer(self, request: &Request<'_>) -> Result<NodeInfo> {
        request.check(Action::ClearLostData, Resource::Service)?;
        let node = nodes::named(request, &self.node).await?;
        request.server.give_up(node.id, None).await?;
        let disks = node.disks.into_iter().map(|disk| DiskInfo { given_up: true, ..disk }).collect();
        Ok(NodeInfo { state: NodeState::Leaving, disks, ..node })
    }
}

pub(super) async fn backup(request: &Request<'_>) -> Result<Reply> {
    request.check(Action::BackUp, Resource::Service)?;
    Ok(Reply::new(http::StatusCode::OK).with_unsized_stream(request.server.backup().await?))
}
