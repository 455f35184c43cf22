//! What Raft says of this member and its group.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use o3_proto::Result;
use openraft::async_runtime::WatchReceiver;
use openraft::type_config::alias::SerdeInstantOf;
use openraft::{Instant as _, LogIdOptionExt};

use super::Member;
use crate::plan::voters::Group;
use crate::raft::{Types, unavailable};

/// A leader that has not heard a quorum for this long stops acting as one.
pub(super) const QUORUM_SILENCE: Duration = Duration::from_millis(1500);
const CAUGHT_UP_WITHIN_ENTRIES: u64 = 500;

impl Member {
    /// Its term, if it leads and is in touch with a quorum.
    pub fn leading_term(&self) -> Option<u64> {
        self.group().ok().map(|_| self.raft.metrics().borrow_watched().current_term)
    }

    /// Fails unless this node leads, and is in touch with a quorum.
    pub(crate) fn group(&self) -> Result<Group> {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let voters: BTreeSet<u64> = metrics.membership_config.voter_ids().collect();
        let is_recent = |acked: SerdeInstantOf<Types>| acked.into_inner().elapsed() < QUORUM_SILENCE;
        let heard = metrics.last_quorum_acked.is_some_and(is_recent);
        if !metrics.state.is_leader() || metrics.running_state.is_err() || !(heard || voters.iter().eq([&metrics.id])) {
            return Err(unavailable(format!("disk {} does not lead a quorum", metrics.id)));
        }
        let needed = metrics.last_applied.index().unwrap_or(0).saturating_sub(CAUGHT_UP_WITHIN_ENTRIES);
        let close_behind = metrics.replication.iter().flatten().filter(|(_, matched)| matched.index() >= Some(needed));
        let answers = |id: &u64| metrics.heartbeat.as_ref().and_then(|acks| *acks.get(id)?).is_some_and(is_recent);
        Ok(Group {
            leader: metrics.id,
            learners: metrics.membership_config.membership().non_write_voter_ids().collect(),
            caught_up: close_behind.map(|(&id, _)| id).filter(answers).chain([metrics.id]).collect(),
            voters,
        })
    }

    pub(super) fn voter_sets(&self) -> Vec<BTreeSet<u64>> {
        self.raft.metrics().borrow_watched().membership_config.get_joint_config().clone()
    }

    pub(crate) fn is_voter(&self) -> bool {
        self.voter_sets().iter().any(|set| set.contains(&self.me()))
    }

    pub fn is_only_voter(&self) -> bool {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        [&metrics.membership_config, &metrics.committed_membership_config]
            .iter()
            .all(|it| it.voter_ids().eq([self.me()]))
    }

    pub(crate) fn is_changing_voters(&self) -> bool {
        self.voter_sets().len() > 1
    }

    /// Tells of each new leader that Raft names. It returns when Raft has stopped.
    pub(crate) async fn follow_leaders(self: Arc<Self>, on_new_leader: impl Fn(u64)) {
        let (mut metrics, mut known) = (self.raft.server_metrics(), None);
        loop {
            let leader = metrics.borrow_watched().current_leader;
            if std::mem::replace(&mut known, leader) != leader {
                leader.into_iter().for_each(&on_new_leader);
            }
            if metrics.changed().await.is_err() {
                return;
            }
        }
    }
}
