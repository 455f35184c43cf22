//! The counts of requests. Adding one takes no lock, and threads seldom share a cache line.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::label::Label;

const SHARDS: usize = 16;
/// The upper bounds of the latency buckets. One more takes the rest.
pub const BOUNDS_MICROS: [u64; 17] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    5_000_000, 10_000_000, 60_000_000,
];
/// In logs and metrics, the status of a request whose connection ended before it had a reply.
pub const UNANSWERED: u16 = 499;
/// Any that is not listed counts as the one below it.
const ERROR_STATUSES: [u16; 14] = [400, 401, 403, 404, 405, 409, 411, 412, 416, UNANSWERED, 500, 501, 503, 507];

static NEXT_SHARD: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static SHARD: usize = NEXT_SHARD.fetch_add(1, Relaxed) % SHARDS;
}

#[derive(Clone, Default)]
#[repr(align(128))]
pub struct Counts<N = u64> {
    pub latency_micros: N,
    pub received_bytes: N,
    pub sent_bytes: N,
    pub by_latency: [N; BOUNDS_MICROS.len() + 1],
    pub by_error: [N; ERROR_STATUSES.len()],
}

impl Counts {
    /// Field by field.
    pub fn combine<N>(mut self, other: &Counts<N>, combine: impl Fn(u64, &N) -> u64) -> Self {
        let sums = [&mut self.latency_micros, &mut self.received_bytes, &mut self.sent_bytes];
        let fields = sums.into_iter().chain(&mut self.by_latency).chain(&mut self.by_error);
        let other_sums = [&other.latency_micros, &other.received_bytes, &other.sent_bytes];
        let others = other_sums.into_iter().chain(&other.by_latency).chain(&other.by_error);
        fields.zip(others).for_each(|(own, other)| *own = combine(*own, other));
        self
    }

    pub fn requests(&self) -> u64 {
        self.by_latency.iter().sum()
    }

    pub fn errors(&self) -> impl Iterator<Item = (u16, u64)> + use<> {
        ERROR_STATUSES.into_iter().zip(self.by_error)
    }

    /// As Prometheus estimates it: as if each bucket's requests were spread evenly over it.
    pub fn latency_quantile_ms(&self, quantile: f64) -> Option<f64> {
        let (mut rank, mut lower) = (quantile * self.requests() as f64, 0.0);
        for (bucket, count) in self.by_latency.map(|count| count as f64).into_iter().enumerate() {
            let upper = BOUNDS_MICROS.get(bucket).map_or(lower, |&micros| micros as f64 / 1000.0);
            if count > 0.0 && rank <= count {
                return Some(lower + (upper - lower) * rank / count);
            }
            (rank, lower) = (rank - count, upper);
        }
        None
    }
}

type Shards = [Counts<AtomicU64>; SHARDS];

/// A label takes memory from its first request on.
pub struct Counters(Vec<OnceLock<Box<Shards>>>);

impl Counters {
    pub fn new() -> Self {
        Self((0..Label::COUNT).map(|_| OnceLock::new()).collect())
    }

    pub fn add(&self, label: Label, status: u16, latency: Duration, received_bytes: u64, sent_bytes: u64) {
        let counts = &self.0[label.0].get_or_init(Box::default)[SHARD.with(|shard| *shard)];
        let micros = latency.as_micros() as u64;
        counts.by_latency[BOUNDS_MICROS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
        counts.latency_micros.fetch_add(micros, Relaxed);
        counts.received_bytes.fetch_add(received_bytes, Relaxed);
        counts.sent_bytes.fetch_add(sent_bytes, Relaxed);
        if status >= ERROR_STATUSES[0] {
            counts.by_error[ERROR_STATUSES.partition_point(|&listed| listed <= status) - 1].fetch_add(1, Relaxed);
        }
    }

    /// Of each label that has had a request.
    pub fn read(&self) -> impl Iterator<Item = (Label, Counts)> {
        let add = |sum: Counts, shard| sum.combine(shard, |sum, count: &AtomicU64| sum + count.load(Relaxed));
        let used = self.0.iter().enumerate().filter_map(|(index, shards)| Some((Label(index), shards.get()?)));
        used.map(move |(label, shards)| (label, shards.iter().fold(Counts::default(), add)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_from_many_threads_add_up() {
        let counters = Counters::new();
        std::thread::scope(|scope| {
            for status in [200, 404, 503].repeat(SHARDS) {
                let counters = &counters;
                scope.spawn(move || (0..100).for_each(|_| counters.add(Label(3), status, Duration::ZERO, 1, 2)));
            }
        });
        let [(label, counts)] = &counters.read().collect::<Vec<_>>()[..] else { panic!("one label was used") };
        assert_eq!((*label, counts.requests(), counts.received_bytes, counts.sent_bytes), (Label(3), 4800, 4800, 9600));
        assert_eq!(counts.errors().filter(|(_, count)| *count > 0).collect::<Vec<_>>(), [(404, 1600), (503, 1600)]);
    }

    #[test]
    fn a_quantile_lies_in_its_bucket() {
        let counters = Counters::new();
        for millis in [[1; 98].as_slice(), &[40, 100_000]].concat() {
            counters.add(Label(0), 200, Duration::from_millis(millis), 0, 0);
        }
        let (_, counts) = counters.read().next().unwrap();
        let quantiles = [0.49, 0.99, 1.0].map(|quantile| counts.latency_quantile_ms(quantile));
        assert_eq!(quantiles, [Some(0.75), Some(50.0), Some(60_000.0)]);
        assert_eq!(Counts::default().latency_quantile_ms(0.5), None);
    }
}
