//! Repeats a request, on one node after another, until it is answered.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::Response;
use http::response::Parts;
use tokio::time::{Instant, sleep};

use crate::client::{Message, collect_onto};
use crate::{Client, Endpoint, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long a [`FileSystem`](crate::FileSystem) waits.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// An attempt is given up when no byte has moved for this long. The default is 20 s.
    pub stall: Duration,
    /// Attempts go on for this long after the first, up to [`Self::LONGEST_RETRY`]. The default is 60 s.
    /// Each node gets one attempt however short it is.
    pub retry: Duration,
}

impl Timeouts {
    /// The servers remember a request's id for 15 minutes. After that, an attempt could take effect a second time.
    pub const LONGEST_RETRY: Duration = Duration::from_mins(10);
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { stall: Duration::from_secs(20), retry: Duration::from_secs(60) }
    }
}

pub(crate) struct Failover {
    client: Client,
    timeouts: Timeouts,
    /// Requests stay with one node until it fails.
    current: AtomicUsize,
    has_connected: AtomicBool,
}

impl Failover {
    pub fn new(client: Client, timeouts: Timeouts) -> Self {
        Self { client, timeouts, current: AtomicUsize::new(0), has_connected: AtomicBool::new(false) }
    }

    pub async fn send(&self, message: &Message) -> Result<Response<Bytes>> {
        let (nodes, started) = (&self.client.endpoints, Instant::now());
        let (mut node, mut pause) = (self.current.load(Relaxed), FIRST_PAUSE);
        let (mut attempts, mut begun) = (0, None);
        loop {
            let outcome = self.attempt(&nodes[node], message, &mut begun).await;
            if !matches!(outcome, Err(Error::Unreachable { .. })) {
                self.has_connected.store(true, Relaxed);
            }
            if !outcome.as_ref().is_err_and(Error::is_transient) || started.elapsed() >= Timeouts::LONGEST_RETRY {
                return outcome;
            }
            let next = (node + 1) % nodes.len();
            // If this fails, another request has moved on already.
            let _ = self.current.compare_exchange(node, next, Relaxed, Relaxed);
            (node, attempts) = (next, attempts + 1);
            if attempts % nodes.len() == 0 {
                // Where no node has ever taken a connection, the address is more likely wrong than all are restarting.
                if !self.has_connected.load(Relaxed) || started.elapsed() >= self.timeouts.retry {
                    return outcome;
                }
                sleep(pause.mul_f32(rand::random_range(0.5..1.0))).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    /// `begun` is what has come of a reply that can be resumed.
    async fn attempt(
        &self,
        node: &Endpoint,
        message: &Message,
        begun: &mut Option<(Parts, BytesMut)>,
    ) -> Result<Response<Bytes>> {
        let rest = message.rest.as_ref().zip(begun.as_ref()).map(|(rest, (_, bytes))| rest(bytes.len() as u64));
        let (head, body) =
            self.client.send(node, rest.as_ref().unwrap_or(message), self.timeouts.stall).await?.into_parts();
        let (head, mut bytes) = begun.take().unwrap_or((head, BytesMut::new()));
        if let Err(error) = collect_onto(&mut bytes, node, body, self.timeouts.stall).await {
            *begun = message.rest.is_some().then_some((head, bytes));
            return Err(error);
        }
        Ok(Response::from_parts(head, bytes.freeze()))
    }
}
