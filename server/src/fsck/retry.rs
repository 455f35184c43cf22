use std::time::Duration;

use o3_proto::{ErrorKind, Result};

const ATTEMPTS: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A connection that has gone stale, or breaks during a long call, says nothing of the node behind it.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match call().await {
            Err(error) if error.is(ErrorKind::Unavailable) => tokio::time::sleep(RETRY_PAUSE).await,
            reply => return reply,
        }
    }
    call().await
}
