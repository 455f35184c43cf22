//! The streams that are likely to bring more bytes soon, and so are worth waiting for.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use md5_many::Md5State;
use parking_lot::Mutex;

/// A stream that has been quiet for this long is a slow client's.
const RECENT: Duration = Duration::from_millis(50);

/// By the address of each stream's state, with when it last brought bytes.
#[derive(Default)]
pub struct Company(HashMap<usize, (Weak<Mutex<Md5State>>, Instant)>);

impl Company {
    pub fn note(&mut self, stream: &Arc<Mutex<Md5State>>) {
        if self.0.len() == self.0.capacity() {
            self.count();
        }
        self.0.insert(Arc::as_ptr(stream).addr(), (Arc::downgrade(stream), Instant::now()));
    }

    /// Forgets those that have ended or gone quiet.
    pub fn count(&mut self) -> usize {
        let now = Instant::now();
        self.0.retain(|_, (stream, heard)| stream.strong_count() > 0 && now - *heard < RECENT);
        self.0.len()
    }
}
