//! A node's part in keeping the namespace, if the leader gives it one: its Raft instance, and its answers to calls.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use o3_proto::net::Peers;
use o3_proto::*;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::TransferLeaderRequest;
use openraft::type_config::alias::SnapshotOf;
use openraft::{Instant as _, LinearizerOption, LogIdOptionExt, ReadPolicy};
use parking_lot::Mutex;
use prost::Message;
use tokio::task::{JoinSet, spawn_blocking};

use crate::db::State;
use crate::lead::Roster;
use crate::plan::voters::Group;
use crate::raft::{self, Checkpoint, Log, Machine, Network, Raft, Replica, Types, convert, unavailable};
use crate::{check, query};

/// A leader that has not heard a quorum for this long stops acting as one.
const QUORUM_SILENCE: Duration = Duration::from_millis(1500);
const CAUGHT_UP_WITHIN_ENTRIES: u64 = 500;
/// The state is flushed after this much log, or this long after a change. That bounds what a restart replays.
const FLUSH_LOG_BYTES: u64 = 64 << 20;
const FLUSH_DELAY: Duration = Duration::from_secs(15);
/// The log is kept for a follower that lags, up to this size. Then it gets a checkpoint instead.
const MAX_LOG_BYTES_FOR_FOLLOWERS: u64 = 256 << 20;

pub struct MemberConfig {
    pub log_folder: PathBuf,
    pub state_folder: PathBuf,
    pub cache_bytes: u64,
    /// How long a node may be silent before its data and its vote go to others.
    pub lost_after: Duration,
}

pub struct Member {
    pub(crate) raft: Raft,
    pub(crate) replica: Arc<Replica>,
    pub(crate) log: Log,
    pub(crate) roster: Mutex<Roster>,
    network: Network,
    /// Set while this node leads, is the only voter, and has applied all that is committed.
    sole: AtomicBool,
    tasks: Mutex<JoinSet<()>>,
}

impl Member {
    pub async fn open(config: MemberConfig, peers: Arc<Peers>) -> Result<Arc<Self>> {
        let log = spawn_blocking(move || Log::open(&config.log_folder));
        let replica = spawn_blocking(move || Replica::open(&config.state_folder, config.cache_bytes));
        let (log, replica) = tokio::try_join!(log, replica).map_err(unavailable)?;
        let (log, replica) = (log?, replica?);
        if replica.state().system.applied.is_some() && log.vote().is_none() {
            return Err(ErrorKind::Damaged.because("the Raft log is missing, so recent writes would be lost"));
        }
        if log.kept_bytes() == 0 {
            // So that a log that has never been written can be told from one that has been removed.
            log.settle().await?;
        }
        let cluster = replica.state().system.cluster;
        if cluster != 0 && cluster != peers.identity().cluster {
            return Err(
                ErrorKind::InvalidArgument.because(format!("the namespace is that of another cluster, {cluster:016x}"))
            );
        }

        let network = Network { peers: peers.clone(), replica: replica.clone(), shipments: Arc::default() };
        let settings = raft::config().validate().map_err(|error| ErrorKind::Internal.because(error))?;
        let raft =
            Raft::new(peers.me(), Arc::new(settings), network.clone(), log.clone(), Machine(replica.clone())).await;
        let raft = raft.map_err(|error| ErrorKind::Damaged.because(format!("starting Raft: {error}")))?;
        let roster = Mutex::new(Roster::new(config.lost_after));
        let member =
            Arc::new(Self { raft, replica, log, roster, network, sole: false.into(), tasks: Mutex::default() });
        member.tasks.lock().spawn(member.clone().steward());
        member.tasks.lock().spawn(member.clone().trim_log());
        Ok(member)
    }

    /// Starts a cluster of which this node is the only member. After a crash it can be called again.
    pub async fn found(&self, found: Found) -> Result<()> {
        if !self.has_history() {
            self.raft.initialize(BTreeSet::from([self.me()])).await.map_err(unavailable)?;
        }
        self.raft.wait(None).current_leader(self.me(), "founding").await.map_err(unavailable)?;
        let receipt = self.propose(Proposal { commands: vec![found.into()], ..Proposal::default() }).await?;
        receipt.outcomes.into_iter().try_for_each(|outcome| outcome.into_result().map(drop))
    }

    /// Whether it has ever been part of a Raft group.
    pub fn has_history(&self) -> bool {
        self.log.vote().is_some() && self.raft.metrics().borrow_watched().last_log_index.is_some()
    }

    /// Hands the lead to another voter, if this node has it and there is one.
    pub async fn step_down(&self) {
        let Ok(group) = self.group() else { return };
        self.tasks.lock().abort_all();
        let up = |id: &&u64| self.roster.lock().report(**id).is_some_and(|report| !report.stopping);
        let heirs = group.voters.intersection(&group.caught_up).filter(|&&id| id != group.leader).filter(up);
        if let Some(&heir) = heirs.min_by_key(|&&id| self.roster.lock().silence(id))
            && self.raft.trigger().transfer_leader(heir).await.is_ok()
        {
            let _ = self.raft.wait(Some(QUORUM_SILENCE)).current_leader(heir, "stepping down").await;
        }
    }

    pub async fn close(&self) -> Result<()> {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.set_sole(false);
        self.raft.shutdown().await.map_err(unavailable)?;
        self.log.settle().await?;
        // The log has it all. This only spares the next start from replaying it.
        match self.replica.flush().await {
            Err(error) if error.is(ErrorKind::DiskFull) => Ok(()),
            flushed => flushed,
        }
    }

    /// Resolves if Raft stops by itself, which it does when its disk fails.
    pub async fn failure(&self) -> Error {
        let mut changes = self.raft.server_metrics();
        while changes.changed().await.is_ok() {}
        match self.raft.is_initialized().await {
            Err(fatal) => ErrorKind::Internal.because(format!("the namespace has stopped: {fatal}")),
            Ok(_) => ErrorKind::Internal.because("the namespace has stopped"),
        }
    }

    /// Answers a call that is for om, with its reply encoded.
    pub async fn exchange(&self, from: u64, call: call::Kind) -> Result<Bytes> {
        use call::Kind;
        let reply = match call {
            Kind::Proposal(proposal) => self.propose(proposal).await?.encode_to_vec(),
            Kind::GetReadPoint(request) => self.read_point(from, request).await?.encode_to_vec(),
            Kind::Ask(ask) => {
                let state = self.replica.state_at(ask.min_index).await;
                query::answer(&state, ask.query.unwrap_or_default())?.encode_to_vec()
            }
            Kind::Heartbeat(heartbeat) => self.heartbeat(from, heartbeat)?.encode_to_vec(),
            Kind::Place(request) => self.place(from, &request)?.encode_to_vec(),
            Kind::GetStatus(_) => self.status().await?.encode_to_vec(),
            Kind::CheckNamespace(_) => self.study(check::namespace).await?.encode_to_vec(),
            Kind::FindKeys(request) => {
                self.study(move |state| check::find_keys(state, &request)).await?.encode_to_vec()
            }
            Kind::RequestVote(request) => {
                let (trial, request) = (request.trial, convert::vote_request(request));
                let response = if trial { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
                convert::vote_reply(response.map_err(unavailable)?).encode_to_vec()
            }
            Kind::HandOver(HandOver { from, to, last }) => {
                let request = TransferLeaderRequest::new(convert::vote(from), to, last.map(convert::log_id));
                self.raft.handle_transfer_leader(request).await.map_err(unavailable)?.map_err(unavailable)?;
                Vec::new()
            }
            _ => return Err(ErrorKind::InvalidArgument.because("the call is not for om")),
        };
        Ok(reply.into())
    }

    pub fn replicate(&self, appends: BoxStream<'static, Append>) -> BoxStream<'static, Result<Appended>> {
        self.raft
            .stream_append(appends.map(convert::append_request))
            .map_ok(convert::appended)
            .map_err(unavailable)
            .boxed()
    }

    pub async fn install(&self, chunks: BoxStream<'static, CheckpointChunk>) -> Result<Ballot> {
        let (snapshot, system, vote) = raft::receive_checkpoint(self.replica.scratch_folder(), chunks).await?;
        tracing::info!("installing a checkpoint of the namespace from node {}", vote.node);
        let snapshot = SnapshotOf::<Types, Checkpoint> { meta: convert::snapshot_meta(&system), snapshot };
        let response =
            self.raft.install_full_snapshot(convert::vote(Some(vote)), snapshot).await.map_err(unavailable)?;
        Ok(convert::ballot(response.vote))
    }

    /// A checkpoint with all that was committed before the call. Only the leader has one.
    pub async fn export(&self) -> Result<BoxStream<'static, Result<CheckpointChunk>>> {
        let checkpoint = Checkpoint::Live(self.current_state().await?.database().clone());
        checkpoint.into_chunks(self.replica.scratch_folder(), Ballot::default()).await
    }

    /// Runs a long read of the current state.
    async fn study<T: Send + 'static>(&self, read: impl FnOnce(&State) -> Result<T> + Send + 'static) -> Result<T> {
        let state = self.current_state().await?;
        spawn_blocking(move || read(&state)).await.map_err(unavailable)?
    }

    /// Its term, if it leads and is in touch with a quorum.
    pub fn leading_term(&self) -> Option<u64> {
        self.group().ok().map(|_| self.raft.metrics().borrow_watched().current_term)
    }

    pub(crate) fn me(&self) -> u64 {
        self.network.peers.me()
    }

    pub(crate) async fn propose(&self, proposal: Proposal) -> Result<Receipt> {
        let stamped = Stamped { time_ms: now_ms(), proposal: proposal.encode_to_vec().into() };
        self.raft.client_write(stamped).await.map_err(unavailable)?.data
    }

    /// The current state, if no other node can have a later one.
    pub(crate) fn sole_state(&self) -> Option<Arc<State>> {
        // In this order, so that the state is from before any other node could vote.
        Some(self.replica.state()).filter(|_| self.sole.load(Ordering::SeqCst))
    }

    pub(crate) fn set_sole(&self, sole: bool) {
        self.sole.store(sole, Ordering::SeqCst);
    }

    /// A state with all that was committed before the call. Only the leader has one.
    pub(crate) async fn current_state(&self) -> Result<Arc<State>> {
        let point = self.read_point(self.me(), GetReadPoint::default()).await?;
        Ok(self.replica.state_at(point.index).await)
    }

    /// Raft's ReadIndex. A caller that still voted for this leader when it asked is a witness to its lead, and where
    /// the two are a quorum no other is needed.
    async fn read_point(&self, from: u64, request: GetReadPoint) -> Result<ReadPoint> {
        let mut index = None;
        if let Some(vote) = request.vote.filter(|vote| from != self.me() && vote.node == self.me()) {
            let (point, _) = self.raft.get_read_log_id(LinearizerOption::new(None, true)).await.map_err(unavailable)?;
            let is_quorum =
                |set: &BTreeSet<u64>| [from, self.me()].iter().filter(|id| set.contains(id)).count() * 2 > set.len();
            let witnessed = point.committed_leader_id().term == vote.term && self.voter_sets().iter().all(is_quorum);
            index = witnessed.then(|| point.index());
        }
        let index = match index {
            Some(index) => index,
            None => self.raft.get_read_log_id(ReadPolicy::ReadIndex).await.map_err(unavailable)?.0.index(),
        };
        // A sole voter reads with no round, so no other node may show what it has not shown yet.
        let catalog_version = match request.forwarding || (from != self.me() && self.is_only_voter()) {
            true => Some(self.replica.state_at(index).await.catalog.version()),
            false => None,
        };
        Ok(ReadPoint { index, catalog_version })
    }

    fn voter_sets(&self) -> Vec<BTreeSet<u64>> {
        self.raft.metrics().borrow_watched().membership_config.get_joint_config().clone()
    }

    pub(crate) fn is_voter(&self) -> bool {
        self.voter_sets().iter().any(|set| set.contains(&self.me()))
    }

    pub(crate) fn is_only_voter(&self) -> bool {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        [&metrics.membership_config, &metrics.committed_membership_config]
            .iter()
            .all(|it| it.voter_ids().eq([self.me()]))
    }

    pub(crate) fn is_changing_voters(&self) -> bool {
        self.voter_sets().len() > 1
    }

    /// Waits until Raft names another leader, or none, and returns that.
    pub(crate) async fn leader_change(&self) -> Option<u64> {
        self.leader_other_than(self.raft.current_leader().await).await
    }

    pub(crate) async fn leader_other_than(&self, known: Option<u64>) -> Option<u64> {
        let mut metrics = self.raft.server_metrics();
        loop {
            let leader = metrics.borrow_watched().current_leader;
            if leader != known {
                return leader;
            }
            if metrics.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Fails unless this node leads, and is in touch with a quorum.
    pub(crate) fn group(&self) -> Result<Group> {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let voters: BTreeSet<u64> = metrics.membership_config.voter_ids().collect();
        let heard = metrics.last_quorum_acked.is_some_and(|acked| acked.into_inner().elapsed() < QUORUM_SILENCE);
        if !metrics.state.is_leader() || metrics.running_state.is_err() || !(heard || voters.iter().eq([&metrics.id])) {
            return Err(unavailable(format!("node {} does not lead a quorum", metrics.id)));
        }
        let needed = metrics.last_applied.index().unwrap_or(0).saturating_sub(CAUGHT_UP_WITHIN_ENTRIES);
        let close_behind = metrics.replication.iter().flatten().filter(|(_, matched)| matched.index() >= Some(needed));
        Ok(Group {
            leader: metrics.id,
            learners: metrics.membership_config.membership().non_write_voter_ids().collect(),
            caught_up: close_behind.map(|(&id, _)| id).chain([metrics.id]).collect(),
            voters,
        })
    }

    /// Flushes the state now and then, and drops the log that neither a restart nor a follower needs.
    async fn trim_log(self: Arc<Self>) {
        let (mut flushed_at_bytes, mut unchanged_until) = (0, Instant::now());
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let unflushed_bytes = self.log.written_bytes() - flushed_at_bytes;
            let metrics = self.raft.metrics().borrow_watched().clone();
            if metrics.last_applied <= metrics.snapshot {
                unchanged_until = Instant::now();
            } else if unflushed_bytes > FLUSH_LOG_BYTES || unchanged_until.elapsed() > FLUSH_DELAY {
                (flushed_at_bytes, unchanged_until) = (flushed_at_bytes + unflushed_bytes, Instant::now());
                let _ = self.raft.trigger().snapshot().await;
            }

            let spare_followers = self.log.kept_bytes() < MAX_LOG_BYTES_FOR_FOLLOWERS;
            let followers = metrics.replication.iter().flatten().filter_map(|(_, matched)| matched.index());
            let upto =
                metrics.snapshot.index().map(|flushed| followers.filter(|_| spare_followers).fold(flushed, u64::min));
            // A follower that is being sent a checkpoint will need the log that follows it.
            if let Some(upto) =
                upto.filter(|_| upto > metrics.purged.index() && self.network.shipments.try_write().is_ok())
            {
                let _ = self.raft.trigger().purge_log(upto).await;
            }
        }
    }
}
