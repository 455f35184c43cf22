//! A node's way to the namespace, wherever its leader is.
//!
//! The files of this folder add to the `Namespace` that is defined here, and `session` starts their tasks.

mod commands;
mod members;
mod pins;
mod proposer;
mod reads;
mod session;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use o3_proto::*;
use o3_rpc::Peers;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::JoinSet;

pub use self::pins::Pin;
use self::pins::Pins;
pub use self::reads::ReadView;
use crate::db::State;
use crate::member::Member;

/// No request waits longer than this, even for a leader that is in touch.
const MAX_WAIT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(25);

pub struct Namespace {
    peers: Arc<Peers>,
    /// One for each disk that is in service.
    members: ArcSwap<Vec<Arc<Member>>>,
    profile: Profile,
    report: Box<dyn Fn() -> Heartbeat + Send + Sync>,
    /// A disk. Zero while none is known, as for `session`.
    leader: watch::Sender<u64>,
    session: watch::Sender<u64>,
    heartbeat_reply: watch::Sender<Arc<HeartbeatReply>>,
    /// Why no leader has answered for a while. Requests fail with it rather than wait.
    outage: watch::Sender<Option<Error>>,
    /// Why this node can never serve again.
    expulsion: watch::Sender<Option<Error>>,
    /// Has the next heartbeat sent at once.
    beat_now: Notify,
    serving: AtomicBool,
    pins: Arc<Pins>,
    commands: mpsc::UnboundedSender<Queued>,
    readers: mpsc::UnboundedSender<oneshot::Sender<ReadFrom>>,
    tasks: Mutex<JoinSet<()>>,
}

struct Queued {
    command: Command,
    reply: oneshot::Sender<Result<Bytes>>,
}

/// Where a read gets its rows.
#[derive(Clone)]
enum ReadFrom {
    Local(Arc<State>),
    Leader { min_index: u64, catalog: Arc<Catalog> },
}

impl Namespace {
    /// Makes a call that is safe to repeat, to whichever node leads.
    pub async fn call_leader<R: Rpc + Clone>(&self, request: R) -> Result<R::Reply> {
        self.until_available(|| self.try_leader(request.clone())).await
    }

    /// Repeats an attempt through an election, or while the leader's quorum is slow.
    pub async fn until_available<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        self.unless_cut_off(async {
            loop {
                match attempt().await {
                    Err(error) if error.is(ErrorKind::Unavailable) => self.pause_after_failure().await,
                    reply => return reply,
                }
            }
        })
        .await
    }

    /// One attempt, which is given up if another node becomes the leader.
    pub async fn try_leader<R: Rpc>(&self, request: R) -> Result<R::Reply> {
        let mut leaders = self.leader.subscribe();
        let leader = *leaders.borrow_and_update();
        if leader == 0 {
            return Err(ErrorKind::Unavailable.because("no leader is known"));
        }
        tokio::select! {
            biased;
            reply = self.peers.call(leader, request) => reply,
            _ = leaders.changed() => Err(ErrorKind::Unavailable.because("the leader has changed")),
        }
    }

    pub fn check_in_touch(&self) -> Result<()> {
        self.outage.borrow().clone().map_or(Ok(()), Err)
    }

    /// The disk that is thought to lead.
    pub fn leader(&self) -> u64 {
        *self.leader.borrow()
    }

    /// Zero while it has none.
    pub fn session(&self) -> u64 {
        *self.session.borrow()
    }

    /// The leader's reply to the latest heartbeat.
    pub fn heartbeat_reply(&self) -> Arc<HeartbeatReply> {
        self.heartbeat_reply.borrow().clone()
    }

    pub fn watch_heartbeats(&self) -> watch::Receiver<Arc<HeartbeatReply>> {
        self.heartbeat_reply.subscribe()
    }

    /// Resolves if the cluster no longer has this node as a member.
    pub async fn expulsion(&self) -> Error {
        first_error(&self.expulsion).await
    }

    /// Gives up on some work if the node loses touch with the leader.
    pub async fn unless_cut_off<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = work => result,
            outage = first_error(&self.outage) => Err(outage),
            () = tokio::time::sleep(MAX_WAIT) => Err(ErrorKind::Unavailable.because("the namespace is not answering")),
        }
    }

    fn set_leader(&self, leader: u64) {
        if self.leader.send_if_modified(|known| std::mem::replace(known, leader) != leader) {
            self.beat_now.notify_one();
        }
    }

    async fn pause_after_failure(&self) {
        self.beat_now.notify_one();
        let _ = tokio::time::timeout(RETRY_PAUSE, self.leader.subscribe().changed()).await;
    }
}

async fn first_error(errors: &watch::Sender<Option<Error>>) -> Error {
    let error = errors.subscribe().wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
    error.unwrap_or_else(stopped)
}

fn stopped() -> Error {
    ErrorKind::Unavailable.because("the server is stopping")
}
