//! The loops that run a member's periodic work.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::Result;
use tokio::time::{sleep, timeout};

use crate::member::Member;

const HALF_SECOND: Duration = Duration::from_millis(500);
/// Between the rounds of a job that has more to do.
const BRIEF_PAUSE: Duration = Duration::from_millis(25);

impl Member {
    pub(crate) fn start_jobs(self: &Arc<Self>) {
        let (mut tasks, member) = (self.tasks.lock(), self.clone());
        tasks.spawn(async move {
            loop {
                sleep(HALF_SECOND).await;
                member.trim_log().await;
            }
        });
        let manage = |member: Arc<Self>| async move { member.manage_cluster().await };
        let snapshot = |member: Arc<Self>| async move { member.take_scheduled_snapshots().await.map(|()| false) };
        let close = |member: Arc<Self>| async move { member.close_idle_writers().await };
        let [second, half_minute, minute] = [1, 30, 60].map(Duration::from_secs);
        tasks.spawn(self.clone().while_leading("managing the cluster", HALF_SECOND, HALF_SECOND, manage));
        tasks.spawn(self.clone().while_leading("taking a scheduled snapshot", second, half_minute, snapshot));
        tasks.spawn(self.clone().while_leading("closing idle files", minute, minute, close));
    }

    async fn while_leading<F: Future<Output = Result<bool>>>(
        self: Arc<Self>,
        doing: &'static str,
        pause: Duration,
        pause_after_failure: Duration,
        round: impl Fn(Arc<Self>) -> F,
    ) {
        loop {
            if self.leading_term().is_none() {
                let _ = timeout(HALF_SECOND, self.leader_change()).await;
                continue;
            }
            let outcome = round(self.clone()).await.inspect_err(|error| tracing::warn!("{doing}: {error}"));
            sleep(outcome.map_or(pause_after_failure, |has_more| if has_more { BRIEF_PAUSE } else { pause })).await;
        }
    }
}
