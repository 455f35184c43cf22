//! Opens a member, starts a cluster with it, and stops it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use o3_proto::{Bootstrap, ErrorKind, FinalizeUpgrade, Proposal, Result};
use o3_rpc::Peers;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::group::QUORUM_SILENCE;
use super::{Member, MemberConfig, log_trim};
use crate::cluster::Liveness;
use crate::raft::{self, LocalState, Log, Network, Raft, StateMachine, unavailable};

const STOP_LIMIT: Duration = Duration::from_secs(10);

impl Member {
    pub async fn open(id: u64, config: MemberConfig, peers: Arc<Peers>) -> Result<Arc<Self>> {
        let log = spawn_blocking(move || Log::open(&config.log_folder));
        let local = spawn_blocking(move || LocalState::open(&config.state_folder, config.cache_bytes));
        let (log, local) = tokio::try_join!(log, local).map_err(unavailable)?;
        let (log, local) = (log?, local?);
        if local.state().system.applied.is_some() && log.vote().is_none() {
            return Err(ErrorKind::Damaged.because("the Raft log is missing, so recent writes would be lost"));
        }
        log_trim::check_mark(&config.mark_file, local.state().index().max(log.last_index()))?;
        if log.kept_bytes() == 0 {
            // So that a log that has never been written can be told from one that has been removed.
            log.settle().await?;
        }
        let cluster = local.state().system.cluster;
        if cluster != 0 && cluster != peers.identity().cluster {
            let why = format!("the namespace is that of another cluster, {cluster:016x}");
            return Err(ErrorKind::InvalidArgument.because(why));
        }

        let network = Network { peers: peers.clone(), local: local.clone(), checkpoint_transfers: Arc::default() };
        let settings = raft::config().validate().map_err(|error| ErrorKind::Internal.because(error))?;
        let raft = Raft::new(id, Arc::new(settings), network.clone(), log.clone(), StateMachine(local.clone())).await;
        let raft = raft.map_err(|error| ErrorKind::Damaged.because(format!("starting Raft: {error}")))?;
        let liveness = Mutex::new(Liveness::new(config.lost_after));
        Ok(Arc::new(Self {
            raft,
            local,
            log,
            liveness,
            network,
            sole: false.into(),
            slow_voters: Mutex::default(),
            mark_file: config.mark_file,
            trimmed: Mutex::default(),
        }))
    }

    /// Starts a cluster of which this is the only member. After a crash it can be called again.
    pub async fn bootstrap(&self, command: Bootstrap) -> Result<()> {
        if !self.raft.is_initialized().await.map_err(unavailable)? {
            self.raft.initialize(BTreeSet::from([self.me()])).await.map_err(unavailable)?;
        }
        self.raft.wait(None).current_leader(self.me(), "founding").await.map_err(unavailable)?;
        let receipt = self.propose(Proposal::of(vec![command.into(), FinalizeUpgrade {}.into()])).await?;
        receipt.outcomes.into_iter().try_for_each(|outcome| outcome.into_result().map(drop))
    }

    /// Transfers the leadership to a voter on another node, if this member has it and there is one.
    pub async fn step_down(&self) {
        let Ok(group) = self.group() else { return };
        let catalog = self.local.state().catalog.clone();
        let successors = group.voters.intersection(&group.caught_up).filter(|&&id| !self.network.peers.is_local(id));
        let successors = successors.filter_map(|&id| Some((id, catalog.node_of_disk(id).ok()?.id)));
        let successors =
            successors.filter(|&(_, node)| self.liveness().report(node).is_some_and(|report| !report.stopping));
        if let Some((successor, _)) = successors.min_by_key(|&(_, node)| self.liveness().silence(node))
            && self.raft.trigger().transfer_leader(successor).await.is_ok()
        {
            let _ = self.raft.wait(Some(QUORUM_SILENCE)).current_leader(successor, "stepping down").await;
        }
    }

    pub async fn close(&self) -> Result<()> {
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
            Ok(()) => self.mark(index).await,
            Err(error) if error.is(ErrorKind::DiskFull) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
