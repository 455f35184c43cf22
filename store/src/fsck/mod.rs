//! Checks the whole store: the namespace on the leader, and every copy on its own disk.

mod inquiry;
mod verdict;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use o3_proto::*;

use self::inquiry::Inquiry;
pub use self::inquiry::UnreadablePage;
pub use self::verdict::Verdict;
use crate::Store;
use crate::disks::Disk;
use crate::node::{Node, blocking};

const ATTEMPTS: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct FsckReport {
    pub namespace: NamespaceReport,
    pub disks: Vec<DiskReport>,
}

pub struct DiskReport {
    pub node: u64,
    pub disk: u64,
    /// An error if it could not be asked.
    pub copies: Result<CopiesReport>,
}

impl FsckReport {
    /// Whether every row and every copy was seen, and is right. Garbage on its way out is no fault.
    pub fn is_clean(&self) -> bool {
        let is_sound = |disk: &DiskReport| disk.copies.as_ref().is_ok_and(|copies| copies.bad.is_empty());
        self.namespace.problems.is_empty() && self.disks.iter().all(is_sound)
    }

    /// Those that could not be asked.
    pub fn silent_disks(&self) -> Vec<u64> {
        self.disks.iter().filter(|disk| disk.copies.is_err()).map(|disk| disk.disk).collect()
    }
}

impl Store {
    pub fn cluster_id(&self) -> u64 {
        self.0.peers.identity().cluster
    }

    /// The next of all that cannot be read, as far as damage has been noticed. `silent` disks are not asked.
    pub async fn find_unreadable(&self, from: Bytes, silent: &[u64]) -> Result<UnreadablePage> {
        self.check_can_find_unreadable().await?;
        Inquiry::new(&self.0, silent).next_page(&from).await
    }

    /// It changes nothing, so it does not wait for an upgrade to be finalized. But every node that runs has to answer.
    pub async fn check_can_find_unreadable(&self) -> Result<()> {
        if self.0.namespace.read().await?.catalog().is_finalized() {
            return Ok(());
        }
        let mut running = self.status().await?.nodes.into_iter().filter(|it| it.up).filter_map(|it| it.node);
        let Some(old) = running.find(|node| node.profile.as_ref().is_some_and(|it| it.protocol < PROTOCOL)) else {
            return Ok(());
        };
        let why = format!("keys cannot be told to be away or lost while node {} runs an earlier release", old.id);
        Err(ErrorKind::Unsupported.because(why))
    }

    /// It waits through a failover, since its caller has to say what was cleared.
    pub async fn clear_lost(&self, command: ClearLost) -> Result<LossesCleared> {
        self.0.namespace.change_eventually(command).await
    }
}

pub(crate) async fn run(node: &Arc<Node>) -> Result<FsckReport> {
    let catalog = node.namespace.read().await?.catalog().clone();
    let ids: Vec<_> = catalog.nodes().flat_map(|it| it.all_disks().into_iter().map(|disk| (it.id, disk.id))).collect();
    let check = |(id, disk)| async move {
        DiskReport { node: id, disk, copies: persist(|| node.peers.call(disk, CheckCopies {})).await }
    };
    let (namespace, disks) =
        tokio::join!(persist(|| node.namespace.try_leader(CheckNamespace {})), join_all(ids.into_iter().map(check)));
    Ok(FsckReport { namespace: namespace?, disks })
}

/// A connection that has gone stale, or breaks during a long call, says nothing of the node behind it.
async fn persist<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match call().await {
            Err(error) if error.is(ErrorKind::Unavailable) => tokio::time::sleep(RETRY_PAUSE).await,
            reply => return reply,
        }
    }
    call().await
}

impl Node {
    pub(crate) async fn check_copies(&self, disk: &Disk) -> Result<CopiesReport> {
        let (held, datanode) = (self.holdings_of(disk.id).await?, disk.datanode.clone());
        let mut report = CopiesReport { containers: held.len() as u64, ..CopiesReport::default() };
        let files = BTreeSet::from_iter(blocking(move || datanode.containers()).await?);
        let unchecked = Arc::new(AtomicU64::new(held.union(&files).count() as u64));
        *disk.unchecked.lock() = Arc::downgrade(&unchecked);
        for &container in held.union(&files) {
            let (holding, lacking) = self.check_container(disk, container, None).await?;
            if let Some(record) = holding.record.as_ref().filter(|_| !lacking.is_empty()) {
                let is_empty_extra = record.replica_on(disk.id).is_some_and(|replica| replica.stale)
                    && record.strength(Replica::is_sound) >= record.full_replicas();
                let list = if is_empty_extra { &mut report.awaited } else { &mut report.bad };
                list.push(BadBlocks { container, offsets: lacking.iter().map(|block| block.offset).collect() });
            }
            let datanode = disk.datanode.clone();
            report.garbage_bytes += blocking(move || datanode.garbage_bytes(container, &holding)).await?;
            unchecked.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(report)
    }
}
