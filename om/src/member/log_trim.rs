//! Keeps the log short, and notes how far the namespace has come.

use std::path::Path;
use std::time::{Duration, Instant};

use o3_disk_io::replace_file;
use o3_proto::{ErrorKind, Result};
use openraft::LogIdOptionExt;
use openraft::async_runtime::WatchReceiver;

use super::Member;

/// The state is flushed after this much log, or this long after a change. That bounds what a restart replays.
const FLUSH_LOG_BYTES: u64 = 64 << 20;
const FLUSH_DELAY: Duration = Duration::from_secs(15);
/// The log is kept for a follower that lags, up to this size. Then it gets a checkpoint instead.
const MAX_LOG_BYTES_FOR_FOLLOWERS: u64 = 256 << 20;

/// Refuses a namespace that has gone back in time: it would have the blocks that it has forgotten swept away.
pub(super) fn check_mark(mark_file: &Path, index: u64) -> Result<()> {
    match std::fs::read_to_string(mark_file).ok().and_then(|mark| mark.parse::<u64>().ok()) {
        Some(mark) if mark > index => Err(ErrorKind::InvalidArgument.because(format!(
            "the namespace is older than the data: it ends at log index {index}, and had reached {mark}"
        ))),
        _ => Ok(()),
    }
}

impl Member {
    /// For an index that has been flushed. A mark that cannot be written only guards less.
    pub(super) async fn mark(&self, index: u64) {
        let file = self.mark_file.clone();
        let _ = tokio::task::spawn_blocking(move || replace_file(&file, index.to_string().as_bytes())).await;
    }

    /// One round: flushes the state if that is due, and drops the log that neither a restart nor a follower needs.
    pub async fn trim_log(&self) {
        let metrics = self.raft.metrics().borrow_watched().clone();
        if self.take_due_flush(metrics.last_applied > metrics.snapshot) {
            let _ = self.raft.trigger().snapshot().await;
        }
        let Some(flushed) = metrics.snapshot.index() else { return };
        if self.trimmed.lock().marked_index.replace(flushed) != Some(flushed) {
            self.mark(flushed).await;
        }

        let spare_followers = self.log.kept_bytes() < MAX_LOG_BYTES_FOR_FOLLOWERS;
        let followers = metrics.replication.iter().flatten().filter_map(|(_, matched)| matched.index());
        let upto = followers.filter(|_| spare_followers).fold(flushed, u64::min);
        // A follower that is being sent a checkpoint will need the log that follows it.
        if Some(upto) > metrics.purged.index() && self.network.checkpoint_transfers.try_write().is_ok() {
            let _ = self.raft.trigger().purge_log(upto).await;
        }
    }

    fn take_due_flush(&self, has_changes: bool) -> bool {
        let (mut progress, written) = (self.trimmed.lock(), self.log.written_bytes());
        let since = progress.unflushed_since.take().unwrap_or_else(Instant::now);
        let is_due = written - progress.flushed_at_bytes > FLUSH_LOG_BYTES || since.elapsed() > FLUSH_DELAY;
        if has_changes && is_due {
            progress.flushed_at_bytes = written;
        } else if has_changes {
            progress.unflushed_since = Some(since);
        }
        has_changes && is_due
    }
}
