//! Has each snapshot schedule run when it is due.

use o3_proto::*;

use crate::member::Member;

const RUNS_PER_PROPOSAL: usize = 32;

impl Member {
    /// One round, to be run every second.
    pub async fn take_scheduled_snapshots(&self) -> Result<()> {
        let (catalog, now_ms) = (self.local.state().catalog.clone(), now_ms());
        let schedules =
            catalog.all_buckets().flat_map(|bucket| bucket.schedules.iter().map(|schedule| (bucket.id, schedule)));
        let due = schedules.filter(|(_, schedule)| schedule.is_due(now_ms));
        let runs: Vec<_> =
            due.map(|(bucket, schedule)| RunSchedule { bucket, name: schedule.name.clone() }.into()).collect();
        let mut failure = None;
        for runs in runs.chunks(RUNS_PER_PROPOSAL) {
            let outcomes = self.propose(Proposal::of(runs.to_vec())).await?.outcomes;
            failure = failure.or(outcomes.into_iter().find_map(|outcome| outcome.error));
        }
        failure.map_or(Ok(()), Err)
    }
}
