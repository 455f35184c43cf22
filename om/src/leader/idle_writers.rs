//! Closes the files of writers that have gone, and forgets old request ids.

use o3_proto::*;

use crate::db::{State, Table};
use crate::member::Member;
use crate::namespace::files::writers::WRITER_IDLE_LIMIT_MS;
use crate::state_machine::retry_cache::REQUEST_MEMORY_MS;

const WRITERS_PER_ROUND: usize = 200;

impl Member {
    /// One round, to be run every minute. Returns whether there may be more to do at once.
    pub async fn close_idle_writers(&self) -> Result<bool> {
        let now_ms = now_ms();
        let find = move |state: &State| Ok((idle_writers(state, now_ms)?, has_old_requests(state, now_ms)?));
        let (writers, has_old_requests) = self.long_read(find).await?;
        if writers.is_empty() && !has_old_requests {
            return Ok(false);
        }
        let has_more = writers.len() == WRITERS_PER_ROUND || has_old_requests;
        let receipt = self.propose(Proposal::of(vec![CloseIdleWriters { writers }.into()])).await?;
        receipt.outcomes.into_iter().find_map(|outcome| outcome.error).map_or(Ok(has_more), Err)
    }
}

fn idle_writers(state: &State, now_ms: u64) -> Result<Vec<u64>> {
    let if_idle = |writer: FileWriter| (writer.renewed_ms + WRITER_IDLE_LIMIT_MS < now_ms).then_some(writer.id);
    let idle = state.scan(Table::Writers.key()).filter_map(|writer| writer.map(if_idle).transpose());
    idle.take(WRITERS_PER_ROUND).collect()
}

fn has_old_requests(state: &State, now_ms: u64) -> Result<bool> {
    let (table, oldest_kept) = (Table::Requests.key(), Table::Requests.at(now_ms.saturating_sub(REQUEST_MEMORY_MS)));
    Ok(state.cursor(&table, table.clone()).next()?.is_some_and(|(row, _)| *row < *oldest_kept.0))
}
