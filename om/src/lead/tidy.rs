//! The leader's slow round: closes the files of writers that have gone, and forgets old request ids.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::*;

use super::rounds::Round;
use crate::Member;
use crate::apply::{REQUEST_MEMORY_MS, WRITER_IDLE_LIMIT_MS};
use crate::db::{Cursor, State, Table};

const ROUND: Round =
    Round { doing: "closing idle files", pause: Duration::from_secs(60), extra_pause_after_failure: Duration::ZERO };
const STEP: Duration = Duration::from_millis(25);
const WRITERS_PER_STEP: usize = 200;

impl Member {
    pub(crate) async fn keep_tidy(self: Arc<Self>) {
        ROUND.repeat(self, Self::tidy).await;
    }

    async fn tidy(self: Arc<Self>) -> Result<()> {
        let now_ms = now_ms();
        let idle = self.study(move |state| idle_writers(state, now_ms)).await?;
        let mut idle = idle.chunks(WRITERS_PER_STEP);
        loop {
            let writers = idle.next().unwrap_or_default().to_vec();
            if writers.is_empty() && !has_old_requests(&*self.current_state().await?, now_ms)? {
                return Ok(());
            }
            for outcome in self.propose(Proposal::of(vec![Tidy { writers }.into()])).await?.outcomes {
                outcome.into_result()?;
            }
            tokio::time::sleep(STEP).await;
        }
    }
}

fn idle_writers(state: &State, now_ms: u64) -> Result<Vec<u64>> {
    let mut idle = Vec::new();
    for writer in state.scan(Table::Writers.key()) {
        let FileWriter { id, renewed_ms, .. } = writer?;
        idle.extend((renewed_ms + WRITER_IDLE_LIMIT_MS < now_ms).then_some(id));
    }
    Ok(idle)
}

fn has_old_requests(state: &State, now_ms: u64) -> Result<bool> {
    let (table, oldest_kept) = (Table::Requests.key(), Table::Requests.at(now_ms.saturating_sub(REQUEST_MEMORY_MS)));
    Ok(Cursor::new(state, &table, table.clone()).next()?.is_some_and(|(row, _)| *row < *oldest_kept.0))
}
