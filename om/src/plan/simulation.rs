//! Runs the planners against a model cluster, from seeds.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use o3_proto::*;
use rand::prelude::*;

use super::repair::Inventory;
use super::voters::{Group, Step};
use super::*;
use crate::db::{Key, keys};

struct Cluster {
    rng: StdRng,
    nodes: BTreeMap<u64, NodeFacts>,
    containers: BTreeMap<u64, Container>,
    /// The indexes that om keeps.
    holdings: BTreeSet<(u64, u64)>,
    weak: BTreeMap<Key, u64>,
    /// How many containers the planner has been shown, and how many copies it has had made.
    examined: Cell<usize>,
    copied: usize,
}

impl Inventory for Cluster {
    fn weak(&self, sound: usize, only_short: bool) -> Result<Vec<Container>> {
        let class = keys::weak_class(sound, only_short);
        Ok(self.show(self.weak.range(class.clone()..class.end()).map(|(_, &id)| id)))
    }

    fn held_by(&self, node: u64, limit: usize) -> Result<Vec<Container>> {
        let mut held = self.containers_of(node);
        held.shuffle(&mut StdRng::seed_from_u64(self.examined.get() as u64));
        Ok(self.show(held.into_iter().take(limit)))
    }
}

impl Cluster {
    /// With ten containers a node, placed as gateways would place them.
    fn new(seed: u64, nodes: u64, racks: u64) -> Self {
        let (rng, examined) = (StdRng::seed_from_u64(seed), Cell::new(0));
        let mut cluster = Self {
            rng,
            nodes: [].into(),
            containers: [].into(),
            holdings: [].into(),
            weak: [].into(),
            examined,
            copied: 0,
        };
        (0..nodes).for_each(|_| cluster.add_node(racks));
        for round in 0..10 {
            let census = cluster.census();
            for writer in 1..=nodes {
                let placed = placement::place(&census, writer, &Place::default(), &mut cluster.rng).unwrap();
                let slots = placed.into_iter().map(|node| Slot { node, ..Slot::default() }).collect();
                let (id, live_bytes) = (round * nodes + writer, cluster.rng.random_range(1 << 28..1 << 30));
                cluster.save(Container { id, slots, live_blocks: 1, live_bytes, ..Container::default() });
            }
        }
        cluster
    }

    fn add_node(&mut self, racks: u64) {
        let (id, roles) = (self.nodes.len() as u64 + 1, Roles { om: true, datanode: true, gateway: true });
        let rack = if racks == 0 { String::new() } else { format!("rack {}", id % racks) };
        self.nodes.insert(id, NodeFacts { id, rack, roles, capacity_bytes: 1 << 40, ..NodeFacts::default() });
    }

    fn node(&mut self, id: u64) -> &mut NodeFacts {
        self.nodes.get_mut(&id).unwrap()
    }

    fn census(&self) -> Census {
        Census::new(self.nodes.values().cloned())
    }

    fn containers_of(&self, node: u64) -> Vec<u64> {
        self.holdings.range((node, 0)..(node + 1, 0)).map(|(_, id)| *id).collect()
    }

    fn show(&self, ids: impl Iterator<Item = u64>) -> Vec<Container> {
        ids.inspect(|_| self.examined.update(|count| count + 1)).map(|id| self.containers[&id].clone()).collect()
    }

    fn save(&mut self, container: Container) {
        if let Some(old) = self.containers.remove(&container.id) {
            keys::weak(&old).map(|row| self.weak.remove(&row));
            for slot in &old.slots {
                self.holdings.remove(&(slot.node, old.id));
                self.node(slot.node).stored_bytes -= old.live_bytes;
            }
        }
        self.weak.extend(keys::weak(&container).map(|row| (row, container.id)));
        for slot in &container.slots {
            self.holdings.insert((slot.node, container.id));
            self.node(slot.node).stored_bytes += container.live_bytes;
        }
        self.containers.insert(container.id, container);
    }

    /// One plan, and some of the mending that is due. Returns whether there was anything to do.
    fn round(&mut self) -> bool {
        let (census, mut rng) = (self.census(), StdRng::from_rng(&mut self.rng));
        let changes = repair::plan(self.census(), self, &mut rng).unwrap();
        let mut busy = !changes.is_empty();
        for change in changes {
            let mut container = self.containers[&change.container].clone();
            let before = repair::strength(&census, &container);
            assert!(change.add.iter().all(|&node| census.node(node).takes_data() && container.slot_on(node).is_none()));
            container.slots.retain(|slot| !change.drop.contains(&slot.node));
            container.slots.extend(change.add.iter().map(|&node| Slot { node, stale: true, ..Slot::default() }));
            assert!(repair::strength(&census, &container) >= before.min(3).min(census.staying_datanodes), "{change:?}");
            self.copied += change.add.len();
            self.save(container);
        }
        for id in self.weak.values().copied().collect::<Vec<_>>() {
            let mut container = self.containers[&id].clone();
            let has_source = repair::strength(&census, &container) > 0;
            for slot in container
                .slots
                .iter_mut()
                .filter(|slot| has_source && !slot.is_sound() && census.node(slot.node).is_up())
            {
                busy = true;
                if rng.random_bool(0.6) {
                    (slot.stale, slot.damaged) = (false, false);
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

    fn assert_at_full_strength(&self, racks: usize) {
        let census = self.census();
        for container in self.containers.values() {
            assert_eq!((repair::strength(&census, container), container.slots.len()), (3, 3), "{container:?}");
            assert!(container.slots.iter().all(|slot| census.node(slot.node).keeps_data()));
            let used: BTreeSet<_> = container.slots.iter().map(|slot| &census.node(slot.node).rack).collect();
            assert!(used.len() >= racks.min(3), "{container:?}");
        }
    }
}

#[test]
fn a_thousand_nodes_heal_from_lost_racks_rot_and_decommissioning() {
    for (seed, racks) in [(1, 25), (2, 4)] {
        let mut cluster = Cluster::new(seed, 1000, racks);
        cluster.assert_at_full_strength(racks as usize);
        cluster.nodes.values_mut().filter(|node| node.rack == "rack 1").for_each(|node| node.health = Health::Lost);
        cluster.round();
        for id in (0..20).map(|_| cluster.rng.random_range(1..=1000)).collect::<Vec<_>>() {
            cluster.node(id).state = NodeState::Leaving;
        }
        for id in (1..10_000).step_by(97) {
            let mut container = cluster.containers[&id].clone();
            container.slots[0].damaged = true;
            cluster.save(container);
        }
        cluster.settle();
        cluster.assert_at_full_strength(3);
    }
}

#[test]
fn the_work_follows_the_damage_and_not_the_size_of_the_cluster() {
    for nodes in [100, 1000] {
        let mut cluster = Cluster::new(3, nodes, 10);
        cluster.settle();
        cluster.node(7).health = Health::Down;
        cluster.settle();
        assert_eq!(cluster.copied, 0, "a node that is expected back is not rebuilt");

        let damage = cluster.containers_of(7).len();
        cluster.node(7).health = Health::Lost;
        (cluster.copied, cluster.examined) = (0, Cell::new(0));
        cluster.round();
        assert_eq!((cluster.examined.get(), cluster.copied), (damage, damage), "with {nodes} nodes");
        cluster.settle();
        cluster.assert_at_full_strength(3);
        assert!(cluster.copied <= damage, "{} more copies were moved with {nodes} nodes", cluster.copied);

        cluster.settle();
        assert!(cluster.examined.get() <= 1024, "at rest it looked at {} containers", cluster.examined.get());
    }
}

#[test]
fn the_most_endangered_containers_are_rebuilt_first() {
    let mut cluster = Cluster::new(4, 6, 0);
    [1, 2].into_iter().for_each(|id| cluster.node(id).health = Health::Lost);
    let census = cluster.census();
    let changes = repair::plan(cluster.census(), &cluster, &mut StdRng::seed_from_u64(4)).unwrap();
    let strengths: Vec<_> =
        changes.iter().map(|change| repair::strength(&census, &cluster.containers[&change.container])).collect();
    assert!(strengths[0] == 1 && strengths.is_sorted(), "{strengths:?}");
}

#[test]
fn new_nodes_get_their_share_and_little_else_moves() {
    for (nodes, racks, added) in [(3, 0, 1), (12, 3, 3), (1000, 20, 100)] {
        let mut cluster = Cluster::new(5, nodes, racks);
        cluster.settle();
        (0..added).for_each(|_| cluster.add_node(racks));
        cluster.settle();
        cluster.assert_at_full_strength(racks as usize);
        let mean = cluster.nodes.values().map(|node| node.stored_bytes).sum::<u64>() / (nodes + added);
        assert!(
            cluster.nodes.values().all(|node| (mean * 8 / 10..mean * 12 / 10).contains(&node.stored_bytes)),
            "{nodes} nodes"
        );
        assert!(cluster.copied as u64 <= added * 30 * 3 / 2, "{} copies were moved to {added} nodes", cluster.copied);
    }
}

/// Carries out the voters' plan until it rests. A learner takes one step to catch up.
fn settle_voters(cluster: &Cluster, group: &mut Group) {
    let census = cluster.census();
    for _ in 0..20 {
        match voters::plan(&census, group) {
            None => return,
            Some(Step::AddLearner(node)) => assert!(group.learners.insert(node) && !group.voters.contains(&node)),
            Some(Step::RemoveLearner(node)) => assert!(group.learners.remove(&node)),
            Some(Step::HandOver(node)) => group.leader = *group.voters.get(&node).unwrap(),
            Some(Step::Wait) => group.caught_up = &group.voters | &group.learners,
            Some(Step::SetVoters(voters)) => {
                assert!([1, 3].contains(&voters.len()));
                assert!(
                    voters
                        .difference(&group.voters)
                        .all(|new| group.caught_up.contains(new) && census.node(*new).is_up())
                );
                group.learners = &(&group.voters | &group.learners) - &voters;
                group.leader = *voters.get(&group.leader).or(voters.first()).unwrap();
                group.voters = voters;
            }
        }
    }
    panic!("the voters never come to rest: {group:?}");
}

#[test]
fn the_voters_rise_to_three_and_are_replaced_as_nodes_go() {
    let mut cluster = Cluster::new(6, 1, 0);
    let mut group = Group { leader: 1, voters: [1].into(), caught_up: [1].into(), ..Group::default() };
    for (nodes, voters) in [(2, 1), (3, 3), (1000, 3)] {
        (cluster.nodes.len()..nodes).for_each(|_| cluster.add_node(0));
        settle_voters(&cluster, &mut group);
        assert_eq!(group.voters.len(), voters);
    }
    for _ in 0..200 {
        let voter = *group.voters.iter().choose(&mut cluster.rng).unwrap();
        match voter == group.leader || cluster.rng.random() {
            true => cluster.node(voter).state = NodeState::Leaving,
            false => cluster.node(voter).health = Health::Lost,
        }
        settle_voters(&cluster, &mut group);
        assert!(group.voters.len() == 3 && !group.voters.contains(&voter) && group.learners.is_empty(), "{group:?}");
    }
}

#[test]
fn of_three_nodes_a_lost_one_keeps_its_vote_and_a_leaving_one_leaves_one_voter() {
    let mut cluster = Cluster::new(7, 3, 0);
    let mut group = Group { leader: 1, voters: [1, 2, 3].into(), caught_up: [1, 2, 3].into(), ..Group::default() };
    cluster.node(3).health = Health::Lost;
    assert_eq!(voters::plan(&cluster.census(), &group), None);
    cluster.node(3).state = NodeState::Leaving;
    settle_voters(&cluster, &mut group);
    assert_eq!((group.voters, group.learners), ([1].into(), [2].into()));
}

#[test]
fn a_leader_that_no_voter_can_call_hands_over_to_one_that_it_can() {
    let mut cluster = Cluster::new(8, 3, 0);
    let group = Group { leader: 1, voters: [1, 2, 3].into(), caught_up: [1, 3].into(), ..Group::default() };
    cluster.node(2).health = Health::Down;
    assert_eq!(voters::plan(&cluster.census(), &group), None);
    cluster.node(3).health = Health::Down;
    assert_eq!(voters::plan(&cluster.census(), &group), Some(Step::HandOver(3)));
}

#[test]
fn no_copy_is_dropped_in_favour_of_a_node_that_a_new_leader_has_not_heard() {
    let mut cluster = Cluster::new(9, 3, 0);
    cluster.node(1).state = NodeState::Leaving;
    cluster.node(2).unheard = true;
    cluster.settle();
    assert_eq!(cluster.containers_of(1).len(), 30);
    cluster.node(2).unheard = false;
    cluster.settle();
    assert_eq!(cluster.containers_of(1).len(), 0);
}

#[test]
fn a_damaged_copy_on_a_full_disk_is_replaced() {
    let mut cluster = Cluster::new(10, 4, 0);
    let mut container = cluster.containers[&1].clone();
    container.slots[0].damaged = true;
    cluster.node(container.slots[0].node).disk_full = true;
    cluster.save(container);
    let changes = repair::plan(cluster.census(), &cluster, &mut StdRng::seed_from_u64(10)).unwrap();
    assert_eq!(changes.iter().map(|change| (change.container, change.add.len())).collect::<Vec<_>>(), [(1, 1)]);
}

#[test]
fn a_suspected_node_is_used_rather_than_one_copy_made() {
    for (nodes, copies) in [(2, 2), (3, 2), (4, 3)] {
        let mut cluster = Cluster::new(11, nodes, 0);
        let placed =
            placement::place(&cluster.census(), 2, &Place { scheme: None, avoid: vec![1] }, &mut cluster.rng).unwrap();
        assert_eq!((placed.len(), placed.contains(&1)), (copies, nodes == 2));
    }
}
