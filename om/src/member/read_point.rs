//! How much of the log a read must see to be linearizable.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use o3_proto::{GetReadPoint, ReadPoint, Result};
use openraft::{LinearizerOption, ReadPolicy};

use super::Member;
use crate::db::State;
use crate::raft::unavailable;

impl Member {
    /// The current state, if no other node can have a later one.
    pub(crate) fn sole_state(&self) -> Option<Arc<State>> {
        // In this order, so that the state is from before any other node could vote.
        Some(self.replica.state()).filter(|_| self.sole.load(Ordering::SeqCst))
    }

    pub(crate) fn set_sole(&self, sole: bool) {
        self.sole.store(sole, Ordering::SeqCst);
    }

    /// A state with all that was committed before the call. Only the leader has one.
    pub(crate) async fn current_state(&self) -> Result<Arc<State>> {
        let point = self.read_point(self.me(), GetReadPoint::default()).await?;
        Ok(self.replica.state_at(point.index).await)
    }

    /// Raft's ReadIndex. A caller that still voted for this leader when it asked is a witness to its lead, and where
    /// the two are a quorum no other is needed.
    pub(super) async fn read_point(&self, from: u64, request: GetReadPoint) -> Result<ReadPoint> {
        let mut index = None;
        if let Some(vote) = request.vote.filter(|vote| from != self.me() && vote.node == self.me()) {
            let (point, _) = self.raft.get_read_log_id(LinearizerOption::new(None, true)).await.map_err(unavailable)?;
            let is_quorum =
                |set: &BTreeSet<u64>| [from, self.me()].iter().filter(|id| set.contains(id)).count() * 2 > set.len();
            let witnessed = point.committed_leader_id().term == vote.term && self.voter_sets().iter().all(is_quorum);
            index = witnessed.then(|| point.index());
        }
        let index = match index {
            Some(index) => index,
            None => self.raft.get_read_log_id(ReadPolicy::ReadIndex).await.map_err(unavailable)?.0.index(),
        };
        // A sole voter reads with no round, so no other node may show what it has not shown yet.
        let catalog_version = match request.forwarding || (from != self.me() && self.is_only_voter()) {
            true => Some(self.replica.state_at(index).await.catalog.version()),
            false => None,
        };
        Ok(ReadPoint { index, catalog_version })
    }
}
