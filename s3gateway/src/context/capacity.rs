//! The space of the cluster's disks that hold data.

use o3_proto::{NodeStatus, Status};

#[derive(Clone, Copy)]
pub struct Capacity {
    pub total_bytes: u64,
    pub free_bytes: u64,
    pub stored_bytes: u64,
}

impl Capacity {
    pub fn of(status: &Status) -> Self {
        let holds_data = |node: &&NodeStatus| node.node.as_ref().is_some_and(|node| node.roles().datanode);
        let sum = |bytes: fn(&NodeStatus) -> u64| status.nodes.iter().filter(holds_data).map(bytes).sum();
        Self {
            total_bytes: sum(|node| node.space.unwrap_or_default().total_bytes),
            free_bytes: sum(|node| node.space.unwrap_or_default().free_bytes),
            stored_bytes: sum(|node| node.stored_bytes),
        }
    }
}
