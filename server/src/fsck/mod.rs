//! Checks the whole store: the namespace on the leader, and every copy on its own disk.

mod block_check;
mod retry;
mod verdict;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::future::join_all;
use o3_proto::*;

pub use self::block_check::{BlockCheck, UnreadablePage};
use self::retry::with_retries;
pub use self::verdict::Verdict;
use crate::blocking::blocking;
use crate::disks::Disk;
use crate::node::Node;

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

pub async fn run(node: &Arc<Node>) -> Result<FsckReport> {
    let catalog = node.catalog().await?;
    let ids: Vec<_> = catalog.nodes().flat_map(|it| it.disks.iter().map(|disk| (it.id, disk.id))).collect();
    let check = |(id, disk)| async move {
        DiskReport { node: id, disk, copies: with_retries(|| node.peers.call(disk, CheckCopies {})).await }
    };
    let namespace = with_retries(|| node.namespace.try_leader(CheckNamespace {}));
    let (namespace, disks) = tokio::join!(namespace, join_all(ids.into_iter().map(check)));
    Ok(FsckReport { namespace: namespace?, disks })
}

impl Node {
    pub async fn check_copies(&self, disk: &Disk) -> Result<CopiesReport> {
        let (held, datanode) = (self.holdings_of(disk.id).await?, disk.datanode.clone());
        let mut report = CopiesReport { containers: held.len() as u64, ..CopiesReport::default() };
        let files = BTreeSet::from_iter(blocking(move || datanode.containers()).await?);
        let unchecked = Arc::new(AtomicU64::new(held.union(&files).count() as u64));
        *disk.unchecked.lock() = Arc::downgrade(&unchecked);
        for &container in held.union(&files) {
            let (holding, lacking) = self.check_container(disk, container, None).await?;
            if let Some(record) = holding.record.as_ref().filter(|_| !lacking.is_empty()) {
                let is_empty_extra = record.replica_on(disk.id).is_some_and(|replica| replica.stale)
                    && record.count_replicas(Replica::is_sound) >= record.full_replicas();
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
