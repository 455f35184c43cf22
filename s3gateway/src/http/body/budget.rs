//! Bounds the memory of the bodies that are gathered whole, over all connections.

use o3_access::syntax::{Code, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

/// A body up to this size needs no share, so that large ones cannot starve the usual requests.
pub const UNBUDGETED_BYTES: u64 = 128 << 10;
static BUDGET: Semaphore = Semaphore::const_new(64 << 20);

/// Keeps its share of the budget for as long as its bytes.
#[derive(Default)]
pub struct Gathered {
    pub bytes: Vec<u8>,
    share: Option<SemaphorePermit<'static>>,
}

impl Gathered {
    /// Takes a share for all that the body may grow to, once it is known to have more than a few bytes.
    pub fn admit(&mut self, known_bytes: u64, most_bytes: u64) -> Result<()> {
        if self.share.is_none() && known_bytes > UNBUDGETED_BYTES {
            let share = u32::try_from(most_bytes).ok().and_then(|bytes| BUDGET.try_acquire_many(bytes).ok());
            let busy = || Code::SlowDown.because("Too many large documents are being received. Try again.");
            self.share = Some(share.ok_or_else(busy)?);
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Gathered {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
