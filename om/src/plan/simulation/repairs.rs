//! Repair and rebalancing, with three copies and one disk on each node.

use super::*;

#[test]
fn a_thousand_nodes_heal_from_lost_racks_rot_and_decommissioning() {
    for (seed, racks) in [(1, 25), (2, 4)] {
        let mut cluster = Cluster::new(seed, 1000, racks);
        cluster.assert_at_wanted_replicas(racks as usize);
        cluster.disks.values_mut().filter(|node| node.rack == "rack 1").for_each(|node| node.health = Health::Lost);
        cluster.round();
        for id in (0..20).map(|_| cluster.rng.random_range(1..=1000)).collect::<Vec<_>>() {
            cluster.disk(id).state = NodeState::Leaving;
        }
        for id in (1..10_000).step_by(97) {
            let mut container = cluster.containers[&id].clone();
            container.replicas[0].damaged = true;
            cluster.save(container);
        }
        cluster.settle();
        cluster.assert_at_wanted_replicas(3);
    }
}

#[test]
fn the_work_follows_the_damage_and_not_the_size_of_the_cluster() {
    for nodes in [100, 1000] {
        let mut cluster = Cluster::new(3, nodes, 10);
        cluster.settle();
        cluster.disk(7).health = Health::Down;
        cluster.settle();
        assert_eq!(cluster.copied, 0, "a node that is expected back is not rebuilt");

        let damage = cluster.containers_of(7).len();
        cluster.disk(7).health = Health::Lost;
        (cluster.copied, cluster.examined) = (0, Cell::new(0));
        cluster.round();
        assert_eq!((cluster.examined.get(), cluster.copied), (damage, damage), "with {nodes} nodes");
        cluster.settle();
        cluster.assert_at_wanted_replicas(3);
        assert!(cluster.copied <= damage, "{} more copies were moved with {nodes} nodes", cluster.copied);

        cluster.settle();
        assert!(cluster.examined.get() <= 1024, "at rest it looked at {} containers", cluster.examined.get());
    }
}

#[test]
fn the_most_endangered_containers_are_rebuilt_first() {
    let mut cluster = Cluster::new(4, 6, 0);
    [1, 2].into_iter().for_each(|id| cluster.disk(id).health = Health::Lost);
    let topology = cluster.topology();
    let changes = repair::plan(cluster.topology(), &cluster, &mut StdRng::seed_from_u64(4)).unwrap();
    let strengths: Vec<_> =
        changes.iter().map(|change| topology.healthy_replicas(&cluster.containers[&change.container])).collect();
    assert!(strengths[0] == 1 && strengths.is_sorted(), "{strengths:?}");
}

#[test]
fn new_nodes_get_their_share_and_little_else_moves() {
    for (nodes, racks, added) in [(3, 0, 1), (12, 3, 3), (1000, 20, 100)] {
        let mut cluster = Cluster::new(5, nodes, racks);
        cluster.settle();
        (0..added).for_each(|_| cluster.add_node(1, racks));
        cluster.settle();
        cluster.assert_at_wanted_replicas(racks as usize);
        let mean = cluster.disks.values().map(|node| node.stored_bytes).sum::<u64>() / (nodes + added);
        assert!(
            cluster.disks.values().all(|node| (mean * 8 / 10..mean * 12 / 10).contains(&node.stored_bytes)),
            "{nodes} nodes"
        );
        assert!(cluster.copied as u64 <= added * 30 * 3 / 2, "{} copies were moved to {added} nodes", cluster.copied);
    }
}

#[test]
fn no_copy_is_dropped_in_favour_of_a_node_that_a_new_leader_has_not_heard() {
    let mut cluster = Cluster::new(9, 3, 0);
    cluster.disk(1).state = NodeState::Leaving;
    cluster.disk(2).unheard = true;
    cluster.settle();
    assert_eq!(cluster.containers_of(1).len(), 30);
    cluster.disk(2).unheard = false;
    cluster.settle();
    assert_eq!(cluster.containers_of(1).len(), 0);
}

#[test]
fn a_damaged_copy_on_a_full_disk_is_replaced() {
    let mut cluster = Cluster::new(10, 4, 0);
    let mut container = cluster.containers[&1].clone();
    container.replicas[0].damaged = true;
    cluster.disk(container.replicas[0].disk).full = true;
    cluster.save(container);
    let changes = repair::plan(cluster.topology(), &cluster, &mut StdRng::seed_from_u64(10)).unwrap();
    assert_eq!(changes.iter().map(|change| (change.container, change.add.len())).collect::<Vec<_>>(), [(1, 1)]);
}

#[test]
fn a_suspected_node_is_used_rather_than_one_copy_made() {
    for (nodes, copies) in [(2, 2), (3, 2), (4, 3)] {
        let mut cluster = Cluster::new(11, nodes, 0);
        let placed = placement::place(
            &cluster.topology(),
            2,
            &PlaceContainer { scheme: None, avoid: vec![1] },
            &mut cluster.rng,
        )
        .unwrap();
        assert_eq!((placed.len(), placed.contains(&1)), (copies, nodes == 2));
    }
}
