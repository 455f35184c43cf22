//! Reads all of a disk's blocks now and then, so that rot is found while other copies are still sound.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::{Container, ErrorKind, Holding, ListHoldings, LiveBlock, Replica, ReportDamage, Result, now_ms};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use crate::disks::Disk;
use crate::node::{Node, blocking};

const PROGRESS_FILE: &str = "scrub.toml";
/// Blocks are checked in runs of about this size, with a rest after each.
const RUN_BYTES: u64 = 4 << 20;

/// Kept on disk, so that a node that is often restarted still gets through a pass.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    pass_began_ms: u64,
    /// Absent between passes.
    after_container: Option<u64>,
}

pub async fn run(node: Arc<Node>, disk: Arc<Disk>) -> Result<()> {
    let saved = disk.folder.read(PROGRESS_FILE)?.and_then(|text| toml::from_slice(&text).ok());
    let mut progress = saved.unwrap_or(Progress { pass_began_ms: now_ms(), after_container: None });
    if saved.is_none() {
        save(&disk, progress).await?;
    }
    loop {
        let Some(after) = progress.after_container else {
            let since = Duration::from_millis(now_ms().saturating_sub(progress.pass_began_ms));
            sleep(node.config.scrub_interval.saturating_sub(since).max(Duration::from_secs(1))).await;
            progress = Progress { pass_began_ms: now_ms(), after_container: Some(0) };
            continue;
        };
        let next = ListHoldings { disk: disk.id, after_container: after };
        progress.after_container = node.namespace.read().await?.ask(next).await?.containers.first().copied();
        if let Some(container) = progress.after_container {
            node.check_container(&disk, container, Some(node.config.scrub_bytes_per_second)).await?;
        }
        save(&disk, progress).await?;
    }
}

async fn save(disk: &Arc<Disk>, progress: Progress) -> Result<()> {
    let (disk, text) = (disk.clone(), toml::to_string(&progress).map_err(|error| ErrorKind::Internal.because(error))?);
    blocking(move || disk.folder.write(PROGRESS_FILE, text.as_bytes())).await
}

impl Node {
    /// Returns what a disk should hold of a container, and the live blocks that it lacks.
    /// If the copy was counted on, it is reported.
    pub(crate) async fn check_container(
        &self,
        disk: &Disk,
        container: u64,
        bytes_per_second: Option<u64>,
    ) -> Result<(Holding, Vec<LiveBlock>)> {
        let revision_of = |holding: &Holding| holding.record.as_ref().map(|record| record.revision);
        let mut holding = self.holding(disk, container).await?;
        let mut bad = holding.live.clone();
        // Blocks may be freed, or the copy mended, while they are read. So what fails is read again until neither is so.
        while let Some(record) = holding.record.as_ref().filter(|_| !bad.is_empty()) {
            bad = self.failing_blocks(disk, record, bad, bytes_per_second).await?;
            let before = std::mem::replace(&mut holding, self.holding(disk, container).await?);
            bad.retain(|block| holding.live.binary_search_by_key(&block.offset, |live| live.offset).is_ok());
            if revision_of(&before) == revision_of(&holding) {
                break;
            }
        }
        if !bad.is_empty()
            && holding.record.as_ref().and_then(|record| record.replica_on(disk.id)).is_some_and(Replica::is_sound)
        {
            tracing::error!("the copy of container {container} on disk {} has {} damaged blocks", disk.id, bad.len());
            self.namespace.change(ReportDamage { container, disk: disk.id }).await?;
        }
        Ok((holding, bad))
    }

    async fn failing_blocks(
        &self,
        disk: &Disk,
        record: &Container,
        mut unchecked: Vec<LiveBlock>,
        bytes_per_second: Option<u64>,
    ) -> Result<Vec<LiveBlock>> {
        let (datanode, container, scheme) = (disk.datanode.clone(), record.id, record.scheme());
        let shard = record.replica_on(disk.id).map_or(0, |replica| replica.shard);
        let Some(file) = blocking(move || datanode.open_existing(container)).await? else { return Ok(unchecked) };
        let (file, mut bad) = (Arc::new(file), Vec::new());
        unchecked.reverse();
        while !unchecked.is_empty() {
            let (started, file, mut run, mut bytes) = (Instant::now(), file.clone(), Vec::new(), 0);
            while bytes < RUN_BYTES
                && let Some(block) = unchecked.pop()
            {
                bytes += scheme.shard_bytes(block.length as usize) as u64;
                run.push(block);
            }
            let fails = move |block: &LiveBlock| file.verify(*block, scheme, shard).is_err();
            bad.extend(
                self.pace.politely(blocking(move || Ok(run.into_iter().filter(fails).collect::<Vec<_>>()))).await?,
            );
            if let Some(rate) = bytes_per_second {
                sleep_until(started + Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64)).await;
            }
        }
        Ok(bad)
    }
}
