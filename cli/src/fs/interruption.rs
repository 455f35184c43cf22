//! Stops a transfer at a signal, in a way that lets it remove what is unfinished.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::reporter::ShellError;

const CHECK_EVERY: Duration = Duration::from_millis(50);

/// Holds the signal's number. The handler itself sets it, where Tokio would tell of it only a little later.
#[derive(Default)]
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    /// Drops the work at SIGINT or SIGTERM.
    pub async fn run(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, self.0.clone(), signal as usize)?;
        }
        tokio::select! {
            outcome = work => outcome,
            outcome = self.watch() => outcome,
        }
    }

    pub fn check(&self) -> Result<()> {
        match self.0.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => Err(ShellError::Signal(signal as u8).into()),
        }
    }

    async fn watch(&self) -> Result<()> {
        loop {
            self.check()?;
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }
}
