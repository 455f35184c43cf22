//! Keeps to `max_connections`. While a new connection waits, room is made by closing first the idle ones, then the
//! stalled, and then the busy in turn. None of that runs below the limit.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use futures::future::AbortHandle;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::watchdog::Watchdog;

/// More than any system can open.
const HIGHEST_LIMIT: usize = 1 << 28;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A client that has kept the server waiting this long is closed if it is between requests, or else after its reply.
const IDLE: Duration = Duration::from_secs(1);
/// After this long, it is cut off even within a request.
const STALLED: Duration = Duration::from_secs(5);
const MAX_WAIT: Duration = Duration::from_secs(10);

pub struct ConnectionLimit {
    pub max: usize,
    free: Semaphore,
    admitted: Mutex<HashMap<u64, Admitted>>,
    next_id: AtomicU64,
    waiting: AtomicUsize,
    has_waiters: Notify,
    /// How many of the next replies are to end their connections.
    replies_to_close: AtomicUsize,
    pub evicted: AtomicU64,
    pub turned_away: AtomicU64,
}

pub struct Handle {
    pub watchdog: Arc<Watchdog>,
    /// Closes the connection once no request is in flight.
    pub close: CancellationToken,
    pub abort: AbortHandle,
}

struct Admitted {
    handle: Handle,
    /// Zero until its first request.
    mark: u64,
    moved: Instant,
}

impl Admitted {
    fn close(&self) {
        self.handle.close.cancel();
        // hyper would wait for the rest of a first request's head.
        if self.mark == 0 {
            self.handle.abort.abort();
        }
    }
}

pub enum Admission<'a> {
    Granted(Permit<'a>),
    Full,
    /// The limit was reached, and it did not ask for anything.
    Silent,
}

pub struct Permit<'a> {
    limit: &'a ConnectionLimit,
    id: u64,
    _permit: SemaphorePermit<'a>,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limit.admitted.lock().remove(&self.id);
    }
}

impl ConnectionLimit {
    pub fn new(max: usize) -> Self {
        let max = max.min(HIGHEST_LIMIT);
        Self {
            max,
            free: Semaphore::new(max),
            admitted: Mutex::default(),
            next_id: 0.into(),
            waiting: 0.into(),
            has_waiters: Notify::new(),
            replies_to_close: 0.into(),
            evicted: 0.into(),
            turned_away: 0.into(),
        }
    }

    pub fn taken(&self) -> usize {
        self.max - self.free.available_permits()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    pub async fn take(&self, socket: &TcpStream, handle: Handle) -> Admission<'_> {
        let permit = match self.free.try_acquire() {
            Ok(permit) => permit,
            Err(_) if timeout(IDLE, socket.peek(&mut [0])).await.is_err() => return Admission::Silent,
            Err(_) => match self.wait().await {
                Some(permit) => permit,
                None => return Admission::Full,
            },
        };
        let id = self.next_id.fetch_add(1, Relaxed);
        self.admitted.lock().insert(id, Admitted { handle, mark: 0, moved: Instant::now() });
        Admission::Granted(Permit { limit: self, id, _permit: permit })
    }

    async fn wait(&self) -> Option<SemaphorePermit<'_>> {
        self.waiting.fetch_add(1, Relaxed);
        self.has_waiters.notify_one();
        let permit = timeout(MAX_WAIT, self.free.acquire()).await.ok().and_then(Result::ok);
        self.waiting.fetch_sub(1, Relaxed);
        self.turned_away.fetch_add(permit.is_none().into(), Relaxed);
        permit
    }

    /// Whether a reply should say `Connection: close`, to make room for a connection that waits.
    pub fn should_close_after_reply(&self) -> bool {
        self.replies_to_close.fetch_update(Relaxed, Relaxed, |replies| replies.checked_sub(1)).is_ok()
    }

    pub async fn keep_making_room(&self) {
        loop {
            self.has_waiters.notified().await;
            while let wanted @ 1.. = self.waiting() {
                self.replies_to_close.store(wanted - self.evict(wanted), Relaxed);
                sleep(LOOK_EVERY).await;
            }
            self.replies_to_close.store(0, Relaxed);
        }
    }

    /// Returns how many it chose. No one is cut off while another can still be asked to go.
    fn evict(&self, wanted: usize) -> usize {
        let (mut admitted, now) = (self.admitted.lock(), Instant::now());
        for it in admitted.values_mut() {
            if it.handle.watchdog.has_moved(&mut it.mark) {
                it.moved = now;
            }
        }
        let mut still: Vec<_> = admitted.values().filter(|it| now - it.moved >= IDLE).collect();
        still.sort_unstable_by_key(|it| it.moved);
        let unasked = still.iter().filter(|it| !it.handle.close.is_cancelled());
        let closed = unasked.take(wanted).map(|it| it.close()).count();
        if closed > 0 {
            self.evicted.fetch_add(closed as u64, Relaxed);
            return closed;
        }
        let stalled = still.iter().filter(|it| now - it.moved >= STALLED);
        stalled.take(wanted).map(|it| it.handle.abort.abort()).count()
    }
}
