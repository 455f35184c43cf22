//! Decides which disks keep the namespace: one voter until three have caught up, then three, or five if a bucket needs them.

use std::collections::BTreeSet;

use o3_proto::{NodeState, Scheme};

use super::{DiskFacts, Topology};

/// The Raft group, as its leader sees it.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub leader: u64,
    pub voters: BTreeSet<u64>,
    pub learners: BTreeSet<u64>,
    /// The members that are answering, and have nearly all of the log.
    pub caught_up: BTreeSet<u64>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    AddLearner(u64),
    RemoveLearner(u64),
    /// Those that lose their vote become learners.
    SetVoters(BTreeSet<u64>),
    TransferLeader(u64),
    /// A learner has yet to catch up.
    Wait,
}

/// How many voters buckets of these chosen schemes call for.
pub fn wanted(mut schemes: impl Iterator<Item = Scheme>) -> usize {
    if schemes.any(|scheme| scheme.parity() >= 2) { 5 } else { 3 }
}

/// The next step, or nothing if the group is as it should be.
pub fn plan(topology: &Topology, group: &Group, wanted: usize) -> Option<Step> {
    let ready = |id: &u64| may_vote(topology.disk(*id)) && topology.disk(*id).is_up() && group.caught_up.contains(id);
    let active = |id: &u64| ready(id) && topology.disk(*id).state == NodeState::Active;

    if !active(&group.leader)
        && let Some(&successor) = group.voters.iter().find(|id| active(id))
    {
        return Some(Step::TransferLeader(successor));
    }
    // They take its entries but send no heartbeats, so they cannot call it.
    if 2 * group.voters.iter().filter(|&&id| topology.disk(id).is_up()).count() <= group.voters.len()
        && let Some(&successor) = group.voters.intersection(&group.caught_up).find(|&&id| id != group.leader)
    {
        return Some(Step::TransferLeader(successor));
    }

    let size = best_size(topology, group, wanted);
    // A sole voter has a learner, as a spare.
    let members = best_members(topology, group, size.max(3));
    if let Some(&idle) = group.learners.iter().find(|learner| !members.contains(learner)) {
        return Some(Step::RemoveLearner(idle));
    }
    if let Some(&recruit) = members.iter().find(|id| !group.voters.contains(id) && !group.learners.contains(id)) {
        return Some(Step::AddLearner(recruit));
    }
    if group.learners.iter().any(|id| topology.disk(*id).is_up() && !ready(id)) {
        return Some(Step::Wait);
    }

    // A voter that is gone keeps its place until another can take it.
    let mut voters: Vec<u64> = members.into_iter().filter(|id| group.voters.contains(id) || ready(id)).collect();
    let reachable_size = if voters.len() >= size { size } else { size.min(group.voters.len()) };
    let mut others: Vec<u64> = group.voters.iter().copied().filter(|id| !voters.contains(id)).collect();
    others.sort_by_key(|id| !group.caught_up.contains(id));
    voters.extend(others);
    let voters: BTreeSet<u64> = voters.into_iter().take(reachable_size).collect();
    if voters == group.voters {
        None
    } else if 2 * voters.intersection(&group.caught_up).count() > reachable_size {
        Some(Step::SetVoters(voters))
    } else {
        Some(Step::Wait)
    }
}

fn may_vote(disk: &DiskFacts) -> bool {
    disk.roles.om && disk.is_kept()
}

/// An even number survives no more than one fewer does. Nor is a node or a rack given a majority that it need not have.
fn best_size(topology: &Topology, group: &Group, wanted: usize) -> usize {
    let staying = topology.disks().filter(|disk| disk.roles.om && disk.is_staying()).count();
    let majorities = |size: usize| {
        let members = best_members(topology, group, size);
        let mates = || members.iter().map(|&id| topology.mates(&members, topology.disk(id)));
        (mates().any(|(on_node, _)| 2 * on_node > size), mates().any(|(_, in_rack)| 2 * in_rack > size))
    };
    match wanted.min(staying) {
        0..3 => 1,
        5.. if majorities(5) <= majorities(3) => 5,
        _ => 3,
    }
}

/// Best first: on as many nodes and racks as can be, and otherwise those that are there.
fn best_members(topology: &Topology, group: &Group, count: usize) -> Vec<u64> {
    let mut members = Vec::new();
    while members.len() < count {
        let rank = |disk: &&DiskFacts| {
            let (votes, learns) = (group.voters.contains(&disk.id), group.learners.contains(&disk.id));
            let (is_down, mates) = (!disk.is_up(), topology.mates(&members, disk));
            (!votes && is_down, mates, !votes, is_down, disk.id != group.leader, !learns)
        };
        let is_at_hand =
            |disk: &DiskFacts| disk.is_up() || group.voters.contains(&disk.id) || group.learners.contains(&disk.id);
        let candidates =
            topology.disks().filter(|disk| may_vote(disk) && is_at_hand(disk) && !members.contains(&disk.id));
        let Some(best) = candidates.min_by_key(rank) else { break };
        members.push(best.id);
    }
    members
}
