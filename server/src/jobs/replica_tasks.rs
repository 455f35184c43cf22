//! Carries out the tasks that om has noted for a disk: sweeps its containers, and rebuilds the replicas that are unsound.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_proto::*;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::job::{Job, Next, Step};
use crate::disks::Disk;
use crate::node::Node;
use crate::repair;

const REBUILDS_AT_ONCE: usize = 2;
const RECONCILE_INTERVAL: Duration = Duration::from_secs(3600);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);
/// A rebuild that fails is tried again after a pause, which doubles from the first of these to the second.
const REBUILD_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

/// One container is never swept and rebuilt at once, since only this starts either.
pub struct ReplicaTasks {
    disk: Arc<Disk>,
    rebuilds: HashMap<u64, Rebuild>,
    turns: Arc<Semaphore>,
    reconciled: Option<Instant>,
}

struct Rebuild {
    /// Absent once it has ended.
    task: Option<AbortOnDropHandle<Result<()>>>,
    /// Of the last attempt that has ended. During the next, it stands only while no other rebuild succeeds.
    failure: Option<Error>,
    /// What it was started for, and with how many disks up. A change in either is worth another try.
    circumstances: (u64, u32),
    started: Instant,
    pause: Duration,
}

impl Job for ReplicaTasks {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        Ok(self.work(node).await.unwrap_or_else(|error| Step::retry_after(PAUSE_AFTER_ERROR, error)))
    }
}

impl ReplicaTasks {
    pub fn new(disk: Arc<Disk>) -> Self {
        Self { disk, rebuilds: HashMap::new(), turns: Arc::new(Semaphore::new(REBUILDS_AT_ONCE)), reconciled: None }
    }

    async fn work(&mut self, node: &Arc<Node>) -> Result<Step> {
        let mut has_rebuilt = false;
        for (container, rebuild) in &mut self.rebuilds {
            if let Some(task) = rebuild.task.take_if(|task| task.is_finished()) {
                let failure = task.await.map_err(std::io::Error::from)?.err();
                rebuild.failure = failure.map(|failure| failure.context(format_args!("container {container}")));
                has_rebuilt |= rebuild.failure.is_none();
            }
        }
        // A retry may wait hours for its turn, and a repair that is getting on is not failing meanwhile.
        for retry in self.rebuilds.values_mut().filter(|rebuild| has_rebuilt && rebuild.task.is_some()) {
            retry.failure = None;
        }
        let mut outcome = Ok(());
        if self.reconciled.is_none_or(|at| at.elapsed() > RECONCILE_INTERVAL) {
            outcome = repair::reconcile(node, &self.disk, |container| self.rebuilds.contains_key(&container)).await;
            self.reconciled = outcome.is_ok().then(Instant::now);
        }
        let (mut pending, mut done) = (BTreeSet::new(), 0);
        if node.namespace.heartbeat_reply().has_replica_tasks {
            done = self.attend_all(node, &mut pending).await?;
        }
        // A rebuild reports for itself, and its task is then listed no more.
        self.rebuilds.retain(|container, rebuild| {
            let is_kept = pending.contains(container) || rebuild.task.is_some();
            done += u64::from(!is_kept);
            is_kept
        });
        let setback = outcome.map(|()| self.rebuilds.values().find_map(|rebuild| rebuild.failure.clone()))?;
        Ok(Step { next: Next::Heartbeat, done, left: Some(pending.len() as u64), setback })
    }

    /// Returns how many tasks it finished, and notes the containers of the others. One that fails holds up no other.
    async fn attend_all(&mut self, node: &Arc<Node>, pending: &mut BTreeSet<u64>) -> Result<u64> {
        let mut query = ListReplicaTasks { disk: self.disk.id, after_container: 0 };
        let (mut done, mut outcome) = (0, Ok(()));
        loop {
            let page = node.ask(query).await?.replica_tasks;
            let Some(last) = page.last() else { return outcome.map(|()| done) };
            query.after_container = last.container;
            let mut finished = Vec::new();
            for task @ ReplicaTask { container, revision, .. } in page {
                match self.attend(node, task).await {
                    Ok(true) => finished.push(FinishedReplicaTask { container, revision, ..<_>::default() }),
                    Ok(false) => drop(pending.insert(container)),
                    Err(error) => outcome = Err(error),
                }
            }
            if !finished.is_empty() {
                done += finished.len() as u64;
                node.namespace.change(FinishReplicaTasks { disk: query.disk, replica_tasks: finished }).await?;
            }
        }
    }

    /// Returns whether the task is done.
    async fn attend(&mut self, node: &Arc<Node>, task: ReplicaTask) -> Result<bool> {
        let circumstances = (task.revision, node.namespace.heartbeat_reply().fit);
        let earlier = self.rebuilds.get(&task.container);
        let too_soon = |it: &Rebuild| it.circumstances == circumstances && it.started.elapsed() < it.pause;
        if earlier.is_some_and(|earlier| earlier.task.is_some() || too_soon(earlier)) {
            return Ok(false);
        }
        let pause = earlier.map_or(REBUILD_PAUSES.0, |earlier| REBUILD_PAUSES.1.min(2 * earlier.pause));
        let failure = earlier.and_then(|earlier| earlier.failure.clone());
        let record = repair::sweep(node, &self.disk, task.container).await?.record.filter(|record| record.is_closed());
        if record.is_none_or(|record| record.replica_on(self.disk.id).is_none_or(|replica| replica.is_sound())) {
            self.rebuilds.remove(&task.container);
            return Ok(true);
        }
        let (node, disk, turns) = (node.clone(), self.disk.clone(), self.turns.clone());
        let running = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let _turn = turns.acquire().await;
            repair::rebuild(&node, &disk, task).await
        })));
        let rebuild = Rebuild { task: running, failure, circumstances, started: Instant::now(), pause };
        self.rebuilds.insert(task.container, rebuild);
        Ok(false)
    }
}
