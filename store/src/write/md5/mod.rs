//! MD5 for ETags. One stream cannot go faster than about 650 MB/s, but SIMD lanes hash many streams for the price of one.

mod company;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use bytes::{Buf, Bytes, BytesMut};
use md5_many::{Md5Many, Md5State};
use o3_proto::{ErrorKind, Result};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::company::Company;

/// Less than this is quicker to hash than to hand over.
const MIN_HANDED_OVER_BYTES: usize = 16 << 10;
/// Each lane goes this far before newcomers are let in.
const STEP_BYTES: usize = 32 << 10;
const MD5_BLOCK_BYTES: usize = 64;
/// How long a job may wait for others to fill the lanes: about four times as long as it takes to hash.
const PATIENCE_PER_KIB: Duration = Duration::from_micros(8);
const CORES_PER_THREAD: usize = 4;

pub struct Hashers {
    threads: Vec<mpsc::Sender<Job>>,
    next: AtomicUsize,
}

struct Job {
    state: Arc<Mutex<Md5State>>,
    bytes: Bytes,
    due: Instant,
    /// Even a job with no bytes waits for its turn.
    has_had_a_lane: bool,
    done: oneshot::Sender<()>,
}

impl Job {
    /// Hashes the bytes at its front that make no whole MD5 block. Returns whether any are left.
    fn hash_edge(&mut self) -> bool {
        let mut state = self.state.lock();
        let to_boundary = state.bytes_hashed().wrapping_neg() as usize % MD5_BLOCK_BYTES;
        let count = if self.bytes.len() < to_boundary + MD5_BLOCK_BYTES { self.bytes.len() } else { to_boundary };
        state.update(&self.bytes[..count]);
        self.bytes.advance(count);
        self.has_had_a_lane = true;
        !self.bytes.is_empty()
    }
}

impl Hashers {
    pub fn start() -> io::Result<Self> {
        let start_one = |_| {
            let (jobs, queue) = mpsc::channel();
            thread::Builder::new().name("o3-md5".into()).spawn(move || hash(&queue)).map(|_| jobs)
        };
        let count = thread::available_parallelism()?.get().div_ceil(CORES_PER_THREAD);
        Ok(Self { threads: (0..count).map(start_one).collect::<io::Result<_>>()?, next: 0.into() })
    }
}

#[derive(Default)]
pub struct Md5Stream {
    state: Arc<Mutex<Md5State>>,
    /// One thread gets all of a stream's jobs, which keeps them in order.
    thread: Option<usize>,
    /// What was fed in scraps, and is not yet worth a job.
    gathered: BytesMut,
}

impl Md5Stream {
    /// Only for a stream that `update` has not been called on.
    pub fn update_here(&mut self, bytes: &[u8]) {
        self.state.lock().update(bytes);
    }

    /// Takes bytes of any length, which the next `update` waits for.
    pub fn feed(&mut self, hashers: &Hashers, bytes: &Bytes) {
        if bytes.len() >= MIN_HANDED_OVER_BYTES {
            return drop(self.update(hashers, bytes.clone()));
        }
        self.gathered.extend_from_slice(bytes);
        if self.gathered.len() >= STEP_BYTES {
            self.queue_gathered(hashers);
        }
    }

    /// Queues the bytes at once. The future resolves when they, and all before them, are hashed.
    pub fn update(&mut self, hashers: &Hashers, bytes: Bytes) -> impl Future<Output = Result<()>> + use<> {
        self.queue_gathered(hashers);
        let hashed = self.queue(hashers, bytes);
        async { hashed.await.map_err(|_| ErrorKind::Internal.because("the hashing thread has stopped")) }
    }

    fn queue_gathered(&mut self, hashers: &Hashers) {
        if !self.gathered.is_empty() {
            let gathered = std::mem::take(&mut self.gathered).freeze();
            drop(self.queue(hashers, gathered));
        }
    }

    fn queue(&mut self, hashers: &Hashers, bytes: Bytes) -> oneshot::Receiver<()> {
        let (done, hashed) = oneshot::channel();
        if self.thread.is_none() && bytes.len() < MIN_HANDED_OVER_BYTES {
            self.update_here(&bytes);
            let _ = done.send(());
        } else {
            let thread =
                self.thread.get_or_insert_with(|| hashers.next.fetch_add(1, Ordering::Relaxed) % hashers.threads.len());
            let (state, due) = (self.state.clone(), Instant::now() + PATIENCE_PER_KIB * (bytes.len() >> 10) as u32);
            let _ = hashers.threads[*thread].send(Job { state, bytes, due, has_had_a_lane: false, done });
        }
        hashed
    }

    /// Call it once every update has resolved.
    pub fn finish(&self) -> Bytes {
        Bytes::copy_from_slice(&self.state.lock().finalize())
    }
}

fn hash(queue: &mpsc::Receiver<Job>) {
    let (engine, mut jobs, mut company) = (Md5Many::new(), Vec::new(), Company::default());
    let mut patience = Duration::MAX;
    loop {
        let first = match queue.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        jobs.extend(first.into_iter().chain(queue.try_iter()).inspect(|job: &Job| company.note(&job.state)));
        let mut lanes: Vec<&mut Job> = Vec::new();
        for job in &mut jobs {
            if lanes.len() < engine.lanes() && !lanes.iter().any(|earlier| Arc::ptr_eq(&earlier.state, &job.state)) {
                lanes.push(job);
            }
        }
        // A step costs the same however few lanes it has, and the processor is better spent on receiving more.
        let due = lanes.iter().map(|job| job.due).min();
        patience = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        if !patience.is_zero() && lanes.len() < engine.lanes().min(company.count()) {
            continue;
        }
        lanes.retain_mut(|job| job.hash_edge());
        step(&engine, &mut lanes);
        lanes.retain_mut(|job| job.hash_edge());
        for job in jobs.extract_if(.., |job| job.has_had_a_lane && job.bytes.is_empty()) {
            let _ = job.done.send(());
        }
        patience = if jobs.is_empty() { Duration::MAX } else { Duration::ZERO };
    }
}

/// The engine is up to ten times slower unless all of its lanes get the same number of whole blocks, so spare ones idle.
fn step(engine: &Md5Many, lanes: &mut [&mut Job]) {
    let Some(shortest) = lanes.iter().map(|job| job.bytes.len()).min() else { return };
    let length = STEP_BYTES.min(shortest - shortest % MD5_BLOCK_BYTES);
    let mut states: Vec<_> = lanes.iter().map(|job| *job.state.lock()).collect();
    let mut inputs: Vec<_> = lanes.iter().map(|job| &job.bytes[..length]).collect();
    if lanes.len() > 1 {
        states.resize(engine.lanes(), Md5State::new());
        inputs.resize(engine.lanes(), inputs[0]);
    }
    engine.update_many(&mut states, &inputs);
    for (job, state) in lanes.iter_mut().zip(states) {
        *job.state.lock() = state;
        job.bytes.advance(length);
    }
}
