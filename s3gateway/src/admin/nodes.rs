//! Nodes and disks as the admin calls show them, read from the cluster's status.

use o3_admin_api::{DiskCondition, DiskInfo, NodeInfo, NodeState};
use o3_proto::{self as proto, DiskStatus, ErrorKind, NodeStatus};

use super::refusal::Result;
use super::request::Request;

async fn all(request: &Request<'_>) -> Result<Vec<NodeInfo>> {
    Ok(request.store.status().await?.nodes.into_iter().map(describe).collect())
}

pub async fn named(request: &Request<'_>, name: &str) -> Result<NodeInfo> {
    // A wiped node's old id shares its address for a while. The newer is the one that runs there.
    let named = all(request).await?.into_iter().rfind(|node| node.id.to_string() == name || node.address == name);
    Ok(named.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no node has the id or address {name:?}")))?)
}

pub async fn disk(request: &Request<'_>, id: u64) -> Result<DiskInfo> {
    let found = all(request).await?.into_iter().flat_map(|node| node.disks).find(|disk| disk.id == id);
    Ok(found.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no disk has the id {id}")))?)
}

/// Those that om counts on, and that work as far as is known.
pub async fn disks_for_data(request: &Request<'_>) -> Result<Vec<DiskInfo>> {
    let of_node = |status: NodeStatus| {
        let node = status.node.unwrap_or_default().id;
        status.disks.into_iter().filter(|disk| !disk.keeps_no_data).map(move |disk| describe_disk(node, disk))
    };
    let disks = request.store.status().await?.nodes.into_iter().flat_map(of_node);
    Ok(disks.filter(|disk| matches!(disk.condition, DiskCondition::Up | DiskCondition::Down)).collect())
}

pub fn describe(status: NodeStatus) -> NodeInfo {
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
        disks: status.disks.into_iter().map(|disk| describe_disk(node.id, disk)).collect(),
    }
}

fn describe_disk(node: u64, status: DiskStatus) -> DiskInfo {
    let space = status.space.unwrap_or_default();
    DiskInfo {
        id: status.id,
        node,
        condition: match status.condition() {
            proto::DiskCondition::Up => DiskCondition::Up,
            proto::DiskCondition::Down => DiskCondition::Down,
            proto::DiskCondition::Missing => DiskCondition::Missing,
            proto::DiskCondition::Failed => DiskCondition::Failed,
        },
        path: status.path,
        leaving: status.leaving,
        given_up: status.given_up,
        unchecked_containers: status.unchecked_containers,
        voter: status.voter,
        total_bytes: space.total_bytes,
        free_bytes: space.free_bytes,
        stored_bytes: status.stored_bytes,
        containers: status.containers,
        failure: Some(status.failure).filter(|failure| !failure.is_empty()),
    }
}
