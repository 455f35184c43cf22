//! Decides which containers gain and lose slots: first to restore their strength, then to even out the nodes.

use std::collections::{BTreeMap, HashMap};

use o3_proto::limits::MAX_COPIES;
use o3_proto::{ChangeSlots, Container, Result, Slot};
use rand::Rng;

use super::{Census, NodeFacts, placement};

/// What one node may have waiting to be copied to it. Little, so that new damage can go ahead of old.
const MAX_INCOMING_BYTES: u64 = 2 << 30;
const MAX_INCOMING_CONTAINERS: usize = 64;
const MAX_CHANGES: usize = 1000;
/// How many of an overfull node's containers, and how many of the emptiest nodes, are tried for a move.
const MOVE_CANDIDATES: usize = 32;

/// The indexes through which a plan looks only at the containers that may need it.
pub trait Inventory {
    /// Those with this many sound slots that merely lack slots, or else that have bad or spare ones.
    fn weak(&self, sound: usize, only_short: bool) -> Result<Vec<Container>>;
    /// Up to `limit` of a node's containers, starting anywhere.
    fn held_by(&self, node: u64, limit: usize) -> Result<Vec<Container>>;
}

/// The containers that are weak, or that have a slot on a node that `is_trouble`. The most endangered come first.
pub fn troubled(
    census: &Census,
    inventory: &impl Inventory,
    is_trouble: impl Fn(&NodeFacts) -> bool,
) -> Result<Vec<Container>> {
    let mut found = Vec::new();
    for sound in 0..=2 * MAX_COPIES as usize {
        found.extend(inventory.weak(sound, false)?);
        if sound < census.staying_datanodes {
            found.extend(inventory.weak(sound, true)?);
        }
    }
    for node in census.nodes().filter(|node| node.stored_bytes > 0 && is_trouble(node)) {
        found.extend(inventory.held_by(node.id, usize::MAX)?);
    }
    let ranked = found.into_iter().map(|container| ((strength(census, &container), container.id), container));
    Ok(ranked.collect::<BTreeMap<_, _>>().into_values().collect())
}

/// How many full copies can be read right now.
pub fn strength(census: &Census, container: &Container) -> usize {
    container.slots.iter().filter(|slot| census.serves(slot)).count()
}

pub fn plan(census: Census, inventory: &impl Inventory, rng: &mut impl Rng) -> Result<Vec<ChangeSlots>> {
    let troubled = troubled(&census, inventory, |node| !node.keeps_data())?;
    let mut planner = Planner { census, incoming: HashMap::new(), changes: Vec::new() };
    for container in troubled.iter().filter(|container| container.is_sealed()) {
        container.slots.iter().filter(|slot| slot.stale).for_each(|slot| planner.note_incoming(slot.node, container));
    }
    for container in troubled.iter().filter(|container| container.is_sealed()) {
        if planner.changes.len() < MAX_CHANGES {
            planner.repair(container, rng);
        }
    }
    if planner.changes.is_empty() && planner.incoming.keys().all(|&node| !planner.census.node(node).is_up()) {
        planner.rebalance(inventory)?;
    }
    Ok(planner.changes)
}

struct Planner {
    census: Census,
    /// The containers and bytes that each node has yet to fetch.
    incoming: HashMap<u64, (usize, u64)>,
    changes: Vec<ChangeSlots>,
}

impl Planner {
    fn repair(&mut self, container: &Container, rng: &mut impl Rng) {
        let census = &self.census;
        let hopeless = |slot: &Slot| !slot.is_sound() && census.node(slot.node).disk_full;
        let (kept, unwanted): (Vec<&Slot>, Vec<_>) =
            container.slots.iter().partition(|slot| census.node(slot.node).keeps_data() && !hopeless(slot));
        let mut serving: Vec<u64> = kept.iter().filter(|slot| census.serves(slot)).map(|slot| slot.node).collect();
        let (mut add, mut drop) = (Vec::new(), Vec::new());

        if kept.len() < container.copies() && container.slots.iter().any(|slot| census.node(slot.node).is_up()) {
            let mut holders: Vec<u64> = kept.iter().map(|slot| slot.node).collect();
            let usable = |node: &NodeFacts| container.slot_on(node.id).is_none();
            // A busy node is waited for, rather than passed over for one on a worse rack.
            while holders.len() < container.copies()
                && let Some(node) =
                    placement::choose(census, &holders, usable, rng).filter(|&node| self.can_fetch(node))
            {
                holders.push(node);
                add.push(node);
            }
        }
        // A slot goes only once others serve in its place. A lost node's is kept while there is nowhere else to go.
        if serving.len() >= census.full_strength(container) {
            drop.extend(unwanted.iter().map(|slot| slot.node));
        }
        if serving.len() >= container.copies() {
            drop.extend(
                kept.iter().filter(|slot| !slot.is_sound() && !census.node(slot.node).is_up()).map(|slot| slot.node),
            );
        }
        while serving.len() > container.copies()
            && let Some(spare) = placement::most_dispensable(census, &serving)
        {
            serving.retain(|&node| node != spare);
            drop.push(spare);
        }
        self.change(container, add, drop);
    }

    /// Adds a slot on an emptier node. Once that is filled, `repair` drops the fuller node's.
    fn rebalance(&mut self, inventory: &impl Inventory) -> Result<()> {
        let mut by_fullness: Vec<_> = self.census.nodes().filter(|node| node.takes_data()).collect();
        by_fullness.sort_by(|a, b| a.fullness(0).total_cmp(&b.fullness(0)));
        let emptiest: Vec<u64> = by_fullness.iter().take(MOVE_CANDIDATES).map(|node| node.id).collect();
        let floor = by_fullness.first().map_or(0.0, |node| node.fullness(0));
        let uneven =
            self.census.nodes().filter(|node| node.keeps_data() && node.is_up() && node.fullness(0) > 1.2 * floor);
        let mut sources: Vec<_> = uneven.collect();
        sources.sort_by(|a, b| b.fullness(0).total_cmp(&a.fullness(0)));
        for source in sources.iter().take(MOVE_CANDIDATES).map(|node| node.id).collect::<Vec<_>>() {
            for container in inventory.held_by(source, MOVE_CANDIDATES)? {
                if let Some(&target) = emptiest.iter().find(|&&target| self.should_move(&container, source, target)) {
                    self.change(&container, vec![target], Vec::new());
                    self.census.add_stored_bytes(source, -(container.live_bytes as i64));
                }
            }
        }
        Ok(())
    }

    fn should_move(&self, container: &Container, source: u64, target: u64) -> bool {
        let (census, bytes) = (&self.census, container.live_bytes as i64);
        let holders: Vec<u64> = container.slots.iter().map(|slot| slot.node).chain([target]).collect();
        container.is_sealed()
            && container.slots.len() == container.copies()
            && strength(census, container) == container.copies()
            && container.slot_on(target).is_none()
            && self.can_fetch(target)
            && census.node(source).fullness(-bytes) >= census.node(target).fullness(bytes)
            && placement::most_dispensable(census, &holders) == Some(source)
            && self.changes.iter().all(|change| change.container != container.id)
    }

    fn change(&mut self, container: &Container, add: Vec<u64>, drop: Vec<u64>) {
        for &node in &add {
            self.note_incoming(node, container);
            self.census.add_stored_bytes(node, container.live_bytes as i64);
        }
        drop.iter().for_each(|&node| self.census.add_stored_bytes(node, -(container.live_bytes as i64)));
        if !add.is_empty() || !drop.is_empty() {
            self.changes.push(ChangeSlots { container: container.id, revision: container.revision, add, drop });
        }
    }

    fn note_incoming(&mut self, node: u64, container: &Container) {
        // What cannot be fetched from anywhere must not hold up what can.
        if strength(&self.census, container) > 0 {
            let (containers, bytes) = self.incoming.entry(node).or_default();
            *containers += 1;
            *bytes += container.live_bytes;
        }
    }

    fn can_fetch(&self, node: u64) -> bool {
        let (containers, bytes) = self.incoming.get(&node).copied().unwrap_or_default();
        containers < MAX_INCOMING_CONTAINERS && bytes < MAX_INCOMING_BYTES
    }
}
