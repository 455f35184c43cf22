//! Notices when lookups wait for the disk, as they do once the namespace has outgrown memory.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};

/// About what it costs to hand a lookup to another thread.
const TOLERABLE_WAIT: Duration = Duration::from_micros(25);
/// No disk answers sooner, so a quicker lookup is spared a system call.
const SHORTEST_WAIT: Duration = Duration::from_micros(50);
/// So that one stall is soon forgotten.
const LONGEST_COUNTED: Duration = Duration::from_millis(2);
const AVERAGED_OVER: u32 = 64;

/// A moving average of the waits, in nanoseconds. A lost update does no harm.
#[derive(Default)]
pub struct Slowness(AtomicU32);

impl Slowness {
    pub fn time<T>(&self, lookup: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let found = lookup();
        let taken = started.elapsed();
        // A busy processor makes lookups slow too, and more threads would make that worse.
        self.note(if taken > SHORTEST_WAIT && thread_has_read_the_disk() { taken } else { Duration::ZERO });
        found
    }

    pub fn is_high(&self) -> bool {
        self.0.load(Relaxed) > TOLERABLE_WAIT.subsec_nanos()
    }

    fn note(&self, wait: Duration) {
        let (average, wait) = (self.0.load(Relaxed), wait.min(LONGEST_COUNTED).subsec_nanos());
        self.0.store(average - average / AVERAGED_OVER + wait / AVERAGED_OVER, Relaxed);
    }
}

/// Since it last asked.
fn thread_has_read_the_disk() -> bool {
    thread_local!(static BLOCKS_READ: Cell<i64> = const { Cell::new(0) });
    getrusage(UsageWho::RUSAGE_THREAD).is_ok_and(|usage| BLOCKS_READ.replace(usage.block_reads()) < usage.block_reads())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_noticed_and_then_forgotten() {
        let slowness = Slowness::default();
        let after = |count: usize, micros: u64| {
            (0..count).for_each(|_| slowness.note(Duration::from_micros(micros)));
            slowness.is_high()
        };
        assert!(!after(3, 100));
        assert!(after(100, 100));
        assert!(after(100, 5_000_000));
        assert!(!after(400, 0));
    }

    #[test]
    fn a_pause_is_not_taken_for_a_disk() {
        let slowness = Slowness::default();
        (0..20).for_each(|_| slowness.time(|| std::thread::sleep(LONGEST_COUNTED / 4)));
        assert!(!slowness.is_high());
    }
}
