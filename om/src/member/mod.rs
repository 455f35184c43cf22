//! A disk's Raft instance and its copy of the namespace, which stay empty unless the leader recruits it.

mod calls;
mod read_point;
mod standing;
mod trim;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use o3_proto::{Error, ErrorKind, FinalizeUpgrade, Found, Proposal, Result};
use o3_rpc::Peers;
use openraft::async_runtime::WatchReceiver;
use parking_lot::{Mutex, MutexGuard};
use tokio::task::{JoinSet, spawn_blocking};

use self::standing::QUORUM_SILENCE;
use crate::lead::Liveness;
use crate::raft::{self, LocalState, Log, Machine, Network, Raft, unavailable};

const STOP_LIMIT: Duration = Duration::from_secs(10);

pub struct MemberConfig {
    pub log_folder: PathBuf,
    pub state_folder: PathBuf,
    /// Notes how far the namespace has come, so that an older copy of those two folders is noticed.
    pub mark_file: PathBuf,
    pub cache_bytes: Option<u64>,
    /// How long a disk may be silent before its data and its vote go to others.
    pub lost_after: Duration,
}

pub struct Member {
    /// Its disk's.
    id: u64,
    pub(crate) raft: Raft,
    pub(crate) local: Arc<LocalState>,
    pub(crate) log: Log,
    liveness: Mutex<Liveness>,
    network: Network,
    mark_file: PathBuf,
    /// Set while this node leads, is the only voter, and has applied all that is committed.
    sole: AtomicBool,
    /// The voters that have failed to answer as witnesses, the latest last.
    silent_witnesses: Mutex<Vec<u64>>,
    tasks: Mutex<JoinSet<()>>,
}

impl Member {
    pub async fn open(id: u64, config: MemberConfig, peers: Arc<Peers>) -> Result<Arc<Self>> {
        let log = spawn_blocking(move || Log::open(&config.log_folder));
        let local = spawn_blocking(move || LocalState::open(&config.state_folder, config.cache_bytes));
        let (log, local) = tokio::try_join!(log, local).map_err(unavailable)?;
        let (log, local) = (log?, local?);
        if local.state().system.applied.is_some() && log.vote().is_none() {
            return Err(ErrorKind::Damaged.because("the Raft log is missing, so recent writes would be lost"));
        }
        trim::check_mark(&config.mark_file, local.state().index().max(log.last_index()))?;
        if log.kept_bytes() == 0 {
            // So that a log that has never been written can be told from one that has been removed.
            log.settle().await?;
        }
        let cluster = local.state().system.cluster;
        if cluster != 0 && cluster != peers.identity().cluster {
            return Err(
                ErrorKind::InvalidArgument.because(format!("the namespace is that of another cluster, {cluster:016x}"))
            );
        }

        let network = Network { peers: peers.clone(), local: local.clone(), shipments: Arc::default() };
        let settings = raft::config().validate().map_err(|error| ErrorKind::Internal.because(error))?;
        let raft = Raft::new(id, Arc::new(settings), network.clone(), log.clone(), Machine(local.clone())).await;
        let raft = raft.map_err(|error| ErrorKind::Damaged.because(format!("starting Raft: {error}")))?;
        let liveness = Mutex::new(Liveness::new(config.lost_after));
        let member = Arc::new(Self {
            id,
            raft,
            local,
            log,
            liveness,
            network,
            sole: false.into(),
            silent_witnesses: Mutex::default(),
            mark_file: config.mark_file,
            tasks: Mutex::default(),
        });
        member.tasks.lock().spawn(member.clone().steward());
        member.tasks.lock().spawn(member.clone().keep_tidy());
        member.tasks.lock().spawn(member.clone().run_schedules());
        member.tasks.lock().spawn(member.clone().trim_log());
        Ok(member)
    }

    /// Starts a cluster of which this is the only member. After a crash it can be called again.
    pub async fn found(&self, found: Found) -> Result<()> {
        if !self.raft.is_initialized().await.map_err(unavailable)? {
            self.raft.initialize(BTreeSet::from([self.me()])).await.map_err(unavailable)?;
        }
        self.raft.wait(None).current_leader(self.me(), "founding").await.map_err(unavailable)?;
        let receipt = self.propose(Proposal::of(vec![found.into(), FinalizeUpgrade {}.into()])).await?;
        receipt.outcomes.into_iter().try_for_each(|outcome| outcome.into_result().map(drop))
    }

    /// Hands the lead to a voter on another node, if this member has it and there is one.
    pub(crate) async fn step_down(&self) {
        let Ok(group) = self.group() else { return };
        self.tasks.lock().abort_all();
        let catalog = self.local.state().catalog.clone();
        let heirs = group.voters.intersection(&group.caught_up).filter(|&&id| !self.network.peers.is_local(id));
        let heirs = heirs.filter_map(|&id| Some((id, catalog.node_of_disk(id).ok()?.id)));
        let heirs = heirs.filter(|&(_, node)| self.liveness().report(node).is_some_and(|report| !report.stopping));
        if let Some((heir, _)) = heirs.min_by_key(|&(_, node)| self.liveness().silence(node))
            && self.raft.trigger().transfer_leader(heir).await.is_ok()
        {
            let _ = self.raft.wait(Some(QUORUM_SILENCE)).current_leader(heir, "stepping down").await;
        }
    }

    pub async fn close(&self) -> Result<()> {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.set_sole(false);
        let stop = async {
            self.raft.shutdown().await.map_err(unavailable)?;
            Ok(self.log.settle().await?)
        };
        let stuck = |_| Err(unavailable("the Raft log is waiting for the disk; no acknowledged write is lost"));
        tokio::time::timeout(STOP_LIMIT, stop).await.unwrap_or_else(stuck)?;
        let index = self.local.state().index();
        // The log has it all. This only spares the next start from replaying it.
        match self.local.flush().await {
            Err(error) if error.is(ErrorKind::DiskFull) => Ok(()),
            Err(error) => Err(error),
            Ok(()) => {
                self.mark(index).await;
                Ok(())
            }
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

    /// Only the leader has a use for it.
    pub(crate) fn liveness(&self) -> MutexGuard<'_, Liveness> {
        let mut liveness = self.liveness.lock();
        liveness.wake();
        liveness
    }

    pub fn me(&self) -> u64 {
        self.id
    }
}
