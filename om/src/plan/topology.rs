//! What the leader knows of the disks at one moment.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use o3_proto::{Container, NodeState, Replica, Roles};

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
pub struct DiskFacts {
    pub id: u64,
    pub node: u64,
    /// Empty for a node that shares its fate with no other.
    pub rack: String,
    pub roles: Roles,
    /// Its node's, unless the disk itself is leaving.
    pub state: NodeState,
    pub health: Health,
    /// A new leader has yet to hear of it. It may be given data, but no other replica is dropped on its account.
    pub unheard: bool,
    pub full: bool,
    pub failed: bool,
    pub capacity_bytes: u64,
    pub stored_bytes: u64,
}

impl DiskFacts {
    pub fn is_up(&self) -> bool {
        self.health == Health::Up
    }

    /// Whether it is known to serve what it has.
    pub fn is_working(&self) -> bool {
        self.is_up() && !self.unheard && !self.failed
    }

    pub fn is_staying(&self) -> bool {
        self.state != NodeState::Leaving
    }

    /// Whether it has a future.
    pub fn is_kept(&self) -> bool {
        self.is_staying() && self.health != Health::Lost && !self.failed
    }

    /// Whether its replicas are counted when repair asks whether a container has enough.
    pub fn keeps_data(&self) -> bool {
        self.roles.datanode && self.is_kept()
    }

    pub fn takes_data(&self) -> bool {
        self.keeps_data() && self.is_up() && self.state == NodeState::Active && !self.full
    }

    /// The same for the disks that a rack's failure takes together.
    pub fn rack_name(&self) -> (&str, u64) {
        (&self.rack, if self.rack.is_empty() { self.node } else { 0 })
    }

    /// The share of it that would be used with `more_bytes`.
    pub fn fullness(&self, more_bytes: i64) -> f64 {
        self.stored_bytes.saturating_add_signed(more_bytes) as f64 / self.capacity_bytes.max(1) as f64
    }
}

pub struct Topology {
    disks: BTreeMap<u64, DiskFacts>,
    /// The disks that take data, by rack and then by node.
    pub(super) racks: Vec<Vec<Vec<u64>>>,
    /// For each node that has any, how many of its disks take data or are expected to again.
    roomy_disks: Vec<usize>,
    /// How many disks of datanodes are not leaving.
    pub staying_disks: usize,
    /// Of the disks that take data, together.
    mean_fullness: f64,
}

impl Topology {
    pub fn new(disks: impl IntoIterator<Item = DiskFacts>) -> Self {
        let disks: BTreeMap<_, _> = disks.into_iter().map(|disk| (disk.id, disk)).collect();
        let (mut racks, mut roomy) = (BTreeMap::<_, BTreeMap<_, Vec<u64>>>::new(), BTreeMap::<_, usize>::new());
        let mut together = DiskFacts::default();
        for disk in disks.values().filter(|disk| disk.keeps_data() && !disk.full) {
            *roomy.entry(disk.node).or_default() += 1;
            if disk.takes_data() {
                racks.entry(disk.rack_name()).or_default().entry(disk.node).or_default().push(disk.id);
                together.stored_bytes += disk.stored_bytes;
                together.capacity_bytes += disk.capacity_bytes;
            }
        }
        Self {
            racks: racks.into_values().map(|nodes| nodes.into_values().collect()).collect(),
            roomy_disks: roomy.into_values().collect(),
            staying_disks: disks.values().filter(|disk| disk.roles.datanode && disk.is_staying()).count(),
            mean_fullness: together.fullness(0),
            disks,
        }
    }

    pub fn disks(&self) -> impl Iterator<Item = &DiskFacts> + Clone {
        self.disks.values()
    }

    pub fn disks_for_data(&self) -> usize {
        self.disks().filter(|disk| disk.keeps_data()).count()
    }

    /// A disk that has been forgotten is lost, and does nothing.
    pub fn disk(&self, id: u64) -> &DiskFacts {
        static FORGOTTEN: LazyLock<DiskFacts> =
            LazyLock::new(|| DiskFacts { state: NodeState::Leaving, health: Health::Lost, ..DiskFacts::default() });
        self.disks.get(&id).unwrap_or(&FORGOTTEN)
    }

    /// Whether a replica can be read in full right now.
    pub fn serves(&self, replica: &Replica) -> bool {
        replica.is_sound() && self.disk(replica.disk).is_working()
    }

    /// How many copies, or different shards, can be read right now.
    pub fn healthy_replicas(&self, container: &Container) -> usize {
        container.count_replicas(|replica| self.serves(replica))
    }

    /// A container makes do with fewer copies where there are too few disks, but never with fewer shards.
    pub fn wanted_replicas(&self, container: &Container) -> usize {
        let possible = if container.scheme().is_erasure_coded() { usize::MAX } else { self.staying_disks.max(1) };
        container.full_replicas().min(possible)
    }

    /// The most of these replicas that one node must have.
    pub fn least_per_node(&self, replicas: usize) -> usize {
        let holds_all = |&most: &usize| {
            self.roomy_disks.iter().take(replicas).map(|&disks| disks.min(most)).sum::<usize>() >= replicas
        };
        (1..replicas).find(holds_all).unwrap_or(replicas)
    }

    /// How many of `others` are on a disk's node, and how many in its rack.
    pub fn mates(&self, others: &[u64], disk: &DiskFacts) -> (usize, usize) {
        let count = |is_mate: &dyn Fn(&DiskFacts) -> bool| others.iter().filter(|&&id| is_mate(self.disk(id))).count();
        (count(&|other| other.node == disk.node), count(&|other| other.rack_name() == disk.rack_name()))
    }

    /// Whether a disk holds clearly more than its share.
    pub fn is_overfull(&self, disk: &DiskFacts) -> bool {
        disk.fullness(0) > 1.1 * self.mean_fullness
    }

    /// Takes account of a decision, for the next to build on.
    pub(super) fn add_stored_bytes(&mut self, disk: u64, bytes: i64) {
        self.disks.entry(disk).and_modify(|disk| disk.stored_bytes = disk.stored_bytes.saturating_add_signed(bytes));
    }
}
