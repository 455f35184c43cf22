//! Runs the planners against a model cluster, from seeds.

mod repairs;
mod spreading;
mod votes;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use o3_proto::*;
use rand::prelude::*;

use super::repair::Inventory;
use super::voters::{Group, Step};
use super::*;
use crate::db::{Key, row};

struct Cluster {
    rng: StdRng,
    disks: BTreeMap<u64, DiskFacts>,
    containers: BTreeMap<u64, Container>,
    /// The indexes that om keeps.
    holdings: BTreeSet<(u64, u64)>,
    concerns: BTreeMap<Key, u64>,
    /// How many containers the planner has been shown, and how many replicas it has had filled.
    examined: Cell<usize>,
    copied: usize,
}

impl Inventory for Cluster {
    fn under_replicated(&self, healthy: usize, only_short: bool) -> Result<Vec<Container>> {
        let class = row::under_replicated_class(healthy, only_short);
        Ok(self.indexed(class.clone()..class.end()))
    }

    fn mis_replicated(&self, replicas: usize, most: usize) -> Result<Vec<Container>> {
        Ok(self.indexed(row::mis_replicated_class(replicas, most + 1)..row::mis_replicated_class(replicas + 1, 0)))
    }

    fn held_by(&self, disk: u64, limit: usize) -> Result<Vec<Container>> {
        let mut held = self.containers_of(disk);
        held.shuffle(&mut StdRng::seed_from_u64(self.examined.get() as u64));
        Ok(self.show(held.into_iter().take(limit)))
    }
}

impl Cluster {
    /// With one disk and ten containers of three copies a node.
    fn new(seed: u64, nodes: u64, racks: u64) -> Self {
        let mut cluster = Self::empty(seed, nodes, 1, racks);
        cluster.fill(None, 10);
        cluster
    }

    fn empty(seed: u64, nodes: u64, disks: u64, racks: u64) -> Self {
        let (rng, examined) = (StdRng::seed_from_u64(seed), Cell::new(0));
        let (containers, holdings, concerns) = Default::default();
        let mut cluster = Self { rng, disks: [].into(), containers, holdings, concerns, examined, copied: 0 };
        (0..nodes).for_each(|_| cluster.add_node(disks, racks));
        cluster
    }

    /// Places containers as each node's gateway would.
    fn fill(&mut self, scheme: Option<Scheme>, rounds: usize) {
        for _ in 0..rounds {
            let topology = self.topology();
            for writer in self.nodes() {
                let placed =
                    placement::place(&topology, writer, &PlaceContainer { scheme, avoid: Vec::new() }, &mut self.rng)
                        .unwrap();
                let shards = (0..Scheme::of(scheme).shards_and_copies().0).cycle();
                let replicas = placed
                    .into_iter()
                    .zip(shards)
                    .map(|(disk, shard)| Replica::new(disk, topology.disk(disk).node, shard));
                let (id, live_bytes) = (self.containers.len() as u64 + 1, self.rng.random_range(1 << 28..1 << 30));
                self.save(Container {
                    id,
                    scheme,
                    replicas: replicas.collect(),
                    live_blocks: 1,
                    live_bytes,
                    ..Container::default()
                });
            }
        }
    }

    fn add_node(&mut self, disks: u64, racks: u64) {
        let (node, roles) = (self.disks.len() as u64 + 1, Roles { om: true, datanode: true, gateway: true });
        let rack = if racks == 0 { String::new() } else { format!("rack {}", (node / disks) % racks) };
        let facts = DiskFacts { node, rack, roles, capacity_bytes: 1 << 40, ..DiskFacts::default() };
        self.disks.extend((node..node + disks).map(|id| (id, DiskFacts { id, ..facts.clone() })));
    }

    fn nodes(&self) -> BTreeSet<u64> {
        self.disks.values().map(|disk| disk.node).collect()
    }

    fn disk(&mut self, id: u64) -> &mut DiskFacts {
        self.disks.get_mut(&id).unwrap()
    }

    fn topology(&self) -> Topology {
        Topology::new(self.disks.values().cloned())
    }

    fn containers_of(&self, disk: u64) -> Vec<u64> {
        self.holdings.range((disk, 0)..(disk + 1, 0)).map(|(_, id)| *id).collect()
    }

    fn indexed(&self, rows: Range<Key>) -> Vec<Container> {
        self.show(self.concerns.range(rows).map(|(_, &id)| id))
    }

    fn show(&self, ids: impl Iterator<Item = u64>) -> Vec<Container> {
        ids.inspect(|_| self.examined.update(|count| count + 1)).map(|id| self.containers[&id].clone()).collect()
    }

    fn save(&mut self, container: Container) {
        if let Some(old) = self.containers.remove(&container.id) {
            row::concerns(&old).for_each(|row| assert_eq!(self.concerns.remove(&row), Some(old.id)));
            for replica in &old.replicas {
                self.holdings.remove(&(replica.disk, old.id));
                self.disk(replica.disk).stored_bytes -= old.replica_bytes();
            }
        }
        self.concerns.extend(row::concerns(&container).map(|row| (row, container.id)));
        for replica in &container.replicas {
            self.holdings.insert((replica.disk, container.id));
            self.disk(replica.disk).stored_bytes += container.replica_bytes();
        }
        self.containers.insert(container.id, container);
    }

    /// One plan, and some of the repairs that are due. Returns whether there was anything to do.
    fn round(&mut self) -> bool {
        let (topology, mut rng) = (self.topology(), StdRng::from_rng(&mut self.rng));
        let changes = repair::plan(self.topology(), self, &mut rng).unwrap();
        let mut busy = !changes.is_empty();
        for change in changes {
            let mut container = self.containers[&change.container].clone();
            let before = topology.healthy_replicas(&container).min(topology.wanted_replicas(&container));
            assert!(
                change.add.iter().all(|&disk| topology.disk(disk).takes_data() && container.replica_on(disk).is_none())
            );
            container.replicas.retain(|replica| !change.drop.contains(&replica.disk));
            for (&disk, &shard) in change.add.iter().zip(&change.shards) {
                container.replicas.push(Replica { stale: true, ..Replica::new(disk, topology.disk(disk).node, shard) });
            }
            assert!(topology.healthy_replicas(&container) >= before, "{change:?}");
            self.copied += change.add.len();
            self.save(container);
        }
        for id in self.concerns.values().copied().collect::<Vec<_>>() {
            let mut container = self.containers[&id].clone();
            let has_source = topology.healthy_replicas(&container) >= container.read_quorum();
            let is_mendable =
                |replica: &&mut Replica| has_source && !replica.is_sound() && topology.disk(replica.disk).is_up();
            for replica in container.replicas.iter_mut().filter(is_mendable) {
                busy = true;
                if rng.random_bool(0.6) {
                    (replica.stale, replica.damaged) = (false, false);
                }
            }
            self.save(container);
        }
        busy
    }

    fn settle(&mut self) {
        (self.copied, self.examined) = (0, Cell::new(0));
        assert!((0..2000).any(|_| !self.round()), "the planner never comes to rest");
    }

    fn assert_at_wanted_replicas(&self, racks: usize) {
        let topology = self.topology();
        for container in self.containers.values() {
            let full = container.full_replicas();
            assert_eq!((topology.healthy_replicas(container), container.replicas.len()), (full, full), "{container:?}");
            assert!(container.replicas.iter().all(|replica| topology.disk(replica.disk).keeps_data()));
            assert_eq!(container.most_per_node(), topology.least_per_node(full), "{container:?}");
            let used: BTreeSet<_> =
                container.replicas.iter().map(|replica| &topology.disk(replica.disk).rack).collect();
            assert!(used.len() >= racks.min(full), "{container:?}");
        }
    }

    /// Carries out the voters' plan until it rests. A learner takes one step to catch up.
    fn settle_voters(&self, group: &mut Group, wanted: usize) {
        let topology = self.topology();
        let is_sound = |id: &u64| topology.disk(*id).is_up() && !topology.disk(*id).failed;
        for _ in 0..30 {
            group.caught_up.retain(is_sound);
            match voters::plan(&topology, group, wanted) {
                None => return,
                Some(Step::AddLearner(disk)) => assert!(group.learners.insert(disk) && !group.voters.contains(&disk)),
                Some(Step::RemoveLearner(disk)) => assert!(group.learners.remove(&disk)),
                Some(Step::TransferLeader(disk)) => group.leader = *group.voters.get(&disk).unwrap(),
                Some(Step::Wait) => group.caught_up = &group.voters | &group.learners,
                Some(Step::SetVoters(voters)) => {
                    assert!([1, 3, 5].contains(&voters.len()));
                    assert!(voters.difference(&group.voters).all(|new| group.caught_up.contains(new)));
                    group.learners = &(&group.voters | &group.learners) - &voters;
                    group.leader = *voters.get(&group.leader).or(voters.iter().find(|id| is_sound(id))).unwrap();
                    group.voters = voters;
                }
            }
        }
        panic!("the voters never come to rest: {group:?}");
    }
}

fn sole_voter() -> Group {
    Group { leader: 1, voters: [1].into(), caught_up: [1].into(), ..Group::default() }
}
