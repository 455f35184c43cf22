//! Works out which losses a bucket would survive, with the disks and the voters that there now are.

use std::collections::BTreeMap;

use o3_proto::{ErrorKind, PlaceContainer, Result, Scheme, Survival};
use rand::Rng;

use super::voters::Group;
use super::{DiskFacts, Topology, placement};

pub fn assess(topology: &Topology, group: &Group, scheme: Option<Scheme>, rng: &mut impl Rng) -> Result<Survival> {
    Scheme::of(scheme).check()?;
    check_fits(Scheme::of(scheme), topology.disks_for_data())?;
    let replicas =
        placement::place(topology, 0, &PlaceContainer { scheme, avoid: Vec::new() }, rng).unwrap_or_default();
    let works = |disk: &&DiskFacts| disk.is_up() && !disk.failed;
    let replicas: Vec<_> = replicas.iter().map(|&id| topology.disk(id)).collect();
    let voters: Vec<_> = group.voters.iter().map(|&id| topology.disk(id)).filter(works).collect();
    let (read_quorum, majority) = (Scheme::of(scheme).data_shards as usize, group.voters.len() / 2 + 1);
    let both = |domain: Domain| losses(&replicas, read_quorum, domain).min(losses(&voters, majority, domain));
    let has_racks = topology.disks().any(|disk| !disk.rack.is_empty());
    Ok(Survival {
        disks: both(|disk| ("", disk.id)),
        nodes: both(|disk| ("", disk.node)),
        racks: if has_racks { both(DiskFacts::rack_name) } else { 0 },
        data_disks: replicas.len().saturating_sub(read_quorum) as u32,
        voters: group.voters.len() as u32,
        ..Survival::default()
    })
}

/// Copies wait for more disks, but shards cannot.
pub fn check_fits(scheme: Scheme, disks: usize) -> Result<()> {
    if !scheme.is_erasure_coded() || disks >= scheme.replicas as usize {
        return Ok(());
    }
    let why =
        format!("the erasure code {scheme} needs {} disks, and the cluster has {disks} in service", scheme.replicas);
    Err(ErrorKind::InvalidArgument.because(why))
}

/// Names what fails together.
type Domain = fn(&DiskFacts) -> (&str, u64);

/// How many domains can go, the fullest first, with `needed` of the disks left.
fn losses(disks: &[&DiskFacts], needed: usize, domain: Domain) -> u32 {
    let mut sizes = BTreeMap::<_, usize>::new();
    disks.iter().for_each(|disk| *sizes.entry(domain(disk)).or_default() += 1);
    let mut sizes: Vec<usize> = sizes.into_values().collect();
    sizes.sort_by(|a, b| b.cmp(a));
    (1..=sizes.len()).take_while(|&lost| sizes[lost..].iter().sum::<usize>() >= needed).count() as u32
}
