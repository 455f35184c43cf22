//! The places under `max_connections`, and who gives one up when a newcomer waits: first the idle, then the stalled,
//! and the busy in turn. All of it rests while places are free.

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

use super::Watchdog;

/// More than any system can open.
const MOST_PLACES: usize = 1 << 28;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A client that has kept the server waiting this long is closed if it is between requests, or else after its reply.
const IDLE: Duration = Duration::from_secs(1);
/// After this long, it is cut off even within a request.
const STALLED: Duration = Duration::from_secs(5);
const MAX_WAIT: Duration = Duration::from_secs(10);

pub struct Places {
    pub limit: usize,
    free: Semaphore,
    seats: Mutex<HashMap<u64, Seat>>,
    next_seat: AtomicU64,
    waiting: AtomicUsize,
    newcomer: Notify,
    /// How many of the next replies are to end their connections.
    turns_to_end: AtomicUsize,
    pub evicted: AtomicU64,
    pub turned_away: AtomicU64,
}

pub struct Occupant {
    pub watchdog: Arc<Watchdog>,
    /// Closes the connection once no request is in flight.
    pub dismiss: CancellationToken,
    pub cut: AbortHandle,
}

struct Seat {
    occupant: Occupant,
    /// Zero until its first request.
    mark: u64,
    moved: Instant,
}

impl Seat {
    fn dismiss(&self) {
        self.occupant.dismiss.cancel();
        // hyper would wait for the rest of a first request's head.
        if self.mark == 0 {
            self.occupant.cut.abort();
        }
    }
}

pub enum Outcome<'a> {
    Seated(Place<'a>),
    Full,
    /// No place was free, and it did not ask for anything.
    Silent,
}

pub struct Place<'a> {
    places: &'a Places,
    seat: u64,
    _permit: SemaphorePermit<'a>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.places.seats.lock().remove(&self.seat);
    }
}

impl Places {
    pub fn new(limit: usize) -> Self {
        let limit = limit.min(MOST_PLACES);
        Self {
            limit,
            free: Semaphore::new(limit),
            seats: Mutex::default(),
            next_seat: 0.into(),
            waiting: 0.into(),
            newcomer: Notify::new(),
            turns_to_end: 0.into(),
            evicted: 0.into(),
            turned_away: 0.into(),
        }
    }

    pub fn taken(&self) -> usize {
        self.limit - self.free.available_permits()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    pub async fn take(&self, socket: &TcpStream, occupant: Occupant) -> Outcome<'_> {
        let permit = match self.free.try_acquire() {
            Ok(permit) => permit,
            Err(_) if timeout(IDLE, socket.peek(&mut [0])).await.is_err() => return Outcome::Silent,
            Err(_) => match self.wait().await {
                Some(permit) => permit,
                None => return Outcome::Full,
            },
        };
        let seat = self.next_seat.fetch_add(1, Relaxed);
        self.seats.lock().insert(seat, Seat { occupant, mark: 0, moved: Instant::now() });
        Outcome::Seated(Place { places: self, seat, _permit: permit })
    }

    async fn wait(&self) -> Option<SemaphorePermit<'_>> {
        self.waiting.fetch_add(1, Relaxed);
        self.newcomer.notify_one();
        let permit = timeout(MAX_WAIT, self.free.acquire()).await.ok().and_then(Result::ok);
        self.waiting.fetch_sub(1, Relaxed);
        self.turned_away.fetch_add(permit.is_none().into(), Relaxed);
        permit
    }

    /// Whether a reply should say `Connection: close`, so that a newcomer has a turn.
    pub fn ends_a_turn(&self) -> bool {
        self.turns_to_end.fetch_update(Relaxed, Relaxed, |turns| turns.checked_sub(1)).is_ok()
    }

    pub async fn keep_making_room(&self) {
        loop {
            self.newcomer.notified().await;
            while let wanted @ 1.. = self.waiting() {
                self.turns_to_end.store(wanted - self.evict(wanted), Relaxed);
                sleep(LOOK_EVERY).await;
            }
            self.turns_to_end.store(0, Relaxed);
        }
    }

    /// Returns how many it chose. No one is cut off while another can still be asked to go.
    fn evict(&self, wanted: usize) -> usize {
        let (mut seats, now) = (self.seats.lock(), Instant::now());
        for seat in seats.values_mut() {
            if seat.occupant.watchdog.has_moved(&mut seat.mark) {
                seat.moved = now;
            }
        }
        let mut still: Vec<_> = seats.values().filter(|seat| now - seat.moved >= IDLE).collect();
        still.sort_unstable_by_key(|seat| seat.moved);
        let unasked = still.iter().filter(|seat| !seat.occupant.dismiss.is_cancelled());
        let dismissed = unasked.take(wanted).map(|seat| seat.dismiss()).count();
        if dismissed > 0 {
            self.evicted.fetch_add(dismissed as u64, Relaxed);
            return dismissed;
        }
        let stalled = still.iter().filter(|seat| now - seat.moved >= STALLED);
        stalled.take(wanted).map(|seat| seat.occupant.cut.abort()).count()
    }
}
