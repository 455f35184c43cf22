//! Shards and copies on nodes that have several disks.

use super::*;

const CODE: Option<Scheme> = Some(Scheme { data_shards: 4, replicas: 6 });

#[test]
fn any_cluster_heals_from_losses_that_its_code_survives() {
    for seed in 0..40 {
        let mut rng = StdRng::seed_from_u64(seed);
        let scheme = Scheme::erasure(rng.random_range(2..=10), rng.random_range(1..=4));
        let nodes = rng.random_range(1..=16);
        let disks = u64::from(scheme.replicas + 12).div_ceil(nodes) + rng.random_range(0..3);
        let mut cluster = Cluster::empty(seed, nodes, disks, rng.random_range(0..4));
        [None, Some(scheme)].into_iter().for_each(|scheme| cluster.fill(scheme, 5));
        cluster.assert_at_wanted_replicas(1);
        for _ in 0..3 {
            for _ in 0..scheme.parity().min(2) {
                let disk = cluster.disk(rng.random_range(1..=nodes * disks));
                match rng.random_range(0..3) {
                    0 => disk.failed = true,
                    1 => disk.health = Health::Lost,
                    _ => disk.state = NodeState::Leaving,
                }
            }
            cluster.round();
            cluster.add_node(rng.random_range(1..4), 0);
            cluster.settle();
            cluster.assert_at_wanted_replicas(1);
        }
    }
}

#[test]
fn one_machines_data_spreads_over_the_nodes_that_join_it() {
    let mut cluster = Cluster::empty(1, 1, 6, 0);
    [None, CODE].into_iter().for_each(|scheme| cluster.fill(scheme, 30));
    for most_per_node in [3, 2, 2, 2, 1] {
        cluster.add_node(6, 0);
        cluster.settle();
        cluster.assert_at_wanted_replicas(1);
        assert_eq!(cluster.containers.values().map(Container::most_per_node).max(), Some(most_per_node));
    }
}

#[test]
fn disks_of_different_sizes_fill_evenly() {
    let mut cluster = Cluster::empty(2, 1, 12, 0);
    cluster.disks.values_mut().for_each(|disk| disk.capacity_bytes *= 1 + disk.id % 3);
    cluster.fill(CODE, 500);
    let fullness = || cluster.disks.values().map(|disk| disk.fullness(0));
    assert!(fullness().fold(0.0, f64::max) < 1.05 * fullness().fold(1.0, f64::min));
}

#[test]
fn a_write_needs_one_disk_more_than_a_read() {
    let mut cluster = Cluster::empty(3, 6, 1, 0);
    let request = PlaceContainer { scheme: CODE, avoid: Vec::new() };
    let mut place_without = |disk| {
        cluster.disk(disk).health = Health::Down;
        placement::place(&cluster.topology(), 1, &request, &mut cluster.rng).map(|disks| disks.len())
    };
    assert_eq!(place_without(2), Ok(5));
    assert_eq!(place_without(3).unwrap_err().detail, "4 of the 5 disks that a write needs are up");
}

#[test]
fn what_is_said_to_be_survived_is_what_shards_and_voters_both_survive() {
    // Nodes, disks on each and racks, and then how many of each may be lost.
    let cases = [
        ((1, 6, 0), (2, 0, 0)),
        ((3, 2, 0), (2, 1, 0)),
        ((6, 1, 0), (2, 2, 0)),
        ((6, 4, 3), (2, 2, 1)),
        ((6, 1, 2), (2, 2, 0)),
    ];
    for ((nodes, disks, racks), expected) in cases {
        let (mut cluster, mut group) = (Cluster::empty(4, nodes, disks, racks), sole_voter());
        let alone = survival::assess(&cluster.topology(), &group, CODE, &mut cluster.rng).unwrap();
        assert_eq!((alone.disks, alone.data_disks), (0, 2));
        cluster.settle_voters(&mut group, 5);
        let said = survival::assess(&cluster.topology(), &group, CODE, &mut cluster.rng).unwrap();
        assert_eq!((said.disks, said.nodes, said.racks), expected, "{nodes} nodes of {disks} disks in {racks} racks");
    }
    let mut cluster = Cluster::empty(5, 5, 1, 0);
    let refusal = survival::assess(&cluster.topology(), &sole_voter(), CODE, &mut cluster.rng).unwrap_err();
    assert_eq!(refusal.detail, "the erasure code 4+2 needs 6 disks, and the cluster has 5 in service");
}
