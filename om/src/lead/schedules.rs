//! Has each snapshot schedule run when it is due.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::*;

use super::rounds::Round;
use crate::Member;

const ROUND: Round = Round {
    doing: "taking a scheduled snapshot",
    pause: Duration::from_secs(1),
    extra_pause_after_failure: Duration::from_secs(30),
};
const RUNS_PER_PROPOSAL: usize = 32;

impl Member {
    pub(crate) async fn run_schedules(self: Arc<Self>) {
        ROUND.repeat(self, Self::run_due_schedules).await;
    }

    async fn run_due_schedules(self: Arc<Self>) -> Result<()> {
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
