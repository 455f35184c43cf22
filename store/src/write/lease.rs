//! The containers that this node is filling. It alone hands out their offsets, so a block needs no round to om.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_datanode::record_bytes;
use o3_proto::*;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::cluster::Cluster;

/// A lease takes no more blocks after any of these.
const MAX_BYTES: u64 = 1 << 30;
const MAX_BLOCKS: u64 = 1 << 15;
const MAX_AGE: Duration = Duration::from_secs(600);
/// On small disks a lease is smaller still, so that they fill evenly.
const MIN_CONTAINERS_PER_DISK: u64 = 64;
const MIN_BYTES: u64 = 8 << 20;
/// The share of a lease after which the next is fetched.
const RUNNING_OUT: f64 = 0.8;
/// How often om is told which offsets are done with, so that dead blocks below them can be swept.
const SETTLE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Leases {
    cluster: Arc<Cluster>,
    /// Oldest first.
    held: Mutex<Vec<Arc<Lease>>>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

struct Lease {
    container: Container,
    /// How many disks took data when it was placed, and how many of those this node then suspected.
    fit_disks: u32,
    suspects: usize,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    max_bytes: u64,
    first_used: Option<Instant>,
    end: u64,
    blocks: u64,
    /// The offsets of the blocks that may yet be committed.
    outstanding: BTreeSet<u64>,
    retired: bool,
    settled: u64,
    settled_at: Option<Instant>,
}

/// A place for one block. The lease lasts until this is dropped, so keep it until the block is committed.
pub struct Ticket {
    lease: Arc<Lease>,
    pub id: BlockId,
}

impl Ticket {
    pub fn container(&self) -> &Container {
        &self.lease.container
    }

    pub fn retire_lease(&self) {
        self.lease.progress.lock().retired = true;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.lease.progress.lock().outstanding.remove(&self.id.offset);
    }
}

impl Progress {
    /// How much of the lease has been used, from zero to one.
    fn used(&self) -> f64 {
        let age = self.first_used.map_or(0.0, |first| first.elapsed().div_duration_f64(MAX_AGE));
        let used = age.max(self.end as f64 / self.max_bytes as f64).max(self.blocks as f64 / MAX_BLOCKS as f64);
        if self.retired { 1.0 } else { used }
    }
}

impl Lease {
    fn ticket(self: Arc<Self>, length: usize) -> Option<Ticket> {
        let mut progress = Some(self.progress.lock()).filter(|progress| progress.used() < 1.0)?;
        let offset = progress.end;
        progress.first_used.get_or_insert_with(Instant::now);
        progress.end += record_bytes(self.container.scheme().shard_bytes(length));
        progress.blocks += 1;
        progress.outstanding.insert(offset);
        drop(progress);
        Some(Ticket { id: BlockId { container: self.container.id, offset }, lease: self })
    }

    /// Whether a new container would be better placed than this one, as it now is.
    fn is_outdated(&self, now: &Container, reply: &HeartbeatReply, suspects: usize) -> bool {
        let made_do = now.replicas.len() < now.full_replicas() || now.most_per_node() > 1;
        let is_good = |replica: &Replica| replica.is_sound() && !reply.unfit.contains(&replica.disk);
        reply.fit > self.fit_disks || (made_do && suspects < self.suspects) || !now.replicas.iter().all(is_good)
    }

    /// What om should now be told, if anything.
    fn settlement(&self) -> Option<SettleContainer> {
        let mut progress = self.progress.lock();
        let offset = progress.outstanding.first().copied().unwrap_or(progress.end);
        let close = progress.used() >= 1.0 && progress.outstanding.is_empty();
        let due = offset > progress.settled && progress.settled_at.is_none_or(|at| at.elapsed() > SETTLE_INTERVAL);
        (close || due).then(|| {
            (progress.settled, progress.settled_at) = (offset, Some(Instant::now()));
            SettleContainer { container: self.container.id, offset, close }
        })
    }
}

impl Leases {
    pub fn new(cluster: Arc<Cluster>) -> Arc<Self> {
        Arc::new(Self { cluster, held: Mutex::default(), fetching: Arc::default() })
    }

    /// Finds a place for a block of this length.
    pub(super) async fn allocate(self: &Arc<Self>, scheme: Option<Scheme>, length: usize) -> Result<Ticket> {
        let scheme = scheme.map(|scheme| scheme.for_block(length));
        loop {
            if let Some(ticket) = self.lease_used_less_than(1.0, scheme).and_then(|lease| lease.ticket(length)) {
                if self.lease_used_less_than(RUNNING_OUT, scheme).is_none()
                    && let Ok(turn) = self.fetching.clone().try_lock_owned()
                {
                    tokio::spawn(self.clone().fetch_lease(scheme, turn));
                }
                return Ok(ticket);
            }
            // On a task of its own, so that a lease is kept even if the upload that asked for it has gone.
            let fetched = async {
                let turn = self.fetching.clone().lock_owned().await;
                tokio::spawn(self.clone().fetch_lease(scheme, turn)).await.map_err(std::io::Error::from)?
            };
            self.cluster.namespace.unless_cut_off(fetched).await?;
        }
    }

    pub async fn settle(&self) -> Result<()> {
        let reply = &self.cluster.namespace.heartbeat_reply();
        let session = Some(self.cluster.namespace.session());
        self.held.lock().retain(|lease| lease.container.lease_holder == session);
        let held = self.held.lock().clone();
        for lease in held {
            let query = GetContainer { container: lease.container.id, offset: None };
            let now = self.cluster.namespace.ask_local_first(query).await?;
            if lease.is_outdated(&now, reply, self.cluster.suspects.list().len()) {
                lease.progress.lock().retired = true;
            }
            if let Some(settlement) = lease.settlement() {
                self.cluster.namespace.change_eventually(settlement).await?;
                self.held.lock().retain(|other| !(settlement.close && Arc::ptr_eq(other, &lease)));
            }
        }
        Ok(())
    }

    fn lease_used_less_than(&self, share: f64, scheme: Option<Scheme>) -> Option<Arc<Lease>> {
        let session = Some(self.cluster.namespace.session());
        let suits = |container: &Container| container.scheme == scheme && container.lease_holder == session;
        self.held.lock().iter().find(|lease| suits(&lease.container) && lease.progress.lock().used() < share).cloned()
    }

    async fn fetch_lease(self: Arc<Self>, scheme: Option<Scheme>, _turn: OwnedMutexGuard<()>) -> Result<()> {
        if self.lease_used_less_than(RUNNING_OUT, scheme).is_some() {
            return Ok(());
        }
        let avoid = self.cluster.suspects.list();
        let suspects = avoid.len();
        let Placement { disks, refusal, fit, least_capacity } =
            self.cluster.namespace.call_leader(PlaceContainer { scheme, avoid }).await?;
        refusal.map_or(Ok(()), Err)?;
        let container = self.cluster.namespace.change_eventually(OpenContainer { scheme, disks }).await?;
        let max_bytes =
            least_capacity.map_or(MAX_BYTES, |bytes| (bytes / MIN_CONTAINERS_PER_DISK).clamp(MIN_BYTES, MAX_BYTES));
        let progress = Mutex::new(Progress { max_bytes, ..Progress::default() });
        let lease = Lease { container, fit_disks: fit, suspects, progress };
        self.held.lock().push(Arc::new(lease));
        Ok(())
    }
}
