//! This node's copy of the namespace, and how Raft drives it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io};

use arc_swap::ArcSwap;
use futures::{Stream, TryStreamExt};
use o3_disk_io::{create_folder, sync_parent};
use o3_proto::{ErrorKind, Proposal, Receipt, Result};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::{Checkpoint, Types, convert};
use crate::db::{Database, State, Txn};
use crate::migration::read_catalog;
use crate::state_machine::commands;

/// Entries are written to RocksDB together, up to this many bytes of them.
const BATCH_BYTES: usize = 1 << 20;

pub struct LocalState {
    /// Holds a numbered folder for the database. Installing a checkpoint starts the next number.
    folder: PathBuf,
    number: AtomicU64,
    cache_bytes: Option<u64>,
    current: ArcSwap<State>,
    applied: watch::Sender<u64>,
    /// What would survive a crash.
    flushed: Mutex<SnapshotMetaOf<Types>>,
}

impl LocalState {
    pub fn open(folder: &Path, cache_bytes: Option<u64>) -> Result<Arc<Self>> {
        create_folder(folder)?;
        let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        let number_of = |entry: &fs::DirEntry| entry.file_name().to_str()?.parse::<u64>().ok();
        // RocksDB locks by path within a process, and a lost disk's database may still be open where its successor is.
        let number = entries.iter().filter_map(number_of).max().unwrap_or_else(o3_proto::now_ms);
        let path = folder.join(number.to_string());
        create_folder(&path)?;
        let state = State::load(Database::open(&path, cache_bytes)?, read_catalog)?;
        for leftover in entries.iter().filter(|entry| entry.path() != path && entry.path().is_dir()) {
            fs::remove_dir_all(leftover.path())?;
        }
        Ok(Arc::new(Self {
            folder: folder.into(),
            number: number.into(),
            cache_bytes,
            applied: watch::Sender::new(state.index()),
            flushed: Mutex::new(convert::snapshot_meta(&state.system)),
            current: ArcSwap::from_pointee(state),
        }))
    }

    pub fn state(&self) -> Arc<State> {
        self.current.load_full()
    }

    /// Waits until the log has been applied up to `index`.
    pub async fn state_at(&self, index: u64) -> Arc<State> {
        let _ = self.applied.subscribe().wait_for(|&applied| applied >= index).await;
        self.state()
    }

    /// A name for a folder that is on the database's disk, and that the next start will remove.
    pub fn scratch_folder(&self) -> PathBuf {
        self.folder.join(format!("scratch-{:016x}", rand::random::<u64>()))
    }

    pub async fn flush(&self) -> Result<()> {
        let state = self.state();
        let (meta, database) = (convert::snapshot_meta(&state.system), state.database().clone());
        // A snapshot that is held across a flush keeps rows that have been overwritten since.
        drop(state);
        spawn_blocking(move || database.flush()).await.map_err(io::Error::from)??;
        let mut flushed = self.flushed.lock();
        if meta.last_log_id > flushed.last_log_id {
            *flushed = meta;
        }
        Ok(())
    }

    /// Makes a checkpoint this node's database.
    pub fn install(&self, checkpoint: Checkpoint) -> Result<()> {
        let path = self.folder.join((self.number.fetch_add(1, Ordering::Relaxed) + 1).to_string());
        checkpoint.move_to(&path)?;
        sync_parent(&path)?;
        let state = State::load(Database::open(&path, self.cache_bytes)?, read_catalog)?;
        *self.flushed.lock() = convert::snapshot_meta(&state.system);
        self.state().database().mark_obsolete();
        self.publish(state);
        Ok(())
    }

    fn publish(&self, state: State) {
        let index = state.index();
        self.current.store(Arc::new(state));
        self.applied.send_replace(index);
    }

    /// Writes a batch and shows it to readers. A full disk makes it wait.
    pub async fn commit(&self, mut txn: Txn) -> Result<()> {
        let with_patience = |mut txn: Txn| loop {
            match txn.commit(true) {
                Err(error) if error.is(ErrorKind::DiskFull) => std::thread::sleep(Duration::from_millis(200)),
                written => break written,
            }
        };
        let state = match txn.commit(false) {
            Ok(state) => state,
            Err(_) => spawn_blocking(move || with_patience(txn)).await.map_err(io::Error::from)??,
        };
        self.publish(state);
        Ok(())
    }

    fn snapshot(&self) -> SnapshotOf<Types, Checkpoint> {
        let meta = self.flushed.lock().clone();
        SnapshotOf::<Types, _> { meta, snapshot: Checkpoint::Live(self.state().database().clone()) }
    }
}

/// The outer error stops the node. The inner is the proposer's.
fn apply_entry(txn: &mut Txn, entry: EntryOf<Types>) -> Result<Result<Receipt>> {
    txn.system.applied = Some(convert::position(entry.log_id));
    match entry.payload {
        EntryPayload::Blank => {}
        EntryPayload::Membership(membership) => {
            txn.system.members = Some(convert::members(&membership));
            txn.system.members_position = txn.system.applied;
        }
        EntryPayload::Normal(stamped) => {
            txn.set_clock(stamped.time_ms);
            let proposal = Proposal::decode(stamped.proposal)?;
            proposal.check_protocol()?;
            return Ok(commands::apply_proposal(txn, proposal));
        }
    }
    Ok(Ok(Receipt::default()))
}

pub type Raft = openraft::Raft<Types, StateMachine>;

#[derive(Clone)]
pub struct StateMachine(pub Arc<LocalState>);

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Checkpoint;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let meta = convert::snapshot_meta(&self.0.state().system);
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut next = entries.try_next().await?;
        while next.is_some() {
            let (mut txn, mut replies, mut bytes) = (Txn::new(self.0.state()), Vec::new(), 0);
            while let Some((entry, responder)) = next.take_if(|_| bytes < BATCH_BYTES) {
                if let EntryPayload::Normal(stamped) = &entry.payload {
                    bytes += stamped.proposal.len();
                }
                let reply = apply_entry(&mut txn, entry)?;
                replies.extend(responder.map(|responder| (responder, reply)));
                next = entries.try_next().await?;
            }
            // Only what readers can see is acknowledged.
            self.0.commit(txn).await?;
            replies.into_iter().for_each(|(responder, reply)| responder.send(reply));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, checkpoint: Checkpoint) -> io::Result<()> {
        let local = self.0.clone();
        Ok(spawn_blocking(move || local.install(checkpoint)).await??)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Checkpoint>>> {
        Ok(Some(self.0.snapshot()).filter(|snapshot| snapshot.meta.last_log_id.is_some()))
    }
}

/// The database is its own snapshot, once flushed. Files are set aside only when a follower needs them.
impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = Checkpoint;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Checkpoint>> {
        match self.0.flush().await {
            Err(error) if error.is(ErrorKind::DiskFull) => tracing::warn!("the Raft log cannot be trimmed: {error}"),
            flushed => flushed?,
        }
        Ok(self.0.snapshot())
    }
}
