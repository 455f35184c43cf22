//! Delivers each webhook's queue in order. An event leaves the queue only after the webhook has taken it.

mod post;
mod record;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_proto::*;
use prost::Message;
use tokio_util::task::AbortOnDropHandle;

use self::post::Poster;
use super::Duty;
use crate::node::Node;

/// What was delivered is taken off the queue after this many events or this long, so a failover repeats little.
const BATCH_EVENTS: u32 = 100;
const BATCH_TIME: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A task for each webhook, by its id, so that none waits for another.
#[derive(Default)]
pub struct Couriers(HashMap<u64, (Webhook, AbortOnDropHandle<()>)>);

impl Duty for Couriers {
    const DOING: &str = "following the list of webhooks";

    fn cue(heartbeat_reply: &HeartbeatReply, _: u64) -> (u64, u64) {
        (heartbeat_reply.catalog_version, 0)
    }

    async fn round(&mut self, node: &Arc<Node>) -> Result<bool> {
        let reading = node.namespace.read().await?;
        self.0.retain(|_, (known, _)| reading.catalog().webhook(&known.name).is_ok_and(|now| now == known));
        for webhook in reading.catalog().webhooks() {
            self.0.entry(webhook.id).or_insert_with(|| {
                let courier =
                    Courier { node: node.clone(), webhook: webhook.clone(), poster: None, finished: 0, failures: 0 };
                (webhook.clone(), AbortOnDropHandle::new(tokio::spawn(courier.run())))
            });
        }
        Ok(false)
    }
}

struct Courier {
    node: Arc<Node>,
    webhook: Webhook,
    poster: Option<Poster>,
    /// The sequence of the last event that it took off the queue. A search from there meets no tombstones.
    finished: u64,
    /// Since the last delivery.
    failures: u32,
}

impl Courier {
    async fn run(mut self) {
        let mut heartbeats = self.node.namespace.watch_heartbeats();
        loop {
            let applied = self.node.namespace.heartbeat_reply().applied;
            match self.deliver_batch().await {
                Ok(0) => drop(heartbeats.wait_for(|reply| reply.applied != applied).await),
                Ok(_) => {}
                Err(error) => {
                    self.failures = self.failures.saturating_add(1);
                    if self.failures.is_power_of_two() {
                        let (name, failures) = (&self.webhook.name, self.failures);
                        tracing::warn!("events wait for the webhook {name}, after {failures} failed tries: {error}");
                    }
                    tokio::time::sleep(pause_after(self.failures)).await;
                }
            }
        }
    }

    /// Returns how many events it delivered.
    async fn deliver_batch(&mut self) -> Result<usize> {
        let (webhook, started) = (self.webhook.id, Instant::now());
        let queued =
            self.node.namespace.ask_settled(ListEvents { webhook, after: self.finished, limit: BATCH_EVENTS }).await?;
        let (mut sequences, mut outcome) = (Vec::new(), Ok(()));
        for mut event in queued.events {
            outcome = self.deliver(&mut event).await;
            sequences.extend(outcome.is_ok().then_some(event.sequence));
            if outcome.is_err() || started.elapsed() > BATCH_TIME {
                break;
            }
        }
        let count = sequences.len();
        if let Some(&last) = sequences.last() {
            self.node.namespace.change_eventually(FinishEvents { webhook, sequences }).await?;
            self.finished = last;
            if std::mem::take(&mut self.failures) > 0 {
                tracing::info!("the webhook {} takes events again", self.webhook.name);
            }
        }
        outcome.map(|()| count)
    }

    async fn deliver(&mut self, event: &mut Event) -> Result<()> {
        if !event.summary.is_empty() {
            let mut summary = Summary::decode(event.summary.clone())?;
            self.node.decrypt_alone(&mut summary).await?;
            event.etag = summary.etag();
        }
        let poster = match &mut self.poster {
            Some(poster) => poster,
            None => self.poster.insert(Poster::new(&self.webhook)?),
        };
        poster.post(record::message(event, &self.node.config.region).to_string()).await
    }
}

fn pause_after(failures: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures - 1)).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit() {
        assert_eq!(
            [1, 2, 3, 8, u32::MAX].map(|failures| pause_after(failures).as_millis()),
            [250, 500, 1000, 30_000, 30_000]
        );
    }
}
