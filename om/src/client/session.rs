//! Finds the leader, and keeps a session with it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use o3_proto::*;
use o3_rpc::Peers;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};

use super::{Namespace, RETRY_PAUSE, stopped};
use crate::member::Member;
use crate::raft::unavailable;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(700);
const OPEN_SESSION_TIMEOUT: Duration = Duration::from_secs(10);
const SEARCH_TIMEOUT: Duration = Duration::from_millis(250);
/// Longer than an election takes, so that requests wait for one rather than fail.
const OUTAGE_AFTER: Duration = Duration::from_secs(3);

impl Namespace {
    /// Once `serving` has made `peers` able to call this node, it opens a session, and sends heartbeats.
    /// `report` gives their part on the node's disks and jobs.
    pub fn start<T>(
        peers: Arc<Peers>,
        members: Vec<Arc<Member>>,
        profile: Profile,
        report: impl Fn() -> Heartbeat + Send + Sync + 'static,
        serving: impl FnOnce(Arc<Self>) -> T,
    ) -> T {
        let ((commands, queued), (readers, waiting)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let namespace = Arc::new(Self {
            peers,
            members: ArcSwap::default(),
            profile,
            report: Box::new(report),
            leader: watch::Sender::default(),
            session: watch::Sender::default(),
            heartbeat_reply: watch::Sender::default(),
            outage: watch::Sender::default(),
            expulsion: watch::Sender::default(),
            beat_now: Notify::new(),
            serving: false.into(),
            pins: Arc::default(),
            commands,
            readers,
            tasks: Mutex::default(),
        });
        members.into_iter().for_each(|member| namespace.attach(member));
        let node = serving(namespace.clone());
        let mut tasks = namespace.tasks.lock();
        tasks.spawn(namespace.clone().keep_session());
        tasks.spawn(namespace.clone().propose_in_batches(queued));
        tasks.spawn(namespace.clone().admit_readers(waiting));
        node
    }

    /// Waits until the node has a session and has had a heartbeat answered.
    pub async fn wait_until_ready(&self) -> Result<()> {
        let mut heartbeats = self.heartbeat_reply.subscribe();
        tokio::select! {
            _ = heartbeats.wait_for(|reply| reply.has_session) => Ok(()),
            expulsion = self.expulsion() => Err(expulsion),
        }
    }

    /// Until this is called, the cluster's status shows the node as starting.
    pub fn announce_serving(&self) {
        self.serving.store(true, Ordering::Relaxed);
        self.beat_now.notify_one();
    }

    /// Returns once the leader knows the disks as they now are.
    pub async fn report_disks(&self) -> Result<()> {
        let mut heartbeats = self.heartbeat_reply.subscribe();
        // The first heartbeat may already have been on its way.
        for _ in 0..2 {
            self.beat_now.notify_one();
            self.unless_cut_off(async { heartbeats.changed().await.map_err(unavailable) }).await?;
        }
        Ok(())
    }

    /// Tells the leader that this node is going, so that its leases end now and not after a silence.
    pub async fn close(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        let (node, session) = (self.peers.me(), self.session());
        self.expulsion.send_replace(Some(stopped()));
        let farewell = async {
            self.call_leader(Heartbeat { stopping: true, ..self.heartbeat() }).await?;
            let commands = vec![EndSession { node, session }.into()];
            self.call_leader(Proposal::of(commands)).await
        };
        if session != 0 {
            // If it fails, the node session lapses.
            let _ = timeout(OUTAGE_AFTER / 2, farewell).await;
        }
        tasks.shutdown().await;
    }

    async fn keep_session(self: Arc<Self>) {
        let mut last_answer = Instant::now();
        while self.expulsion.borrow().is_none() {
            let mut leaders = self.leader.subscribe();
            match self.beat().await {
                Ok(()) => {
                    last_answer = Instant::now();
                    if self.outage.send_if_modified(|outage| outage.take().is_some()) {
                        tracing::info!("the namespace is available again");
                    }
                    sleep(RETRY_PAUSE).await;
                    let _ = timeout(HEARTBEAT_INTERVAL - RETRY_PAUSE, self.beat_now.notified()).await;
                }
                Err(error) if matches!(error.kind(), ErrorKind::NoSuchNode | ErrorKind::InvalidArgument) => {
                    drop(self.expulsion.send_replace(Some(error)))
                }
                Err(error) => {
                    if last_answer.elapsed() > OUTAGE_AFTER && self.outage.borrow().is_none() {
                        let outage = unavailable(error).context("this node cannot reach a quorum of the cluster");
                        tracing::warn!("{outage}");
                        self.outage.send_replace(Some(outage));
                    }
                    let pause = if last_answer.elapsed() > OUTAGE_AFTER { SEARCH_TIMEOUT } else { 2 * RETRY_PAUSE };
                    tokio::select! {
                        _ = leaders.changed() => {}
                        _ = async { tokio::join!(self.search_for_leader(), sleep(pause)) } => {}
                    }
                }
            }
        }
    }

    async fn beat(&self) -> Result<()> {
        if self.session() == 0 {
            let open = OpenSession { node: self.peers.me(), profile: Some(self.profile.clone()) };
            let proposal = Proposal::of(vec![open.into()]);
            let mut receipt = timeout(OPEN_SESSION_TIMEOUT, self.try_leader(proposal)).await.map_err(unavailable)??;
            self.session.send_replace(Id::decode(receipt.outcomes.pop().unwrap_or_default().into_result()?)?.id);
        }
        let late = |_| unavailable("the leader does not answer");
        let reply = timeout(HEARTBEAT_TIMEOUT, self.try_leader(self.heartbeat())).await.map_err(late)??;
        if !reply.has_session {
            self.session.send_replace(0);
            self.beat_now.notify_one();
        }
        self.heartbeat_reply.send_replace(Arc::new(reply));
        Ok(())
    }

    fn heartbeat(&self) -> Heartbeat {
        let (passed, pins) = self.pins.report(self.heartbeat_reply().applied);
        let serving = self.serving.load(Ordering::Relaxed);
        Heartbeat { session: self.session(), passed, pins, serving, ..(self.report)() }
    }

    /// Asks each om node whether it leads.
    async fn search_for_leader(&self) {
        let others = self.peers.contacts().into_iter().filter(|contact| contact.om).map(|contact| contact.node);
        let ask = |node| self.peers.call_within(SEARCH_TIMEOUT, node, Hello {});
        let mut greetings: FuturesUnordered<_> = others.chain([self.peers.me()]).map(ask).collect();
        while let Some(greeting) = greetings.next().await {
            let Ok(greeting) = greeting else { continue };
            greeting.contacts.iter().for_each(|contact| self.peers.learn(contact));
            if greeting.leading_term.is_some() {
                return self.set_leader(greeting.leader);
            }
        }
    }
}
