//! Reads a replica's blocks against their checksums, and reports damage to om.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::{Container, Holding, LiveBlock, Replica, ReportDamage, Result};
use tokio::time::{Instant, sleep_until};

use crate::blocking::blocking;
use crate::disks::Disk;
use crate::node::Node;

/// Blocks are checked in runs of about this size, with a rest after each.
const RUN_BYTES: u64 = 4 << 20;

impl Node {
    /// Returns what a disk should hold of a container, and the live blocks that it lacks.
    /// If om took the replica for sound, it is told of the damage.
    pub async fn check_container(
        &self,
        disk: &Disk,
        container: u64,
        bytes_per_second: Option<u64>,
    ) -> Result<(Holding, Vec<LiveBlock>)> {
        let revision_of = |holding: &Holding| holding.record.as_ref().map(|record| record.revision);
        let mut holding = self.holding(disk, container).await?;
        let mut bad = holding.live.clone();
        // Blocks may be freed, or the replica repaired, during the reading. So what fails is read again until neither is.
        while let Some(record) = holding.record.as_ref().filter(|_| !bad.is_empty()) {
            bad = self.failing_blocks(disk, record, bad, bytes_per_second).await?;
            let before = std::mem::replace(&mut holding, self.holding(disk, container).await?);
            bad.retain(|block| holding.live.binary_search_by_key(&block.offset, |live| live.offset).is_ok());
            if revision_of(&before) == revision_of(&holding) {
                break;
            }
        }
        let replica = holding.record.as_ref().and_then(|record| record.replica_on(disk.id));
        if !bad.is_empty() && replica.is_some_and(Replica::is_sound) {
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
            let check = blocking(move || Ok(Vec::from_iter(run.into_iter().filter(fails))));
            bad.extend(self.store.pace().politely(check).await?);
            if let Some(rate) = bytes_per_second {
                sleep_until(started + Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64)).await;
            }
        }
        Ok(bad)
    }
}
