//! Which disks vote.

use super::*;

#[test]
fn the_voters_rise_to_three_and_are_replaced_as_nodes_go() {
    let mut cluster = Cluster::new(6, 1, 0);
    let mut group = sole_voter();
    for (nodes, voters) in [(2, 1), (3, 3), (1000, 3)] {
        (cluster.disks.len()..nodes).for_each(|_| cluster.add_node(1, 0));
        cluster.settle_voters(&mut group, 3);
        assert_eq!(group.voters.len(), voters);
    }
    for _ in 0..200 {
        let voter = *group.voters.iter().choose(&mut cluster.rng).unwrap();
        match voter == group.leader || cluster.rng.random() {
            true => cluster.disk(voter).state = NodeState::Leaving,
            false => cluster.disk(voter).health = Health::Lost,
        }
        cluster.settle_voters(&mut group, 3);
        assert!(group.voters.len() == 3 && !group.voters.contains(&voter) && group.learners.is_empty(), "{group:?}");
    }
}

#[test]
fn of_three_nodes_a_lost_one_keeps_its_vote_and_a_leaving_one_leaves_one_voter() {
    let mut cluster = Cluster::new(7, 3, 0);
    let mut group = Group { leader: 1, voters: [1, 2, 3].into(), caught_up: [1, 2, 3].into(), ..Group::default() };
    cluster.disk(3).health = Health::Lost;
    assert_eq!(voters::plan(&cluster.topology(), &group, 3), None);
    cluster.disk(3).state = NodeState::Leaving;
    cluster.settle_voters(&mut group, 3);
    assert_eq!((group.voters, group.learners), ([1].into(), [2].into()));
}

#[test]
fn a_leader_that_no_voter_can_call_hands_over_to_one_that_it_can() {
    let mut cluster = Cluster::new(8, 3, 0);
    let group = Group { leader: 1, voters: [1, 2, 3].into(), caught_up: [1, 3].into(), ..Group::default() };
    cluster.disk(2).health = Health::Down;
    assert_eq!(voters::plan(&cluster.topology(), &group, 3), None);
    cluster.disk(3).health = Health::Down;
    assert_eq!(voters::plan(&cluster.topology(), &group, 3), Some(Step::TransferLeader(3)));
}

#[test]
fn five_voters_move_from_one_machines_disks_to_other_nodes_as_they_join() {
    let (mut cluster, mut group) = (Cluster::empty(12, 1, 6, 0), sole_voter());
    for most_on_one_node in [5, 3, 2, 2, 1] {
        cluster.settle_voters(&mut group, 5);
        let (topology, voters) = (cluster.topology(), Vec::from_iter(group.voters.clone()));
        let most_per_node = voters.iter().map(|&voter| topology.mates(&voters, topology.disk(voter)).0).max();
        assert_eq!((voters.len(), most_per_node), (5, Some(most_on_one_node)));
        cluster.add_node(6, 0);
    }
    cluster.settle_voters(&mut group, 3);
    assert_eq!((group.voters.len(), group.learners.len()), (3, 0));
}

#[test]
fn a_spare_disk_takes_the_vote_of_one_of_two_that_fail() {
    let (mut cluster, mut group) = (Cluster::empty(13, 1, 6, 0), sole_voter());
    cluster.settle_voters(&mut group, 5);
    [2, 3].into_iter().for_each(|id| cluster.disk(id).failed = true);
    cluster.settle_voters(&mut group, 5);
    assert!(group.voters.len() == 5 && group.voters.is_superset(&[1, 4, 5, 6].into()), "{group:?}");

    [2, 3].into_iter().for_each(|id| cluster.disk(id).state = NodeState::Leaving);
    cluster.settle_voters(&mut group, 5);
    assert!(group.voters.len() == 3 && group.voters.is_subset(&[1, 4, 5, 6].into()), "{group:?}");
}

#[test]
fn five_voters_are_not_taken_at_the_price_of_surviving_a_node() {
    let (mut cluster, mut group) = (Cluster::empty(14, 1, 4, 0), sole_voter());
    for (added_disks, voters) in [(1, 5), (1, 3), (1, 5)] {
        cluster.add_node(added_disks, 0);
        cluster.settle_voters(&mut group, 5);
        assert_eq!(group.voters.len(), voters, "{group:?}");
    }
}
