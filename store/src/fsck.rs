//! Checks the whole store: the namespace on the leader, and every copy on its own disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use o3_proto::*;

use crate::disks::Disk;
use crate::node::{Node, blocking};

const ATTEMPTS: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct FsckReport {
    pub namespace: NamespaceReport,
    pub disks: Vec<DiskReport>,
    /// The objects with a block that could not be read.
    pub unreadable: FoundKeys,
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
}

pub async fn run(node: &Arc<Node>) -> Result<FsckReport> {
    let catalog = node.namespace.read().await?.catalog().clone();
    let ids: Vec<_> = catalog.nodes().flat_map(|it| it.all_disks().into_iter().map(|disk| (it.id, disk.id))).collect();
    let check = |(id, disk)| async move {
        DiskReport { node: id, disk, copies: persist(|| node.peers.call(disk, CheckCopies {})).await }
    };
    let (namespace, disks) =
        tokio::join!(persist(|| node.namespace.try_leader(CheckNamespace {})), join_all(ids.into_iter().map(check)));
    let blocks = unreadable_blocks(node, &disks).await?;
    let unreadable = if blocks.is_empty() {
        FoundKeys::default()
    } else {
        persist(|| node.namespace.try_leader(FindKeys { blocks: blocks.clone() })).await?
    };
    Ok(FsckReport { namespace: namespace?, disks, unreadable })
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

/// The blocks that too many slots either lack or could not be asked for.
async fn unreadable_blocks(node: &Arc<Node>, reports: &[DiskReport]) -> Result<Vec<BadBlocks>> {
    // From a container and a disk to the offsets that are bad there, or to nothing if any may be.
    let mut flaws = BTreeMap::<(u64, u64), Option<BTreeSet<u64>>>::new();
    for &DiskReport { disk, ref copies, .. } in reports {
        match copies {
            Ok(copies) => {
                let flaw = |bad: &BadBlocks| ((bad.container, disk), Some(bad.offsets.iter().copied().collect()));
                flaws.extend(copies.bad.iter().chain(&copies.awaited).map(flaw));
            }
            Err(_) => {
                flaws.extend(node.holdings_of(disk).await?.into_iter().map(|container| ((container, disk), None)))
            }
        }
    }
    let mut unreadable = Vec::new();
    for (container, disk) in BTreeMap::from_iter(flaws.keys().copied()) {
        let Holding { record, live, .. } = node.namespace.read().await?.ask(GetHolding { disk, container }).await?;
        let record = record.unwrap_or_default();
        let has = |slot: &Slot, offset| {
            flaws.get(&(container, slot.disk)).is_none_or(|bad| bad.as_ref().is_some_and(|bad| !bad.contains(&offset)))
        };
        let is_lost = |&offset: &u64| record.strength(|slot| has(slot, offset)) < record.read_quorum();
        let offsets: Vec<_> = live.iter().map(|block| block.offset).filter(is_lost).collect();
        unreadable.extend((!offsets.is_empty()).then_some(BadBlocks { container, offsets }));
    }
    Ok(unreadable)
}

impl Node {
    pub(crate) async fn check_copies(&self, disk: &Disk) -> Result<CopiesReport> {
        let (held, datanode) = (self.holdings_of(disk.id).await?, disk.datanode.clone());
        let mut report = CopiesReport { containers: held.len() as u64, ..CopiesReport::default() };
        let files = BTreeSet::from_iter(blocking(move || datanode.containers()).await?);
        for &container in held.union(&files) {
            let (holding, lacking) = self.check_container(disk, container, None).await?;
            if let Some(record) = holding.record.as_ref().filter(|_| !lacking.is_empty()) {
                let is_empty_extra = record.slot_on(disk.id).is_some_and(|slot| slot.stale)
                    && record.strength(Slot::is_sound) >= record.full_slots();
                let list = if is_empty_extra { &mut report.awaited } else { &mut report.bad };
                list.push(BadBlocks { container, offsets: lacking.iter().map(|block| block.offset).collect() });
            }
            let datanode = disk.datanode.clone();
            report.garbage_bytes += blocking(move || datanode.garbage_bytes(container, &holding)).await?;
        }
        Ok(report)
    }
}
