//! Decides which nodes keep the namespace: one voter until three have caught up, then three.

use std::collections::BTreeSet;

use o3_proto::NodeState;

use super::placement::rack_mates;
use super::{Census, Health, NodeFacts};

const VOTERS: usize = 3;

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
    HandOver(u64),
    /// A learner has yet to catch up.
    Wait,
}

/// The next step, or nothing if the group is as it should be.
pub fn plan(census: &Census, group: &Group) -> Option<Step> {
    let stays = |node: &NodeFacts| node.roles.om && node.is_staying();
    let wanted = |id: &u64| stays(census.node(*id)) && census.node(*id).health != Health::Lost;
    let ready = |id: &u64| wanted(id) && census.node(*id).is_up() && group.caught_up.contains(id);
    let active = |id: &u64| ready(id) && census.node(*id).state == NodeState::Active;

    if !active(&group.leader)
        && let Some(&heir) = group.voters.iter().find(|id| active(id))
    {
        return Some(Step::HandOver(heir));
    }
    // They take its entries but send no heartbeats, so they cannot call it.
    if 2 * group.voters.iter().filter(|&&id| census.node(id).is_up()).count() <= group.voters.len()
        && let Some(&heir) = group.voters.intersection(&group.caught_up).find(|&&id| id != group.leader)
    {
        return Some(Step::HandOver(heir));
    }
    let kept: BTreeSet<u64> = group.voters.iter().copied().filter(wanted).collect();
    let promising = |id: &u64| kept.len() < VOTERS && wanted(id) && census.node(*id).is_up();
    let idle = |id: &&u64| kept.len() >= VOTERS || !wanted(id);
    if let Some(&learner) = group.learners.iter().find(idle) {
        return Some(Step::RemoveLearner(learner));
    }

    let members: Vec<u64> = kept.iter().copied().chain(group.learners.iter().copied().filter(promising)).collect();
    let outsiders = census.nodes().filter(|node| promising(&node.id) && !members.contains(&node.id));
    if let Some(recruit) =
        outsiders.min_by_key(|node| rack_mates(census, &members, node)).filter(|_| members.len() < VOTERS)
    {
        return Some(Step::AddLearner(recruit.id));
    }

    let voters: BTreeSet<u64> =
        kept.iter().copied().chain(group.learners.iter().copied().filter(ready)).take(VOTERS).collect();
    if voters.len() == VOTERS {
        return (voters != group.voters).then_some(Step::SetVoters(voters));
    }
    // Two voters fail if either does, so a cluster that shrinks below three goes back to one.
    let shrunk = census.nodes().filter(|node| stays(node)).count() < VOTERS;
    if shrunk && group.voters.iter().any(|&voter| !stays(census.node(voter))) {
        let sole = [group.leader].into_iter().chain(voters).find(ready);
        return Some(sole.map_or(Step::Wait, |sole| Step::SetVoters([sole].into())));
    }
    group.learners.iter().any(|id| promising(id) && !ready(id)).then_some(Step::Wait)
}
