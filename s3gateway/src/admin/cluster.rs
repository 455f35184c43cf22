//! The calls on the cluster as a whole.

use std::collections::BTreeMap;

use o3_proto::{self as proto, ErrorKind, NodeStatus};
use o3_store::DiskReport;

use super::api::{
    ClusterStatus, DiskFindings, Done, FinalizeUpgrade, Findings, Fsck, FsckFindings, GetStatus, NodeInfo, NodeState,
    SetNodeState,
};
use super::{Answer, Result, Session, disks};
use crate::access::{Action, Resource};
use crate::reply::Reply;

impl Answer for GetStatus {
    async fn answer(self, session: &Session<'_>) -> Result<ClusterStatus> {
        session.check(Action::GetClusterStatus, Resource::Service)?;
        let status = session.store.status().await?;
        Ok(ClusterStatus {
            cluster: format!("{:016x}", status.cluster),
            leader: status.leader,
            healthy: status.problems.is_empty(),
            finalized: session.store.view().await?.catalog().is_finalized(),
            problems: status.problems,
            weak_containers: status.weak_containers,
            weak_bytes: status.weak_bytes,
            unreadable_containers: status.unreadable_containers,
            nodes: status.nodes.into_iter().map(describe).collect(),
        })
    }
}

impl Answer for FinalizeUpgrade {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        session.check(Action::FinalizeUpgrade, Resource::Service)?;
        session.store.finalize_upgrade().await?;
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
        session.store.change(proto::SetNodeState { node: node.id, state: state.into() }).await?;
        Ok(NodeInfo { state: self.state, ..node })
    }
}

impl Answer for Fsck {
    async fn answer(self, session: &Session<'_>) -> Result<FsckFindings> {
        session.check(Action::CheckCluster, Resource::Service)?;
        let report = session.store.fsck().await?;
        let clean = report.is_clean();
        let disks: Vec<_> = report.disks.into_iter().map(findings).collect();
        let nodes = sum_by_node(&disks);
        Ok(FsckFindings {
            clean,
            problems: report.namespace.problems,
            objects: report.namespace.objects,
            bytes: report.namespace.bytes,
            dead_contents: report.namespace.dead_contents,
            garbage_bytes: nodes.iter().map(|node| node.garbage_bytes).sum(),
            damaged_blocks: nodes.iter().map(|node| node.damaged_blocks).sum(),
            unreadable_objects: report.unreadable.count,
            unreadable_keys: report.unreadable.paths,
            nodes,
            disks,
        })
    }
}

pub(super) async fn backup(session: &Session<'_>) -> Result<Reply> {
    session.check(Action::BackUp, Resource::Service)?;
    Ok(Reply::new(http::StatusCode::OK).with_unsized_stream(session.store.backup().await?))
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

fn findings(report: DiskReport) -> DiskFindings {
    let error = report.copies.as_ref().err().map(ToString::to_string);
    let copies = report.copies.unwrap_or_default();
    let damaged_blocks = copies.bad.iter().map(|bad| bad.offsets.len() as u64).sum();
    let (containers, garbage_bytes) = (copies.containers, copies.garbage_bytes);
    let found = Findings { id: report.disk, error, containers, garbage_bytes, damaged_blocks };
    DiskFindings { node: report.node, found }
}

fn sum_by_node(disks: &[DiskFindings]) -> Vec<Findings> {
    let mut nodes = BTreeMap::new();
    for DiskFindings { node, found } in disks {
        let sum = nodes.entry(node).or_insert_with(|| Findings { id: *node, ..Findings::default() });
        sum.error = sum.error.take().or_else(|| found.error.clone());
        sum.containers += found.containers;
        sum.garbage_bytes += found.garbage_bytes;
        sum.damaged_blocks += found.damaged_blocks;
    }
    nodes.into_values().collect()
}
