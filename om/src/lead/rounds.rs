//! Work that is done again and again, by whichever member leads.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::Result;

use crate::Member;

pub(super) struct Round {
    /// For the log.
    pub doing: &'static str,
    pub pause: Duration,
    pub extra_pause_after_failure: Duration,
}

impl Round {
    pub async fn repeat<F: Future<Output = Result<()>>>(self, member: Arc<Member>, work: impl Fn(Arc<Member>) -> F) {
        loop {
            tokio::time::sleep(self.pause).await;
            if member.group().is_ok()
                && let Err(error) = work(member.clone()).await
            {
                tracing::warn!("{}: {error}", self.doing);
                tokio::time::sleep(self.extra_pause_after_failure).await;
            }
        }
    }
}
