//! Chooses disks for new replicas: on as many racks and nodes as can be, and the emptier of a few.

use o3_proto::{ErrorKind, PlaceContainer, Result, Scheme};
use rand::{Rng, RngExt};

use super::{DiskFacts, Topology};

/// Enough nodes to even out the load, and few enough that gateways do not all pick one.
const CANDIDATES: usize = 4;

/// The disks for a new container. One of the writer's own is among them, so that one replica skips the network.
pub fn place(topology: &Topology, writer: u64, request: &PlaceContainer, rng: &mut impl Rng) -> Result<Vec<u64>> {
    let scheme = Scheme::of(request.scheme);
    let (replicas, quorum) = (scheme.replicas as usize, scheme.write_quorum());
    let trusted = |disk: &DiskFacts| !request.avoid.contains(&disk.id);
    let own = topology.disks().filter(|disk| disk.node == writer && disk.takes_data() && trusted(disk));
    let mut disks = Vec::from_iter(emptiest(own).filter(|own| !topology.is_overfull(own)).map(|own| own.id));

    // A replica is left out, for repair to add later, rather than doubled up on a node or risked. But not below what a write needs.
    let most_per_node = topology.least_per_node(replicas);
    for (wanted, most_per_node, heeds_writer) in
        [(replicas, most_per_node, true), (quorum, replicas, true), (quorum, replicas, false)]
    {
        while disks.len() < wanted
            && let Some(disk) = choose(topology, &disks, most_per_node, |disk| !heeds_writer || trusted(disk), rng)
        {
            disks.push(disk);
        }
    }
    // Where a disk can be spared, one copy is never enough.
    let least = if topology.staying_disks >= 3 || scheme.is_erasure_coded() { quorum } else { 1 };
    if disks.len() >= least {
        return Ok(disks);
    }
    let full = topology.disks().any(|disk| disk.keeps_data() && disk.is_up() && disk.full);
    let (kind, why) =
        if full { (ErrorKind::DiskFull, "have free disk space") } else { (ErrorKind::Unavailable, "are up") };
    Err(kind.because(format!("{} of the {least} disks that a write needs {why}", disks.len())))
}

/// One more disk to go with `chosen`. The work does not grow with the cluster.
pub fn choose(
    topology: &Topology,
    chosen: &[u64],
    most_per_node: usize,
    usable: impl Fn(&DiskFacts) -> bool,
    rng: &mut impl Rng,
) -> Option<u64> {
    let mut candidates = Vec::new();
    for rack in from_anywhere(&topology.racks, rng.random()) {
        let mut unused_nodes = 0;
        for node in from_anywhere(rack, rng.random()) {
            let disks = from_anywhere(node, rng.random()).map(|&id| topology.disk(id));
            let Some(disk) = emptiest(disks.filter(|disk| !chosen.contains(&disk.id) && usable(disk))) else {
                continue;
            };
            let (on_node, in_rack) = topology.mates(chosen, disk);
            candidates.extend((on_node < most_per_node).then_some(((in_rack, on_node), disk)));
            unused_nodes += usize::from(on_node == 0);
            if unused_nodes == CANDIDATES {
                break;
            }
        }
        if candidates.iter().filter(|((in_rack, _), _)| *in_rack == 0).count() >= CANDIDATES {
            break;
        }
    }
    let best = candidates.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.fullness(0).total_cmp(&b.1.fullness(0))));
    best.map(|(_, disk)| disk.id)
}

/// Which of some of a container's holders is best dropped: from the most used node and rack, the fullest.
pub fn most_dispensable(topology: &Topology, holders: &[u64], among: &[u64]) -> Option<u64> {
    let rank = |disk: &DiskFacts| topology.mates(holders, disk);
    let disks = among.iter().map(|&id| topology.disk(id));
    disks.max_by(|a, b| rank(a).cmp(&rank(b)).then(a.fullness(0).total_cmp(&b.fullness(0)))).map(|disk| disk.id)
}

fn emptiest<'a>(disks: impl Iterator<Item = &'a DiskFacts>) -> Option<&'a DiskFacts> {
    disks.min_by(|a, b| a.fullness(0).total_cmp(&b.fullness(0)))
}

fn from_anywhere<T>(items: &[T], random: u32) -> impl Iterator<Item = &T> {
    let (before, after) = items.split_at(random as usize % items.len().max(1));
    after.iter().chain(before)
}
