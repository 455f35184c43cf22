//! Brings a disk's containers in line with om: sweeps them, removes them, and has the unsound ones mended.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_proto::*;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::{check_not_behind, mend};
use crate::disks::Disk;
use crate::node::{Node, blocking};

const MENDS_AT_ONCE: usize = 2;
const STOCKTAKING_INTERVAL: Duration = Duration::from_secs(3600);
/// A mend that fails is tried again after a pause, which doubles from the first of these to the second.
const MEND_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

/// One container is never swept and mended at once, since only this starts either.
struct Errands {
    node: Arc<Node>,
    disk: Arc<Disk>,
    mending: HashMap<u64, Mending>,
    turns: Arc<Semaphore>,
}

struct Mending {
    task: AbortOnDropHandle<()>,
    /// What it was started for, and with how many disks up. A change in either is worth another try.
    circumstances: (u64, u32),
    started: Instant,
    pause: Duration,
}

pub async fn run(node: Arc<Node>, disk: Arc<Disk>) -> Result<()> {
    let mut heartbeats = node.namespace.watch_heartbeats();
    let mut replica_tasks =
        Errands { node, disk, mending: HashMap::new(), turns: Arc::new(Semaphore::new(MENDS_AT_ONCE)) };
    let mut last_stocktaking = None::<Instant>;
    while heartbeats.changed().await.is_ok() {
        let mut result = Ok(());
        if last_stocktaking.is_none_or(|at| at.elapsed() > STOCKTAKING_INTERVAL) {
            result = replica_tasks.take_stock().await.inspect(|()| last_stocktaking = Some(Instant::now()));
        }
        if replica_tasks.node.namespace.heartbeat_reply().has_replica_tasks {
            result = result.and(replica_tasks.do_all().await);
        }
        // Returning would cancel the mends.
        if let Err(error) = result {
            tracing::warn!("sweeping the containers of disk {}: {error}", replica_tasks.disk.id);
            tokio::time::sleep(5 * super::PAUSE_AFTER_FAILURE).await;
        }
    }
    Ok(())
}

impl Errands {
    async fn do_all(&mut self) -> Result<()> {
        let (disk, mut listed, mut result) = (self.disk.id, BTreeSet::new(), Ok(()));
        loop {
            let query = ListReplicaTasks { disk, after_container: listed.last().copied().unwrap_or(0) };
            let page = self.node.namespace.read().await?.ask(query).await?.replica_tasks;
            if page.is_empty() {
                self.mending.retain(|container, mending| listed.contains(container) || !mending.task.is_finished());
                return result;
            }
            let mut finished = Vec::new();
            for replica_task in page {
                listed.insert(replica_task.container);
                match self.attend(replica_task).await {
                    Ok(true) => finished.push(FinishedReplicaTask {
                        container: replica_task.container,
                        revision: replica_task.revision,
                        ..FinishedReplicaTask::default()
                    }),
                    Ok(false) => {}
                    Err(error) => result = Err(error),
                }
            }
            if !finished.is_empty() {
                self.node.namespace.change(FinishReplicaTasks { disk, replica_tasks: finished }).await?;
            }
        }
    }

    /// Returns whether the replica task is done. A mend reports for itself.
    async fn attend(&mut self, replica_task: ReplicaTask) -> Result<bool> {
        let circumstances = (replica_task.revision, self.node.namespace.heartbeat_reply().fit);
        let earlier = self.mending.get(&replica_task.container);
        let too_soon = |it: &Mending| it.circumstances == circumstances && it.started.elapsed() < it.pause;
        if earlier.is_some_and(|earlier| !earlier.task.is_finished() || too_soon(earlier)) {
            return Ok(false);
        }
        let pause = earlier.map_or(MEND_PAUSES.0, |earlier| MEND_PAUSES.1.min(2 * earlier.pause));
        let record = self.sweep(replica_task.container).await?.record.filter(|record| record.is_closed());
        if record.is_none_or(|record| record.replica_on(self.disk.id).is_none_or(|replica| replica.is_sound())) {
            return Ok(true);
        }
        let (node, disk, turns) = (self.node.clone(), self.disk.clone(), self.turns.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _turn = turns.acquire().await;
            if let Err(error) = mend::mend(&node, &disk, replica_task).await {
                tracing::warn!("mending container {} on disk {}: {error}", replica_task.container, disk.id);
            }
        }));
        self.mending.insert(replica_task.container, Mending { task, circumstances, started: Instant::now(), pause });
        Ok(false)
    }

    async fn sweep(&self, container: u64) -> Result<Holding> {
        let (holding, datanode) = (self.node.holding(&self.disk, container).await?, self.disk.datanode.clone());
        blocking(move || datanode.sweep(container, &holding).map(|()| holding)).await
    }

    async fn has_replica_task(&self, container: u64) -> Result<bool> {
        let query = ListReplicaTasks { disk: self.disk.id, after_container: container - 1 };
        let replica_tasks = self.node.namespace.read().await?.ask(query).await?.replica_tasks;
        Ok(replica_tasks.first().is_some_and(|next| next.container == container))
    }

    /// Finds the files that om has no replica task for: those that should not be here, and those that are missing.
    async fn take_stock(&mut self) -> Result<()> {
        let (disk, datanode) = (self.disk.id, self.disk.datanode.clone());
        let files = BTreeSet::from_iter(blocking(move || datanode.containers()).await?);
        let held = self.node.holdings_of(disk).await?;
        for &container in files.difference(&held).filter(|file| !self.mending.contains_key(file)) {
            match self.node.namespace.read().await?.ask(GetContainer { container, offset: None }).await {
                Ok(record)
                    if record.is_closed()
                        && record.replica_on(disk).is_none()
                        && !self.has_replica_task(container).await? =>
                {
                    self.offer(record).await?
                }
                Ok(_) => {}
                Err(error) if error.is(ErrorKind::Raced) => drop(self.sweep(container).await?),
                Err(error) => return Err(error),
            }
        }
        for &container in held.difference(&files) {
            if !self.node.holding(&self.disk, container).await?.live.is_empty() && !self.disk.datanode.has(container) {
                self.node.namespace.change(ReportDamage { container, disk }).await?;
            }
        }
        Ok(())
    }

    /// A restored namespace may not know where a container has moved. It is kept until repair has counted it.
    async fn offer(&self, record: Container) -> Result<()> {
        let (container, datanode) = (record.id, self.disk.datanode.clone());
        let shards = vec![blocking(move || datanode.shard_in(container)).await?.unwrap_or(0)];
        let offer =
            ChangeReplicas { container, revision: record.revision, add: vec![self.disk.id], drop: Vec::new(), shards };
        self.node.namespace.change(offer).await.map(drop)
    }
}

impl Node {
    /// What a disk should now hold of a container.
    pub(crate) async fn holding(&self, disk: &Disk, container: u64) -> Result<Holding> {
        let highest = disk.datanode.highest_container();
        let holding = self.namespace.read().await?.ask(GetHolding { disk: disk.id, container }).await?;
        check_not_behind(highest, holding.last_container).map(|()| holding)
    }

    /// The containers in which a disk has a replica.
    pub(crate) async fn holdings_of(&self, disk: u64) -> Result<BTreeSet<u64>> {
        let mut held = BTreeSet::new();
        loop {
            let query = ListHoldings { disk, after_container: held.last().copied().unwrap_or(0) };
            let page = self.namespace.read().await?.ask(query).await?.containers;
            if page.is_empty() {
                return Ok(held);
            }
            held.extend(page);
        }
    }
}
