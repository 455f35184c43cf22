//! The calls on nodes and disks, which are described from the cluster's status.

use o3_access::{Action, Resource};
use o3_admin_api::*;
use o3_proto::{self as proto, DiskStatus, ErrorKind, NodeStatus};

use super::refusal::Result;
use super::request::Request;

pub async fn set_state(request: &Request<'_>, call: SetNodeState) -> Result<NodeInfo> {
    request.check(Action::SetNodeState, Resource::Service)?;
    let node = find_node(request, &call.node).await?;
    let state = match call.state {
        NodeState::Active => proto::NodeState::Active,
        NodeState::Maintenance => proto::NodeState::Maintenance,
        NodeState::Leaving => proto::NodeState::Leaving,
    };
    request.server.set_node_state(node.id, state).await?;
    Ok(NodeInfo { state: call.state, ..node })
}

pub async fn give_up(request: &Request<'_>, call: GiveUpNode) -> Result<NodeInfo> {
    request.check(Action::ClearLostData, Resource::Service)?;
    let node = find_node(request, &call.node).await?;
    request.server.give_up(node.id, None).await?;
    let disks = node.disks.into_iter().map(|disk| DiskInfo { given_up: true, ..disk }).collect();
    Ok(NodeInfo { state: NodeState::Leaving, disks, ..node })
}

pub async fn add_disk(request: &Request<'_>, call: AddDisk) -> Result<DiskInfo> {
    request.check(Action::AddDisk, Resource::Service)?;
    let node = find_node(request, &call.node).await?;
    let disk = request.server.add_disk(node.id, &call.path).await?;
    find_disk(request, disk).await
}

pub async fn remove_disk(request: &Request<'_>, call: RemoveDisk) -> Result<DiskInfo> {
    request.check(Action::RemoveDisk, Resource::Service)?;
    let disk = find_disk(request, call.disk).await?;
    request.server.remove_disk(disk.id).await?;
    Ok(DiskInfo { leaving: true, ..disk })
}

pub async fn give_up_disk(request: &Request<'_>, call: GiveUpDisk) -> Result<DiskInfo> {
    request.check(Action::ClearLostData, Resource::Service)?;
    let disk = find_disk(request, call.disk).await?;
    request.server.give_up(disk.node, Some(disk.id)).await?;
    Ok(DiskInfo { leaving: true, given_up: true, ..disk })
}

async fn all(request: &Request<'_>) -> Result<Vec<NodeInfo>> {
    Ok(request.store.status().await?.nodes.into_iter().map(describe).collect())
}

async fn find_node(request: &Request<'_>, name: &str) -> Result<NodeInfo> {
    // A wiped node's old id shares its address for a while. The newer is the one that runs there.
    let named = all(request).await?.into_iter().rfind(|node| node.id.to_string() == name || node.address == name);
    Ok(named.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no node has the id or address {name:?}")))?)
}

async fn find_disk(request: &Request<'_>, id: u64) -> Result<DiskInfo> {
    let found = all(request).await?.into_iter().flat_map(|node| node.disks).find(|disk| disk.id == id);
    Ok(found.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no disk has the id {id}")))?)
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
