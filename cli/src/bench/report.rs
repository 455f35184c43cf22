//! The figures of a run.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use bytesize::ByteSize;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::arguments::Load;
use super::plan::Plan;
use crate::output::fields;

/// What one worker has done while the clock ran.
pub struct Stats {
    latency_ns: Histogram<u64>,
    bytes: u64,
    by_tenth: [u64; 10],
}

impl Stats {
    pub fn new() -> Self {
        Self { latency_ns: Histogram::new(2).expect("two digits are a valid precision"), bytes: 0, by_tenth: [0; 10] }
    }

    /// `progress` is the share of the run that has gone by.
    pub fn record(&mut self, latency: Duration, bytes: u64, progress: f64) {
        self.latency_ns.record(latency.as_nanos() as u64).expect("the histogram grows as needed");
        self.bytes += bytes;
        self.by_tenth[((progress * 10.0) as usize).min(9)] += 1;
    }
}

/// A stretch during which the clock ran, so that a script can match it with its own samples of the server.
#[derive(Serialize)]
pub struct Window {
    start_unix_seconds: f64,
    seconds: f64,
}

impl Window {
    pub fn just_ended(length: Duration) -> Self {
        let start = SystemTime::now().duration_since(UNIX_EPOCH + length).unwrap_or_default();
        Self { start_unix_seconds: start.as_secs_f64(), seconds: length.as_secs_f64() }
    }
}

#[derive(Serialize)]
pub struct Report {
    load: Load,
    size_bytes: u64,
    connections: u64,
    operations: u64,
    /// How many of them ended in each tenth of the run.
    operations_by_tenth: [u64; 10],
    seconds: f64,
    operations_per_second: f64,
    bytes_per_second: f64,
    latency_ms: Latency,
    windows: Vec<Window>,
}

#[derive(Serialize)]
struct Latency {
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

impl Report {
    pub fn new<'a>(plan: &Plan, all: impl Iterator<Item = &'a Stats>, windows: Vec<Window>) -> Result<Self> {
        let mut total = Stats::new();
        for stats in all {
            total.latency_ns.add(&stats.latency_ns)?;
            total.bytes += stats.bytes;
            total.by_tenth.iter_mut().zip(stats.by_tenth).for_each(|(sum, count)| *sum += count);
        }
        let (operations, seconds) = (total.latency_ns.len(), windows.iter().map(|window| window.seconds).sum::<f64>());
        let [p50, p90, p99, p999, max] =
            [0.5, 0.9, 0.99, 0.999, 1.0].map(|quantile| total.latency_ns.value_at_quantile(quantile) as f64 / 1e6);
        Ok(Self {
            load: plan.load,
            size_bytes: plan.payload.size,
            connections: plan.workers,
            operations,
            operations_by_tenth: total.by_tenth,
            seconds,
            operations_per_second: operations as f64 / seconds,
            bytes_per_second: total.bytes as f64 / seconds,
            latency_ms: Latency { p50, p90, p99, p999, max },
            windows,
        })
    }

    pub fn to_text(&self) -> String {
        let Self { operations, seconds, connections, latency_ms: Latency { p50, p90, p99, p999, max }, .. } = self;
        let mut speed = format!("{:.1} operations/s", self.operations_per_second);
        if self.bytes_per_second > 0.0 {
            speed += &format!(", {}/s", ByteSize(self.bytes_per_second as u64));
        }
        fields([
            ("Load", format!("{:?}, objects of {}, {connections} at a time", self.load, ByteSize(self.size_bytes))),
            ("Done", format!("{operations} operations in {seconds:.2} s")),
            ("Speed", speed),
            ("Latency", format!("p50 {p50:.3}  p90 {p90:.3}  p99 {p99:.3}  p99.9 {p999:.3}  max {max:.3} ms")),
        ])
    }
}
