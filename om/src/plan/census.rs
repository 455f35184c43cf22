//! What the leader knows of the nodes at one moment.

use std::collections::BTreeMap;

use o3_proto::{Container, NodeState, Roles, Slot};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Up,
    /// Silent, and expected back.
    Down,
    /// Silent for so long that its work is given to others.
    Lost,
}

#[derive(Clone, Debug, Default)]
pub struct NodeFacts {
    pub id: u64,
    /// Empty for a node that shares its fate with no other.
    pub rack: String,
    pub roles: Roles,
    pub state: NodeState,
    pub health: Health,
    /// A new leader has yet to hear it. It may be given data, but no other copy is dropped on its account.
    pub unheard: bool,
    pub disk_full: bool,
    pub disk_failed: bool,
    pub capacity_bytes: u64,
    pub stored_bytes: u64,
}

impl NodeFacts {
    pub fn is_up(&self) -> bool {
        self.health == Health::Up
    }

    pub fn is_staying(&self) -> bool {
        self.state != NodeState::Leaving
    }

    /// Whether its copies count towards their containers' strength.
    pub fn keeps_data(&self) -> bool {
        self.roles.datanode && self.is_staying() && self.health != Health::Lost && !self.disk_failed
    }

    pub fn takes_data(&self) -> bool {
        self.keeps_data() && self.is_up() && self.state == NodeState::Active && !self.disk_full
    }

    pub fn shares_rack_with(&self, other: &Self) -> bool {
        self.id == other.id || (!self.rack.is_empty() && self.rack == other.rack)
    }

    /// The share of its disk that it would use with `more_bytes`.
    pub fn fullness(&self, more_bytes: i64) -> f64 {
        self.stored_bytes.saturating_add_signed(more_bytes) as f64 / self.capacity_bytes.max(1) as f64
    }
}

pub struct Census {
    nodes: BTreeMap<u64, NodeFacts>,
    /// The nodes that take data, by rack.
    pub(super) racks: Vec<Vec<u64>>,
    /// How many datanodes are not leaving.
    pub staying_datanodes: usize,
    /// Of the nodes that take data, together.
    pub(super) mean_fullness: f64,
}

impl Census {
    pub fn new(nodes: impl IntoIterator<Item = NodeFacts>) -> Self {
        let nodes: BTreeMap<_, _> = nodes.into_iter().map(|node| (node.id, node)).collect();
        let mut racks = BTreeMap::<_, Vec<u64>>::new();
        let mut together = NodeFacts::default();
        for node in nodes.values().filter(|node| node.takes_data()) {
            racks
                .entry((node.rack.as_str(), if node.rack.is_empty() { node.id } else { 0 }))
                .or_default()
                .push(node.id);
            together.stored_bytes += node.stored_bytes;
            together.capacity_bytes += node.capacity_bytes;
        }
        Self {
            racks: racks.into_values().collect(),
            staying_datanodes: nodes.values().filter(|node| node.roles.datanode && node.is_staying()).count(),
            mean_fullness: together.fullness(0),
            nodes,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeFacts> + Clone {
        self.nodes.values()
    }

    /// A node that has been forgotten is lost, and does nothing.
    pub fn node(&self, id: u64) -> &NodeFacts {
        static FORGOTTEN: std::sync::LazyLock<NodeFacts> = std::sync::LazyLock::new(|| NodeFacts {
            state: NodeState::Leaving,
            health: Health::Lost,
            ..NodeFacts::default()
        });
        self.nodes.get(&id).unwrap_or(&FORGOTTEN)
    }

    /// Whether a slot can be read in full right now.
    pub fn serves(&self, slot: &Slot) -> bool {
        let node = self.node(slot.node);
        slot.is_sound() && node.is_up() && !node.unheard && !node.disk_failed
    }

    /// How many serving copies make a container's full strength, with the datanodes that there are.
    pub fn full_strength(&self, container: &Container) -> usize {
        container.copies().min(self.staying_datanodes).max(1)
    }

    /// Whether a node holds clearly more than its share.
    pub fn is_overfull(&self, node: &NodeFacts) -> bool {
        node.fullness(0) > 1.1 * self.mean_fullness
    }

    /// Takes account of a decision, for the next to build on.
    pub(super) fn add_stored_bytes(&mut self, node: u64, bytes: i64) {
        self.nodes.entry(node).and_modify(|node| node.stored_bytes = node.stored_bytes.saturating_add_signed(bytes));
    }
}
