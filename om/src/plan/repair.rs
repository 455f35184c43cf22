//! Decides which containers gain and lose replicas: first to make up for missing ones, then to even out the disks.

use std::collections::{BTreeMap, HashMap};

use o3_proto::limits::{MAX_DATA_SHARDS, MAX_PARITY_SHARDS};
use o3_proto::{ChangeReplicas, Container, Replica, Result};
use rand::Rng;

use super::{DiskFacts, Topology, placement};

/// What one disk may have waiting to be copied to it. Little, so that new damage can go ahead of old.
const MAX_INCOMING_BYTES: u64 = 2 << 30;
const MAX_INCOMING_CONTAINERS: usize = 64;
const MAX_CHANGES: usize = 1000;
/// How many of an overfull disk's containers, and how many of the emptiest disks, are tried for a move.
const MOVE_CANDIDATES: usize = 32;
const MAX_REPLICAS: usize = (MAX_DATA_SHARDS + MAX_PARITY_SHARDS) as usize;

/// The indexes through which a plan looks only at the containers that may need it.
pub trait Inventory {
    /// Those with this many sound replicas that merely lack replicas, or else that have bad or spare ones.
    fn under_replicated(&self, healthy: usize, only_short: bool) -> Result<Vec<Container>>;
    /// Those that should have this many replicas, and that have more than `most` on one node.
    fn mis_replicated(&self, replicas: usize, most: usize) -> Result<Vec<Container>>;
    /// Up to `limit` of a disk's containers, starting anywhere.
    fn held_by(&self, disk: u64, limit: usize) -> Result<Vec<Container>>;
}

/// Those that are under- or mis-replicated, or have a replica on a disk that `is_trouble`, the most endangered first.
pub fn troubled(
    topology: &Topology,
    inventory: &impl Inventory,
    is_trouble: impl Fn(&DiskFacts) -> bool,
) -> Result<Vec<Container>> {
    let mut found = Vec::new();
    for count in 0..=MAX_REPLICAS {
        found.extend(inventory.under_replicated(count, false)?);
        if count < topology.staying_disks {
            found.extend(inventory.under_replicated(count, true)?);
        }
        if topology.least_per_node(count) < count {
            found.extend(inventory.mis_replicated(count, topology.least_per_node(count))?);
        }
    }
    for disk in topology.disks().filter(|disk| disk.stored_bytes > 0 && is_trouble(disk)) {
        found.extend(inventory.held_by(disk.id, usize::MAX)?);
    }
    let margin =
        |container: &Container| topology.healthy_replicas(container) as isize - container.read_quorum() as isize;
    let ranked = found.into_iter().map(|container| ((margin(&container), container.id), container));
    Ok(ranked.collect::<BTreeMap<_, _>>().into_values().collect())
}

pub fn plan(topology: Topology, inventory: &impl Inventory, rng: &mut impl Rng) -> Result<Vec<ChangeReplicas>> {
    let mut troubled = troubled(&topology, inventory, |disk| !disk.keeps_data())?;
    troubled.retain(Container::is_closed);
    let mut planner = Planner { topology, incoming: HashMap::new(), changes: Vec::new() };
    for container in &troubled {
        for replica in container.replicas.iter().filter(|replica| replica.stale) {
            planner.note_incoming(replica.disk, container);
        }
    }
    for container in &troubled {
        if planner.changes.len() < MAX_CHANGES {
            planner.repair(container, rng);
        }
    }
    if planner.changes.is_empty() && planner.incoming.keys().all(|&disk| !planner.topology.disk(disk).is_up()) {
        planner.rebalance(inventory)?;
    }
    Ok(planner.changes)
}

struct Planner {
    topology: Topology,
    /// The containers and bytes that each disk has yet to fetch.
    incoming: HashMap<u64, (usize, u64)>,
    changes: Vec<ChangeReplicas>,
}

impl Planner {
    /// Full copies are all of one shard, which should be in many replicas. Under an erasure code each should be in one.
    fn repair(&mut self, container: &Container, rng: &mut impl Rng) {
        let topology = &self.topology;
        let is_kept = |replica: &&Replica| {
            topology.disk(replica.disk).keeps_data() && (replica.is_sound() || !topology.disk(replica.disk).full)
        };
        let mut holders: Vec<u64> = container.replicas.iter().filter(is_kept).map(|replica| replica.disk).collect();
        let has_source =
            container.count_replicas(|replica| topology.disk(replica.disk).is_up()) >= container.read_quorum();
        let (shards, copies) = container.scheme().shards_and_copies();
        let (mut add, mut drop) = (Vec::new(), Vec::new());
        for shard in 0..shards {
            let (kept, unwanted): (Vec<&Replica>, Vec<_>) =
                container.replicas.iter().filter(|replica| replica.shard == shard).partition(is_kept);
            for _ in (kept.len()..copies).filter(|_| has_source) {
                let Some(disk) = self.another_disk(container, &holders, rng) else { break };
                holders.push(disk);
                add.push((disk, shard));
            }
            // A replica goes only once others serve in its place. A lost disk's is kept while there is nowhere else to go.
            let mut serving: Vec<u64> =
                kept.iter().filter(|replica| topology.serves(replica)).map(|replica| replica.disk).collect();
            if serving.len() >= copies.min(topology.wanted_replicas(container)) {
                drop.extend(unwanted.iter().map(|replica| replica.disk));
            }
            if serving.len() >= copies {
                let is_stuck = |replica: &&&Replica| !replica.is_sound() && !topology.disk(replica.disk).is_up();
                drop.extend(kept.iter().filter(is_stuck).map(|replica| replica.disk));
            }
            while serving.len() > copies
                && let Some(spare) = placement::most_dispensable(topology, &holders, &serving)
            {
                serving.retain(|&disk| disk != spare);
                holders.retain(|&disk| disk != spare);
                drop.push(spare);
            }
        }
        if add.is_empty() && drop.is_empty() {
            add.extend(self.spread(container, &holders, rng));
        }
        self.change(container, add, drop);
    }

    /// A new replica for a shard that is on a node that has too many. Once that is filled, `repair` drops the old one.
    fn spread(&self, container: &Container, holders: &[u64], rng: &mut impl Rng) -> Option<(u64, u32)> {
        if !self.is_whole(container)
            || container.most_per_node() <= self.topology.least_per_node(container.full_replicas())
        {
            return None;
        }
        let source = container.replica_on(placement::most_dispensable(&self.topology, holders, holders)?)?;
        Some((self.another_disk(container, holders, rng)?, source.shard))
    }

    /// A busy disk is waited for, rather than passed over for one in a worse place.
    fn another_disk(&self, container: &Container, holders: &[u64], rng: &mut impl Rng) -> Option<u64> {
        let most_per_node = self.topology.least_per_node(container.full_replicas());
        let usable = |disk: &DiskFacts| container.replica_on(disk.id).is_none();
        placement::choose(&self.topology, holders, most_per_node, usable, rng).filter(|&disk| self.can_fetch(disk))
    }

    /// Adds a replica on an emptier disk. Once that is filled, `repair` drops the fuller disk's.
    fn rebalance(&mut self, inventory: &impl Inventory) -> Result<()> {
        let mut by_fullness: Vec<_> = self.topology.disks().filter(|disk| disk.takes_data()).collect();
        by_fullness.sort_by(|a, b| a.fullness(0).total_cmp(&b.fullness(0)));
        let emptiest: Vec<u64> = by_fullness.iter().take(MOVE_CANDIDATES).map(|disk| disk.id).collect();
        let floor = by_fullness.first().map_or(0.0, |disk| disk.fullness(0));
        let uneven =
            self.topology.disks().filter(|disk| disk.keeps_data() && disk.is_up() && disk.fullness(0) > 1.2 * floor);
        let mut sources: Vec<_> = uneven.collect();
        sources.sort_by(|a, b| b.fullness(0).total_cmp(&a.fullness(0)));
        for source in sources.iter().take(MOVE_CANDIDATES).map(|disk| disk.id).collect::<Vec<_>>() {
            for container in inventory.held_by(source, MOVE_CANDIDATES)? {
                let Some(&replica) = container.replica_on(source) else { continue };
                if let Some(&target) = emptiest.iter().find(|&&target| self.should_move(&container, replica, target)) {
                    self.change(&container, vec![(target, replica.shard)], Vec::new());
                    self.topology.add_stored_bytes(source, -(container.replica_bytes() as i64));
                }
            }
        }
        Ok(())
    }

    fn should_move(&self, container: &Container, source: Replica, target: u64) -> bool {
        let (topology, bytes) = (&self.topology, container.replica_bytes() as i64);
        let with_target = |counts: &dyn Fn(&&Replica) -> bool| -> Vec<u64> {
            container.replicas.iter().filter(counts).map(|replica| replica.disk).chain([target]).collect()
        };
        let (holders, rivals) = (with_target(&|_| true), with_target(&|replica| replica.shard == source.shard));
        container.is_closed()
            && self.is_whole(container)
            && container.replica_on(target).is_none()
            && self.can_fetch(target)
            && topology.disk(source.disk).fullness(-bytes) >= topology.disk(target).fullness(bytes)
            && placement::most_dispensable(topology, &holders, &rivals) == Some(source.disk)
            && self.changes.iter().all(|change| change.container != container.id)
    }

    fn is_whole(&self, container: &Container) -> bool {
        container.replicas.len() == container.full_replicas()
            && self.topology.healthy_replicas(container) == container.full_replicas()
    }

    fn change(&mut self, container: &Container, add: Vec<(u64, u32)>, drop: Vec<u64>) {
        let (add, shards): (Vec<_>, _) = add.into_iter().unzip();
        for &disk in &add {
            self.note_incoming(disk, container);
            self.topology.add_stored_bytes(disk, container.replica_bytes() as i64);
        }
        drop.iter().for_each(|&disk| self.topology.add_stored_bytes(disk, -(container.replica_bytes() as i64)));
        if !add.is_empty() || !drop.is_empty() {
            let Container { id, revision, .. } = *container;
            self.changes.push(ChangeReplicas { container: id, revision, add, drop, shards });
        }
    }

    fn note_incoming(&mut self, disk: u64, container: &Container) {
        // What cannot be fetched from anywhere must not hold up what can.
        if self.topology.healthy_replicas(container) >= container.read_quorum() {
            let (containers, bytes) = self.incoming.entry(disk).or_default();
            *containers += 1;
            *bytes += container.replica_bytes();
        }
    }

    fn can_fetch(&self, disk: u64) -> bool {
        let (containers, bytes) = self.incoming.get(&disk).copied().unwrap_or_default();
        containers < MAX_INCOMING_CONTAINERS && bytes < MAX_INCOMING_BYTES
    }
}
