//! What this node tells the leader so that no content is freed under a reader.
//!
//! A lookup holds the current era, from before it picks its state until it has pinned what it found. So content that
//! died before the oldest era in use is either pinned already, or cannot be found here any more.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

/// Every lookup that holds this sees the log up to this index at least.
#[derive(Default)]
pub struct Era(u64);

#[derive(Default)]
pub struct Pins {
    current: ArcSwap<Era>,
    earlier: Mutex<Vec<Arc<Era>>>,
    counts: Mutex<HashMap<u64, usize>>,
}

/// Keeps a content from being freed.
pub struct Pin {
    pins: Arc<Pins>,
    content: u64,
}

impl Pins {
    pub fn era(&self) -> Arc<Era> {
        self.current.load_full()
    }

    pub fn pin(self: &Arc<Self>, content: u64) -> Pin {
        *self.counts.lock().entry(content).or_default() += 1;
        Pin { pins: self.clone(), content }
    }

    /// Starts an era at an index that is known to be committed. Returns the oldest era's index, and the pins.
    pub fn report(&self, committed: u64) -> (u64, Vec<u64>) {
        let mut earlier = self.earlier.lock();
        earlier.push(self.current.swap(Arc::new(Era(committed))));
        earlier.retain_mut(|era| Arc::get_mut(era).is_none());
        let passed = earlier.iter().map(|era| era.0).fold(committed, u64::min);
        (passed, self.counts.lock().keys().copied().collect())
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut counts = self.pins.counts.lock();
        match counts.get_mut(&self.content) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.content)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_holds_back_the_report_until_it_has_pinned() {
        let pins = Arc::<Pins>::default();
        assert_eq!(pins.report(5), (5, vec![]));
        let lookup = pins.era();
        assert_eq!(pins.report(9), (5, vec![]));
        let (first, second) = (pins.pin(77), pins.pin(77));
        drop((lookup, first));
        assert_eq!(pins.report(12), (12, vec![77]));
        drop(second);
        assert_eq!(pins.report(12), (12, vec![]));
    }
}
