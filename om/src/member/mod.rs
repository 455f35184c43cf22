//! A disk's Raft instance and its copy of the namespace, which stay empty unless the leader recruits it.
//!
//! The files of this folder add to the `Member` that is defined here.

mod group;
mod lifecycle;
mod log_trim;
mod read_index;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use o3_proto::{Error, ErrorKind, Proposal, Receipt, Result, Stamped, now_ms};
use openraft::async_runtime::WatchReceiver;
use parking_lot::{Mutex, MutexGuard};
use prost::Message;

use crate::cluster::Liveness;
use crate::db::State;
use crate::plan::{DiskFacts, Topology};
use crate::raft::{LocalState, Log, Network, Raft, unavailable};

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
    pub(crate) raft: Raft,
    pub(crate) local: Arc<LocalState>,
    pub(crate) log: Log,
    liveness: Mutex<Liveness>,
    network: Network,
    mark_file: PathBuf,
    /// Set while this node leads, is the only voter, and has applied all that is committed.
    sole: AtomicBool,
    /// The voters that have failed to confirm a read in time, the latest last.
    slow_voters: Mutex<Vec<u64>>,
    trimmed: Mutex<TrimProgress>,
}

/// What `trim_log` remembers between its rounds.
#[derive(Default)]
struct TrimProgress {
    /// How much log had been written at the last flush.
    flushed_at_bytes: u64,
    unflushed_since: Option<Instant>,
    marked_index: Option<u64>,
}

impl Member {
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

    pub(crate) fn topology(&self, state: &State) -> Result<Topology> {
        let facts: Vec<_> = self.liveness().facts(&state.catalog).collect();
        let with_usage = |disk: DiskFacts| Ok(DiskFacts { stored_bytes: state.usage_of_disk(disk.id)?.bytes, ..disk });
        facts.into_iter().map(with_usage).collect::<Result<Vec<_>>>().map(Topology::new)
    }

    pub(crate) async fn propose(&self, mut proposal: Proposal) -> Result<Receipt> {
        proposal.check_protocol()?;
        // Once the upgrade is finalized, old commands too apply in new ways.
        proposal.needs_protocol = proposal.needs_protocol.max(self.local.state().system.protocol);
        let stamped = Stamped { time_ms: now_ms(), proposal: proposal.encode_to_vec().into() };
        self.raft.client_write(stamped).await.map_err(unavailable)?.data
    }

    /// Its disk's id.
    pub fn me(&self) -> u64 {
        *self.raft.node_id()
    }
}
