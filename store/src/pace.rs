//! Makes background work yield to requests.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// While requests come, background work rests this many times as long as it ran.
const REST_FACTOR: u32 = 3;
const MAX_REST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pace {
    requests: AtomicU64,
}

impl Pace {
    pub fn note_request(&self) {
        self.requests.fetch_add(1, Ordering::Relaxed);
    }

    /// Does a piece of background work, and then rests if any request came meanwhile.
    pub async fn politely<T>(&self, work: impl Future<Output = T>) -> T {
        let (started, requests) = (Instant::now(), self.requests.load(Ordering::Relaxed));
        let result = work.await;
        if self.requests.load(Ordering::Relaxed) != requests {
            tokio::time::sleep(MAX_REST.min(started.elapsed() * REST_FACTOR)).await;
        }
        result
    }
}
