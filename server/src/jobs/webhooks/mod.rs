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
use super::job::{Job, Next, Runner, Step};
use crate::node::Node;

/// What was delivered is taken off the queue after this many events or this long, so a failover repeats little.
const BATCH_EVENTS: u32 = 100;
const BATCH_TIME: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A job for each webhook, by its id, so that none waits for another.
#[derive(Default)]
pub struct Senders(HashMap<u64, (Webhook, AbortOnDropHandle<()>)>);

impl Job for Senders {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let catalog = node.catalog().await?;
        self.0.retain(|_, (known, _)| catalog.webhook(&known.name).is_ok_and(|now| now == known));
        for webhook in catalog.webhooks() {
            self.0.entry(webhook.id).or_insert_with(|| {
                let sender = Sender { webhook: webhook.clone(), poster: None, finished: 0, failures: 0 };
                let running = Runner::new(node, "webhook", &webhook.name, "events").run(sender);
                (webhook.clone(), AbortOnDropHandle::new(tokio::spawn(running)))
            });
        }
        Ok(Next::CatalogChange.into())
    }
}

struct Sender {
    webhook: Webhook,
    poster: Option<Poster>,
    /// The sequence of the last event that it took off the queue. A search from there meets no tombstones.
    finished: u64,
    /// Since the last delivery.
    failures: u32,
}

impl Job for Sender {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let (webhook, started, mut heartbeats) = (self.webhook.id, Instant::now(), node.namespace.watch_heartbeats());
        let applied = heartbeats.borrow().applied;
        let queued =
            node.namespace.ask_local_first(ListEvents { webhook, after: self.finished, limit: BATCH_EVENTS }).await?;
        let (mut sequences, mut outcome) = (Vec::new(), Ok(()));
        for mut event in queued.events {
            outcome = self.deliver(node, &mut event).await;
            sequences.extend(outcome.is_ok().then_some(event.sequence));
            if outcome.is_err() || started.elapsed() > BATCH_TIME {
                break;
            }
        }
        let mut done = sequences.len() as u64;
        if let Some(&last) = sequences.last() {
            match node.namespace.change_eventually(FinishEvents { webhook, sequences }).await {
                Ok(_) => (self.finished, self.failures) = (last, 0),
                Err(error) => (done, outcome) = (0, Err(error)),
            }
        }
        let change = async move { drop(heartbeats.wait_for(|reply| reply.applied != applied).await) };
        let step = match outcome {
            Ok(()) if done == 0 => Next::When(Box::pin(change)).into(),
            Ok(()) => Next::Now.into(),
            Err(failure) => {
                self.failures = self.failures.saturating_add(1);
                Step::retry_after(pause_after(self.failures), failure)
            }
        };
        Ok(Step { done, ..step })
    }
}

impl Sender {
    async fn deliver(&mut self, node: &Node, event: &mut Event) -> Result<()> {
        if !event.summary.is_empty() {
            let mut summary = Summary::decode(event.summary.clone())?;
            node.store.decrypt_summary(&mut summary).await?;
            event.etag = summary.etag();
        }
        let poster = match &mut self.poster {
            Some(poster) => poster,
            None => self.poster.insert(Poster::new(&self.webhook)?),
        };
        poster.post(record::message(event, &node.config.region).to_string()).await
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
