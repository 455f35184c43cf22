//! The calls on the cluster as a whole.

use o3_access::{Action, Resource};
use o3_admin_api::*;

use super::nodes;
use super::refusal::Result;
use super::request::Request;
use crate::http::Reply;

pub async fn status(request: &Request<'_>, _: GetStatus) -> Result<ClusterStatus> {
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

pub async fn jobs(request: &Request<'_>, _: ListJobs) -> Result<JobList> {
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

pub async fn finalize(request: &Request<'_>, _: FinalizeUpgrade) -> Result<Done> {
    request.check(Action::FinalizeUpgrade, Resource::Service)?;
    request.server.finalize_upgrade().await?;
    Ok(Done {})
}

pub async fn backup(request: &Request<'_>) -> Result<Reply> {
    request.check(Action::BackUp, Resource::Service)?;
    Ok(Reply::new(http::StatusCode::OK).with_unsized_stream(request.server.backup().await?))
}
