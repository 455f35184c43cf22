//! How much of the log a read must see to be linearizable.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use o3_proto::{Ballot, GetReadPoint, GetVote, ReadPoint, Result};
use openraft::{LinearizerOption, ReadPolicy};

use super::Member;
use crate::db::State;
use crate::raft::unavailable;

const WITNESS_TIMEOUT: Duration = Duration::from_millis(50);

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

    /// Raft's ReadIndex. Where the leader and one witness are a quorum, it spares the round to all voters.
    pub(super) async fn read_point(&self, from: u64, request: GetReadPoint) -> Result<ReadPoint> {
        let witness = match request.vote.filter(|_| from != self.me()) {
            Some(vote) => Some((from, vote)),
            None => self.ask_a_witness().await,
        };
        let index = match self.witnessed_index(witness).await? {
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

    /// A voter's vote, from after this call began. The same voter is asked until it is slow to answer.
    async fn ask_a_witness(&self) -> Option<(u64, Ballot)> {
        let others: Vec<u64> = self.voter_sets().pop()?.into_iter().filter(|&voter| voter != self.me()).collect();
        let witness = others[self.witnesses_failed.load(Ordering::Relaxed).checked_rem(others.len())?];
        let vote = self.network.peers.call_within(WITNESS_TIMEOUT, witness, GetVote {}).await;
        self.witnesses_failed.fetch_add(vote.is_err().into(), Ordering::Relaxed);
        Some((witness, vote.ok()?))
    }

    /// A later leader needs the vote of this node or of the witness. The witness had given none when the read began,
    /// and this node has given none even now. The lease only makes Raft answer at once: nothing here rests on it.
    async fn witnessed_index(&self, witness: Option<(u64, Ballot)>) -> Result<Option<u64>> {
        let Some((witness, vote)) = witness.filter(|(_, vote)| vote.node == self.me()) else { return Ok(None) };
        let (point, _) = self.raft.get_read_log_id(LinearizerOption::new(None, true)).await.map_err(unavailable)?;
        let is_quorum =
            |set: &BTreeSet<u64>| 2 * [witness, self.me()].iter().filter(|id| set.contains(id)).count() > set.len();
        let holds = point.committed_leader_id().term == vote.term && self.voter_sets().iter().all(is_quorum);
        Ok(holds.then(|| point.index()))
    }
}
