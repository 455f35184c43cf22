//! Asks the disks about suspect blocks, and tells those that are away from those that are lost.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use o3_datanode::CHUNK_BYTES;
use o3_proto::*;
use o3_store::stored_range;
use parking_lot::Mutex;

use super::retry::with_retries;
use super::verdict::{Evidence, Verdict, weigh};
use crate::blocking::blocking;
use crate::disks::Disk;
use crate::node::Node;

const CONTENTS_AT_ONCE: usize = 8;
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// One step of a search for all that cannot be read.
pub struct UnreadablePage {
    pub found: Vec<(Suspect, Verdict)>,
    /// Where the next step starts. Absent at the end.
    pub next: Option<Bytes>,
}

/// One step's questions to the disks.
pub struct BlockCheck<'a> {
    node: &'a Arc<Node>,
    /// Those that have failed to answer are not asked again.
    silent: Mutex<BTreeSet<u64>>,
    /// By container: the disks that have no replica of it, and yet may have it.
    unlisted_holders: Mutex<HashMap<u64, Vec<u64>>>,
}

impl<'a> BlockCheck<'a> {
    pub fn new(node: &'a Arc<Node>, silent: &[u64]) -> Self {
        Self { node, silent: Mutex::new(silent.iter().copied().collect()), unlisted_holders: Mutex::default() }
    }

    pub async fn next_page(&self, from: &[u8]) -> Result<UnreadablePage> {
        let request = FindSuspects { from: from.to_vec().into(), silent: self.silent_disks() };
        let Suspects { suspects, next } = with_retries(|| self.node.namespace.try_leader(request.clone())).await?;
        let contents = BTreeSet::from_iter(suspects.iter().flat_map(|suspect| suspect.contents.clone()));
        let judge = |content| async move { self.judge_content(content).await.map(|verdict| (content, verdict)) };
        let verdicts: HashMap<_, _> =
            stream::iter(contents).map(judge).buffer_unordered(CONTENTS_AT_ONCE).try_collect().await?;
        let judged = suspects.into_iter().map(|suspect| {
            let verdict = suspect.contents.iter().map(|id| verdicts[id].clone()).fold(Verdict::Readable, Verdict::and);
            (suspect, verdict)
        });
        Ok(UnreadablePage { found: judged.filter(|(_, verdict)| *verdict != Verdict::Readable).collect(), next })
    }

    fn silent_disks(&self) -> Vec<u64> {
        self.silent.lock().iter().copied().collect()
    }

    async fn judge_content(&self, content: u64) -> Result<Verdict> {
        let mut request = ListSuspectBlocks { content, after: None, silent: self.silent_disks() };
        let mut verdict = Verdict::Readable;
        loop {
            let page = with_retries(|| self.node.namespace.try_leader(request.clone())).await?;
            for block in &page.blocks {
                verdict = verdict.and(self.judge_block(block, &page).await?);
                if matches!(verdict, Verdict::Lost(_)) {
                    return Ok(verdict);
                }
            }
            let Some(next) = page.next else { return Ok(verdict) };
            request.after = Some(next);
        }
    }

    async fn judge_block(&self, suspect: &SuspectBlock, page: &SuspectBlocks) -> Result<Verdict> {
        let piece = suspect.piece.clone().unwrap_or_default();
        let (block, stored) = (piece.block().unwrap_or_default(), piece.stored_length() as usize);
        let container = page.containers.iter().find(|container| container.id == block.container);
        let container = container.ok_or_else(|| ErrorKind::Internal.because("the leader left out a container"))?;
        let shard_length = container.scheme().shard_bytes(stored) as u32;
        let ask = |replica: Replica| async move {
            let request = CheckBlock { block: Some(block), shard: replica.shard, shard_length };
            let checked = match replica.is_sound() && !page.doubted.contains(&replica.disk) {
                true => Some(CheckedBlock { sound_chunks: u64::MAX, ..CheckedBlock::default() }),
                false => self.ask(replica.disk, request).await,
            };
            let evidence = Evidence {
                sound_chunks: checked.map_or(0, |checked| checked.sound_chunks),
                lacks_rest: checked.is_some_and(|checked| !checked.failed),
                is_given_up: page.given_up.contains(&replica.disk),
            };
            (replica.disk, evidence)
        };
        let evidence = join_all(container.replicas.iter().copied().map(ask)).await.into_iter().collect();
        let used = 0..piece.length as usize;
        let used = if piece.encryption.is_some() { stored_range(&used, stored) } else { used };
        Ok(match weigh(container, &evidence, stored, used.end) {
            Verdict::Lost(loss) => match self.unlisted_holders(container, &page.given_up).await? {
                disks if disks.is_empty() => {
                    Verdict::Lost(Loss { path: suspect.path.clone(), block: Some(block), ..loss })
                }
                disks => Verdict::Away(disks.into_iter().collect()),
            },
            verdict => verdict,
        })
    }

    /// A restored namespace may not know where a container has moved, so there every disk has to deny having it.
    async fn unlisted_holders(&self, container: &Container, given_up: &[u64]) -> Result<Vec<u64>> {
        if self.node.peers.identity().generation == 0 {
            return Ok(Vec::new());
        }
        if let Some(known) = self.unlisted_holders.lock().get(&container.id) {
            return Ok(known.clone());
        }
        let catalog = self.node.catalog().await?;
        let disks = catalog.nodes().filter(|node| node.roles().datanode).flat_map(|node| &node.disks);
        let others: Vec<_> = disks.map(|disk| disk.id).filter(|&disk| container.replica_on(disk).is_none()).collect();
        let block = Some(BlockId { container: container.id, offset: 0 });
        let if_holder = |disk| async move {
            let checked = self.ask(disk, CheckBlock { block, shard: 0, shard_length: 0 }).await;
            checked.map_or(!given_up.contains(&disk), |checked| checked.has_container).then_some(disk)
        };
        let holders: Vec<_> = join_all(others.into_iter().map(if_holder)).await.into_iter().flatten().collect();
        self.unlisted_holders.lock().insert(container.id, holders.clone());
        Ok(holders)
    }

    /// It asks twice, since a connection that has gone stale says nothing of the disk behind it.
    async fn ask(&self, disk: u64, request: CheckBlock) -> Option<CheckedBlock> {
        for _ in 0..2 {
            if self.silent.lock().contains(&disk) {
                return None;
            }
            if let Ok(checked) = self.node.peers.call_within(CHECK_TIMEOUT, disk, request).await {
                return Some(checked);
            }
        }
        self.silent.lock().insert(disk);
        None
    }
}

impl Node {
    pub async fn check_block(&self, disk: &Disk, request: CheckBlock) -> Result<CheckedBlock> {
        let CheckBlock { block, shard, shard_length } = request;
        let (datanode, folder) = (disk.datanode.clone(), disk.folder.clone());
        let mut checked = blocking(move || {
            let has_container = datanode.has(block.unwrap_or_default().container);
            let mut checked = CheckedBlock { has_container, ..CheckedBlock::default() };
            for (chunk, start) in (0..u64::BITS).zip((0..shard_length).step_by(CHUNK_BYTES)) {
                let end = shard_length.min(start + CHUNK_BYTES as u32);
                match datanode.is_sound(ReadBlock { block, block_length: shard_length, start, end, shard }) {
                    Ok(is_sound) => checked.sound_chunks |= u64::from(is_sound) << chunk,
                    Err(_) => checked.failed = true,
                }
            }
            // A folder that has just been unmounted seems to lack everything.
            folder.device()?.map(|_| checked).ok_or_else(|| folder.vanished())
        })
        .await?;
        checked.failed |= self.disks.get(disk.id).and_then(|disk| disk.report().space).is_none_or(|space| space.failed);
        Ok(checked)
    }
}
