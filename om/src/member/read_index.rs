//! How much of the log a read must see to be linearizable.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;
use o3_proto::{GetReadPoint, GetVote, ReadPoint, Result, VoteRecord};
use openraft::{LinearizerOption, ReadPolicy};
use tokio::task::spawn_blocking;

use super::Member;
use crate::db::State;
use crate::raft::unavailable;

const CONFIRM_TIMEOUT: Duration = Duration::from_millis(50);

impl Member {
    /// The current state, if no other node can have a later one.
    pub(crate) fn sole_state(&self) -> Option<Arc<State>> {
        // In this order, so that the state is from before any other node could vote.
        Some(self.local.state()).filter(|_| self.sole.load(Ordering::SeqCst))
    }

    pub(crate) fn set_sole(&self, sole: bool) {
        self.sole.store(sole, Ordering::SeqCst);
    }

    /// A state with all that was committed before the call. Only the leader has one.
    pub(crate) async fn current_state(&self) -> Result<Arc<State>> {
        let point = self.read_point(GetReadPoint::default()).await?;
        Ok(self.local.state_at(point.index).await)
    }

    /// Runs a long read of the current state, on another thread.
    pub(crate) async fn long_read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.current_state().await?;
        spawn_blocking(move || read(&state)).await.map_err(unavailable)?
    }

    /// Raft's ReadIndex. The votes of just enough voters confirm the leader, and spare the round to all voters.
    pub(crate) async fn read_point(&self, request: GetReadPoint) -> Result<ReadPoint> {
        let caller = request.vote.filter(|_| request.voter != self.me()).map(|vote| (request.voter, vote));
        let index = match self.confirmed_index(self.ask_for_votes(caller).await).await? {
            Some(index) => index,
            None => self.raft.get_read_log_id(ReadPolicy::ReadIndex).await.map_err(unavailable)?.0.index(),
        };
        // A sole voter reads with no round, so no other node may show what it has not shown yet.
        let catalog_version = match request.forwarding || (request.voter != self.me() && self.is_only_voter()) {
            true => Some(self.local.state_at(index).await.catalog.version),
            false => None,
        };
        Ok(ReadPoint { index, catalog_version })
    }

    /// Voters' votes, from after the read began. The same voters are asked until one is slow to answer.
    async fn ask_for_votes(&self, caller: Option<(u64, VoteRecord)>) -> Vec<(u64, VoteRecord)> {
        let (voters, peers) = (self.voter_sets().pop().unwrap_or_default(), &self.network.peers);
        let needed = (voters.len() / 2).saturating_sub(caller.iter().count());
        let is_other = |&voter: &u64| voter != self.me() && caller.is_none_or(|(caller, _)| caller != voter);
        let mut others: Vec<u64> = voters.into_iter().filter(is_other).collect();
        others
            .sort_by_key(|&voter| (self.slow_voters.lock().iter().position(|&id| id == voter), !peers.is_local(voter)));
        let ask = |voter| async move {
            let vote = peers.call_within(CONFIRM_TIMEOUT, voter, GetVote {}).await;
            if vote.is_err() {
                let mut slow = self.slow_voters.lock();
                slow.retain(|&id| id != voter);
                slow.push(voter);
            }
            Some((voter, vote.ok()?))
        };
        join_all(others.into_iter().take(needed).map(ask)).await.into_iter().flatten().chain(caller).collect()
    }

    /// A later leader needs the vote of this member or of one that was asked. They had given none when the read began,
    /// and this member has given none even now. The lease only makes Raft answer at once: nothing here rests on it.
    async fn confirmed_index(&self, mut votes: Vec<(u64, VoteRecord)>) -> Result<Option<u64>> {
        votes.retain(|(_, vote)| vote.node == self.me());
        if votes.is_empty() {
            return Ok(None);
        }
        let (point, _) = self.raft.get_read_log_id(LinearizerOption::new(None, true)).await.map_err(unavailable)?;
        let loyal = votes.iter().filter(|(_, vote)| vote.term == point.committed_leader_id().term);
        let loyal: BTreeSet<u64> = loyal.map(|(voter, _)| *voter).chain([self.me()]).collect();
        let holds =
            loyal.len() > 1 && self.voter_sets().iter().all(|set| 2 * set.intersection(&loyal).count() > set.len());
        Ok(holds.then(|| point.index()))
    }
}
