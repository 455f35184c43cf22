//! Gathers commands into proposals, and sends each until it is answered.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use o3_proto::{Command, ErrorKind, OmCommand, Proposal, Result};
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use super::{Namespace, Queued, stopped};

/// A proposal costs far more than a command, so commands wait for the one in flight, and then share the next.
/// Only full proposals go out beside it, up to this many in all.
const MAX_IN_FLIGHT: usize = 4;
const FULL_BYTES: usize = 512 << 10;
const FULL_COMMANDS: usize = 256;

impl Namespace {
    /// Like `change`, but waits through an outage, for a writer that has to know the outcome.
    pub async fn change_eventually<C: OmCommand>(&self, command: C) -> Result<C::Reply> {
        self.send(command.into()).await
    }

    pub(super) async fn send<Reply: Message + Default>(&self, command: Command) -> Result<Reply> {
        let (reply, outcome) = oneshot::channel();
        if command.adds_data() && self.heartbeat_reply.borrow().full {
            return Err(ErrorKind::DiskFull.because("the disk is full: delete some data, or free some space"));
        }
        let _ = self.commands.send(Queued { command, reply });
        Ok(Reply::decode(outcome.await.map_err(|_| stopped())??)?)
    }

    pub(super) async fn propose_in_batches(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Queued>) {
        let (mut in_flight, mut unanswered, mut sequence) = (FuturesUnordered::new(), BTreeSet::new(), 0);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        loop {
            let is_full = bytes >= FULL_BYTES || batch.len() >= FULL_COMMANDS;
            let is_due =
                if is_full { in_flight.len() < MAX_IN_FLIGHT } else { in_flight.is_empty() && queue.is_empty() };
            if is_due && !batch.is_empty() {
                (sequence, bytes) = (sequence + 1, 0);
                unanswered.insert(sequence);
                let lowest_unanswered = unanswered.first().copied().unwrap_or(sequence);
                in_flight.push(self.propose(std::mem::take(&mut batch), sequence, lowest_unanswered));
                continue;
            }
            tokio::select! {
                biased;
                Some(answered) = in_flight.next() => drop(unanswered.remove(&answered)),
                Some(queued) = queue.recv(), if !is_full => {
                    bytes += queued.command.encoded_len();
                    batch.push(queued);
                }
                else => return,
            }
        }
    }

    /// Returns `sequence` once every command has its answer, or has lost its caller.
    async fn propose(&self, batch: Vec<Queued>, sequence: u64, lowest_unanswered: u64) -> u64 {
        let session = self.session.subscribe().wait_for(|&id| id != 0).await.map_or(0, |id| *id);
        let receipt = loop {
            if batch.iter().all(|queued| queued.reply.is_closed()) {
                return sequence;
            }
            // A write that was reported as failed must not take effect long after.
            let still_wanted =
                |queued: &Queued| if queued.reply.is_closed() { Command::default() } else { queued.command.clone() };
            let commands = batch.iter().map(still_wanted).collect();
            let node = self.peers.me();
            let proposal = Proposal { node, session, sequence, lowest_unanswered, ..Proposal::of(commands) };
            match self.try_leader(proposal).await {
                Err(error) if error.is(ErrorKind::Unavailable) => self.pause_after_failure().await,
                receipt => break receipt,
            }
        };
        let outcomes = receipt.map(|receipt| receipt.outcomes).unwrap_or_else(|refusal| {
            self.beat_now.notify_one();
            vec![Err(ErrorKind::Unavailable.because(refusal)).into(); batch.len()]
        });
        for (queued, outcome) in batch.into_iter().zip(outcomes) {
            let _ = queued.reply.send(outcome.into_result());
        }
        sequence
    }
}
