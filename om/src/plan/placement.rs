//! Chooses nodes for new slots: on as many racks as can be, and the emptier of a few.

use o3_proto::{ErrorKind, Place, Result, Scheme};
use rand::{Rng, RngExt};

use super::{Census, NodeFacts};

/// Enough to even out the load, and few enough that gateways do not all pick one node.
const CANDIDATES: usize = 4;

/// The nodes for a new container. The writer's own is among them, so that one copy skips the network.
pub fn place(census: &Census, writer: u64, request: &Place, rng: &mut impl Rng) -> Result<Vec<u64>> {
    let copies = Scheme::copies_of(request.scheme);
    let usable = |node: &NodeFacts| !request.avoid.contains(&node.id);
    let own = Some(census.node(writer)).filter(|own| own.takes_data() && usable(own) && !census.is_overfull(own));
    let mut nodes = Vec::from_iter(own.map(|own| own.id));
    while nodes.len() < copies
        && let Some(node) = choose(census, &nodes, usable, rng)
    {
        nodes.push(node);
    }
    // The writer's suspicion is no reason to settle for one copy.
    while nodes.len() < copies.min(2)
        && let Some(node) = choose(census, &nodes, |_| true, rng)
    {
        nodes.push(node);
    }
    // Where a node can be spared, one copy is never enough.
    let least = if census.staying_datanodes >= 3 { copies.min(2) } else { 1 };
    if nodes.len() >= least {
        return Ok(nodes);
    }
    let full = census.nodes().any(|node| node.keeps_data() && node.is_up() && node.disk_full);
    let (kind, why) =
        if full { (ErrorKind::DiskFull, "have free disk space") } else { (ErrorKind::Unavailable, "are up") };
    Err(kind.because(format!("{} of the {least} datanodes that a write needs {why}", nodes.len())))
}

/// One more node to go with `chosen`. The work does not grow with the cluster.
pub fn choose(census: &Census, chosen: &[u64], usable: impl Fn(&NodeFacts) -> bool, rng: &mut impl Rng) -> Option<u64> {
    let mut candidates = Vec::new();
    for rack in from_anywhere(&census.racks, rng.random::<u32>()) {
        let nodes = from_anywhere(rack, rng.random::<u32>()).map(|&id| census.node(id));
        let nodes = nodes.filter(|node| !chosen.contains(&node.id) && usable(node)).take(CANDIDATES);
        candidates.extend(nodes.map(|node| (rack_mates(census, chosen, node), node)));
        if candidates.iter().filter(|(mates, _)| *mates == 0).count() >= CANDIDATES {
            break;
        }
    }
    let best = candidates.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.fullness(0).total_cmp(&b.1.fullness(0))));
    best.map(|(_, node)| node.id)
}

/// Of the nodes that hold a container, the one whose copy is best dropped: from the most used rack, the fullest.
pub fn most_dispensable(census: &Census, holders: &[u64]) -> Option<u64> {
    let rank = |node: &NodeFacts| rack_mates(census, holders, node);
    let nodes = holders.iter().map(|&id| census.node(id));
    nodes.max_by(|a, b| rank(a).cmp(&rank(b)).then(a.fullness(0).total_cmp(&b.fullness(0)))).map(|node| node.id)
}

pub(super) fn rack_mates(census: &Census, others: &[u64], node: &NodeFacts) -> usize {
    others.iter().filter(|&&other| census.node(other).shares_rack_with(node)).count()
}

fn from_anywhere<T>(items: &[T], random: u32) -> impl Iterator<Item = &T> {
    let (before, after) = items.split_at(random as usize % items.len().max(1));
    after.iter().chain(before)
}
