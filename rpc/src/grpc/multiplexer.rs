//! Many small calls on one long-lived stream, which costs much less than a gRPC call each.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::channel::mpsc;
use o3_proto::{Call, Error, ErrorKind, NumberedCall, NumberedOutcome, Result};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::transport::Replies;

pub struct Multiplexer {
    calls: mpsc::UnboundedSender<NumberedCall>,
    waiting: Arc<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    last_number: u64,
    callers: HashMap<u64, oneshot::Sender<Result<Bytes>>>,
    broken: Option<Error>,
}

impl Multiplexer {
    /// `connect` takes the calls, and gives their outcomes in any order.
    pub fn open<F>(connect: impl FnOnce(mpsc::UnboundedReceiver<NumberedCall>) -> F) -> Self
    where
        F: Future<Output = Result<Replies<NumberedOutcome>>> + Send + 'static,
    {
        let (calls, outgoing) = mpsc::unbounded();
        let multiplexer = Self { calls, waiting: Arc::default() };
        tokio::spawn(deliver(connect(outgoing), multiplexer.waiting.clone()));
        multiplexer
    }

    pub fn is_broken(&self) -> bool {
        self.waiting.lock().broken.is_some()
    }

    /// The outer error says that the stream broke, the inner that the call failed.
    pub fn call(&self, call: Call) -> impl Future<Output = Result<Result<Bytes>>> + use<> {
        let (caller, outcome) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        if waiting.broken.is_none() {
            waiting.last_number += 1;
            let number = waiting.last_number;
            waiting.callers.insert(number, caller);
            let _ = self.calls.unbounded_send(NumberedCall { number, call: Some(call) });
        }
        let waiting = self.waiting.clone();
        async move { outcome.await.map_err(|_| waiting.lock().broken.clone().unwrap_or_else(closed)) }
    }
}

async fn deliver(outcomes: impl Future<Output = Result<Replies<NumberedOutcome>>>, waiting: Arc<Mutex<Waiting>>) {
    let delivered = async {
        let mut outcomes = outcomes.await?;
        while let Some(NumberedOutcome { number, outcome }) = outcomes.try_next().await? {
            if let Some(caller) = waiting.lock().callers.remove(&number) {
                let _ = caller.send(outcome.unwrap_or_default().into_result());
            }
        }
        Ok(())
    };
    let broken = Some(delivered.await.err().unwrap_or_else(closed));
    *waiting.lock() = Waiting { broken, ..Waiting::default() };
}

fn closed() -> Error {
    ErrorKind::Unavailable.because("the connection was closed")
}
