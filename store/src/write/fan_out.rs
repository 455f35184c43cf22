//! Sends a block to all of its container's nodes, and to another container if too few of them take it.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use o3_datanode::Record;
use o3_proto::{Container, ErrorKind, MissedCopy, Result, WriteBlock};
use tokio::time::{Instant, sleep, timeout_at};

use super::filling::Shape;
use super::lease::Ticket;
use crate::node::Node;

/// With longer and longer pauses, they last until the leader too has seen that a node is down.
const ATTEMPTS: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(150);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// Once enough nodes have a block, the rest get as long again, and this. A node that misses it is repaired later.
const GRACE: Duration = Duration::from_millis(750);

pub struct Stored {
    pub ticket: Ticket,
    pub shape: Shape,
    pub missed: Vec<MissedCopy>,
}

impl Node {
    pub(super) async fn store_block(
        self: &Arc<Self>,
        mut ticket: Ticket,
        mut record: Record,
        shape: Shape,
    ) -> Result<Stored> {
        let (data, mut attempts) = (record.data(), 0);
        loop {
            let sent = self.fan_out(ticket.container(), &record).await;
            if !sent.as_ref().is_ok_and(Vec::is_empty) {
                ticket.retire_lease();
            }
            attempts += 1;
            match sent {
                Ok(missed) => return Ok(Stored { ticket, shape, missed }),
                Err(error)
                    if attempts == ATTEMPTS || self.namespace.pulse().fit <= 1 && error.is(ErrorKind::DiskFull) =>
                {
                    return Err(error);
                }
                Err(_) => sleep(RETRY_PAUSE * (attempts - 1)).await,
            }
            ticket = self.allocate(ticket.container().scheme, data.len()).await?;
            record = Record::of(ticket.id, &data);
        }
    }

    /// Returns the copies that were missed, if enough were made.
    async fn fan_out(&self, container: &Container, record: &Record) -> Result<Vec<MissedCopy>> {
        let send = |node| async move {
            let written = match node == self.peers.me() {
                true => self.datanode.write(record.clone()).await,
                false => self.peers.call(node, WriteBlock { record: record.bytes().clone() }).await.map(drop),
            };
            (node, written)
        };
        let mut missing: Vec<u64> = container.slots.iter().map(|slot| slot.node).collect();
        let mut sending: FuturesUnordered<_> = missing.iter().copied().map(send).collect();
        let enough = |missing: &[u64]| container.slots.len() - missing.len() >= container.write_quorum();
        let (started, mut failure) = (Instant::now(), None);
        let mut deadline = started + WRITE_TIMEOUT;
        while let Ok(Some((node, written))) = timeout_at(deadline, sending.next()).await {
            match written {
                Ok(()) => missing.retain(|&other| other != node),
                Err(error) => failure = Some(error),
            }
            if enough(&missing) {
                deadline = deadline.min(Instant::now() + started.elapsed() + GRACE);
            }
        }
        missing.iter().for_each(|&node| self.suspects.add(node));
        if !enough(&missing) {
            return Err(failure.unwrap_or_else(|| ErrorKind::Unavailable.because("the disks are not answering")));
        }
        Ok(missing.into_iter().map(|node| MissedCopy { container: container.id, node }).collect())
    }
}
