//! The last hour of this node, for the console's plots.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::{MissedTickBehavior, interval};

use super::cluster;
use crate::context::{Api, Capacity, Counts, State};
use crate::http::Reply;

const STEP: Duration = Duration::from_secs(5);
const MAX_SAMPLES: usize = 720;
/// The capacity has to be asked of the leader.
const STEPS_PER_CAPACITY: usize = 6;

#[derive(Default)]
pub struct History(Mutex<VecDeque<Sample>>);

#[derive(Clone, Serialize)]
struct Sample {
    time_ms: u64,
    requests: u64,
    client_errors: u64,
    server_errors: u64,
    received_bytes: u64,
    sent_bytes: u64,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
    connections: usize,
    total_bytes: Option<u64>,
    free_bytes: Option<u64>,
    stored_bytes: Option<u64>,
}

impl History {
    pub async fn keep_sampling(&self, state: &State) {
        let (mut ticks, mut last_total, mut capacity) = (interval(STEP), Counts::default(), None);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.tick().await;
        for step in 0.. {
            ticks.tick().await;
            let of_data = state.telemetry.counters.read().filter(|(it, _)| matches!(it.api(), Api::S3 | Api::WebHdfs));
            let total =
                of_data.fold(Counts::default(), |sum, (_, counts)| sum.combine(&counts, |sum, more| sum + more));
            let counts = total.clone().combine(&last_total, |total, last| total - last);
            last_total = total;
            let time_ms = o3_proto::now_ms();
            if step % STEPS_PER_CAPACITY == 0 || capacity.is_none() {
                capacity = cluster::status(&state.store).await.as_ref().map(Capacity::of);
            }
            let errors =
                |class| counts.errors().filter(|(status, _)| status / 100 == class).map(|(_, count)| count).sum();
            let mut samples = self.0.lock();
            if samples.len() == MAX_SAMPLES {
                samples.pop_front();
            }
            samples.push_back(Sample {
                time_ms,
                requests: counts.requests(),
                client_errors: errors(4),
                server_errors: errors(5),
                received_bytes: counts.received_bytes,
                sent_bytes: counts.sent_bytes,
                p50_ms: counts.latency_quantile_ms(0.5),
                p99_ms: counts.latency_quantile_ms(0.99),
                connections: state.connection_limit.taken(),
                total_bytes: capacity.map(|it| it.total_bytes),
                free_bytes: capacity.map(|it| it.free_bytes),
                stored_bytes: capacity.map(|it| it.stored_bytes),
            });
        }
    }

    pub fn show(&self, since_ms: u64) -> Reply {
        let samples: Vec<_> = self.0.lock().iter().filter(|it| it.time_ms > since_ms).cloned().collect();
        Reply::json(&serde_json::json!({ "step_seconds": STEP.as_secs(), "samples": samples }))
    }
}
