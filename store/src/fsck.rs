//! Checks the whole store: the namespace on the leader, and every copy on its own node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use o3_proto::*;

use crate::node::{Node, blocking};

const ATTEMPTS: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct FsckReport {
    pub namespace: NamespaceReport,
    pub nodes: Vec<NodeReport>,
    /// The objects with a block that no node could give.
    pub unreadable: FoundKeys,
}

pub struct NodeReport {
    pub node: u64,
    /// An error if it could not be asked.
    pub copies: Result<CopiesReport>,
}

impl FsckReport {
    /// Whether every row and every copy was seen, and is right. Garbage on its way out is no fault.
    pub fn is_clean(&self) -> bool {
        let is_sound = |node: &NodeReport| node.copies.as_ref().is_ok_and(|copies| copies.bad.is_empty());
        self.namespace.problems.is_empty() && self.nodes.iter().all(is_sound)
    }
}

pub async fn run(node: &Arc<Node>) -> Result<FsckReport> {
    let ids: Vec<u64> = node.namespace.read().await?.catalog().nodes().map(|member| member.id).collect();
    let check =
        |id| async move { NodeReport { node: id, copies: persist(|| node.peers.call(id, CheckCopies {})).await } };
    let (namespace, nodes) =
        tokio::join!(persist(|| node.namespace.try_leader(CheckNamespace {})), join_all(ids.into_iter().map(check)));
    let blocks = unreadable_blocks(node, &nodes).await?;
    let unreadable = if blocks.is_empty() {
        FoundKeys::default()
    } else {
        persist(|| node.namespace.try_leader(FindKeys { blocks: blocks.clone() })).await?
    };
    Ok(FsckReport { namespace: namespace?, nodes, unreadable })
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

/// The blocks that every slot either lacks or could not be asked for.
async fn unreadable_blocks(node: &Arc<Node>, reports: &[NodeReport]) -> Result<Vec<BadBlocks>> {
    // From a container and a node to the offsets that are bad there, or to nothing if any may be.
    let mut flaws = BTreeMap::<(u64, u64), Option<BTreeSet<u64>>>::new();
    for NodeReport { node: id, copies } in reports {
        match copies {
            Ok(copies) => flaws.extend(
                copies
                    .bad
                    .iter()
                    .chain(&copies.awaited)
                    .map(|bad| ((bad.container, *id), Some(bad.offsets.iter().copied().collect()))),
            ),
            Err(_) => flaws.extend(node.holdings_of(*id).await?.into_iter().map(|container| ((container, *id), None))),
        }
    }
    let mut unreadable = Vec::new();
    for (container, holder) in BTreeMap::from_iter(flaws.keys().copied()) {
        let holding = node.namespace.read().await?.ask(GetHolding { node: holder, container }).await?;
        let slots = holding.record.unwrap_or_default().slots;
        let lacks = |slot: &Slot, offset| {
            flaws.get(&(container, slot.node)).is_some_and(|bad| bad.as_ref().is_none_or(|bad| bad.contains(&offset)))
        };
        let offsets = holding
            .live
            .iter()
            .map(|block| block.offset)
            .filter(|&offset| slots.iter().all(|slot| lacks(slot, offset)));
        unreadable
            .extend(Some(BadBlocks { container, offsets: offsets.collect() }).filter(|bad| !bad.offsets.is_empty()));
    }
    Ok(unreadable)
}

impl Node {
    pub(crate) async fn check_copies(&self) -> Result<CopiesReport> {
        let (held, datanode) = (self.holdings_of(self.peers.me()).await?, self.datanode.clone());
        let mut report = CopiesReport { containers: held.len() as u64, ..CopiesReport::default() };
        let files = BTreeSet::from_iter(blocking(move || datanode.containers()).await?);
        for &container in held.union(&files) {
            let (holding, lacking) = self.check_container(container, None).await?;
            if let Some(record) = holding.record.as_ref().filter(|_| !lacking.is_empty()) {
                let is_empty_extra = record.slot_on(self.peers.me()).is_some_and(|slot| slot.stale)
                    && record.slots.iter().filter(|slot| slot.is_sound()).count() >= record.copies();
                let list = if is_empty_extra { &mut report.awaited } else { &mut report.bad };
                list.push(BadBlocks { container, offsets: lacking.iter().map(|block| block.offset).collect() });
            }
            let datanode = self.datanode.clone();
            report.garbage_bytes += blocking(move || datanode.garbage_bytes(container, &holding)).await?;
        }
        Ok(report)
    }
}
