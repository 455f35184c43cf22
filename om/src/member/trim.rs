//! Keeps the log short, and notes how far the namespace has come.

use std::path::Path;
use std::sync::Arc;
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

    /// Flushes the state now and then, and drops the log that neither a restart nor a follower needs.
    pub(super) async fn trim_log(self: Arc<Self>) {
        let (mut flushed_at_bytes, mut unchanged_until) = (0, Instant::now());
        let mut marked = None;
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let unflushed_bytes = self.log.written_bytes() - flushed_at_bytes;
            let metrics = self.raft.metrics().borrow_watched().clone();
            if metrics.last_applied <= metrics.snapshot {
                unchanged_until = Instant::now();
            } else if unflushed_bytes > FLUSH_LOG_BYTES || unchanged_until.elapsed() > FLUSH_DELAY {
                (flushed_at_bytes, unchanged_until) = (flushed_at_bytes + unflushed_bytes, Instant::now());
                let _ = self.raft.trigger().snapshot().await;
            }

            if std::mem::replace(&mut marked, metrics.snapshot) != metrics.snapshot {
                self.mark(metrics.snapshot.index().unwrap_or(0)).await;
            }

            let spare_followers = self.log.kept_bytes() < MAX_LOG_BYTES_FOR_FOLLOWERS;
            let followers = metrics.replication.iter().flatten().filter_map(|(_, matched)| matched.index());
            let upto =
                metrics.snapshot.index().map(|flushed| followers.filter(|_| spare_followers).fold(flushed, u64::min));
            // A follower that is being sent a checkpoint will need the log that follows it.
            if let Some(upto) =
                upto.filter(|_| upto > metrics.purged.index() && self.network.shipments.try_write().is_ok())
            {
                let _ = self.raft.trigger().purge_log(upto).await;
            }
        }
    }
}
