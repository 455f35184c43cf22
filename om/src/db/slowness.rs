//! Notices when lookups wait for the disk, as they do once the namespace has outgrown memory.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// More than a lookup takes in the page cache, and less than one read of a fast disk.
const SLOW: Duration = Duration::from_micros(60);
/// So that a thread that is preempted now and then does not pass for a disk.
const LONGEST_COUNTED: Duration = Duration::from_micros(500);
const AVERAGED_OVER: u32 = 32;

/// A moving average, in nanoseconds. A lost update does no harm.
#[derive(Default)]
pub struct Slowness(AtomicU32);

impl Slowness {
    pub fn time<T>(&self, lookup: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let found = lookup();
        self.note(started.elapsed());
        found
    }

    pub fn is_high(&self) -> bool {
        u128::from(self.0.load(Relaxed)) > SLOW.as_nanos()
    }

    fn note(&self, taken: Duration) {
        let (average, taken) = (self.0.load(Relaxed), taken.min(LONGEST_COUNTED).subsec_nanos());
        self.0.store(average - average / AVERAGED_OVER + taken / AVERAGED_OVER, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_noticed_and_forgotten_but_a_pause_is_not() {
        let slowness = Slowness::default();
        let after = |count: usize, micros: u64| {
            (0..count).for_each(|_| slowness.note(Duration::from_micros(micros)));
            slowness.is_high()
        };
        assert!(!after(100, 20));
        assert!(!after(1, 5_000_000));
        assert!(after(5, 8000));
        assert!(after(100, 90));
        assert!(!after(100, 20));
    }
}
