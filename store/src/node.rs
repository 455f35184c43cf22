//! The parts of a running node.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use o3_om::Namespace;
use o3_proto::{Assess, Container, Error, Result};
use o3_rpc::Peers;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Config;
use crate::disks::Disks;
use crate::encryption::{HeldKeys, OpenKeys};
use crate::upkeep::Pace;
use crate::write::{Hashers, Leases};

const SUSPICION: Duration = Duration::from_secs(5);
const VOTERS_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Node {
    pub config: Config,
    pub peers: Arc<Peers>,
    pub namespace: Arc<Namespace>,
    pub disks: Arc<Disks>,
    pub leases: Leases,
    pub hashers: Hashers,
    pub held_keys: HeldKeys,
    pub open_keys: OpenKeys,
    /// A permit is a byte.
    pub write_buffers: Arc<Semaphore>,
    /// Where containers were when they were last looked up, and when that was.
    pub containers: quick_cache::sync::Cache<u64, (Arc<Container>, Instant)>,
    pub suspects: Suspects,
    pub pace: Pace,
    pub upkeep: Mutex<JoinSet<()>>,
    pub close_port: CancellationToken,
    pub is_ready: watch::Sender<bool>,
    /// Set if a disk fails that the node cannot do without.
    pub failure: watch::Sender<Option<Error>>,
}

impl Node {
    pub async fn close(&self) -> Result<()> {
        let mut upkeep = std::mem::take(&mut *self.upkeep.lock());
        upkeep.shutdown().await;
        self.namespace.step_down().await;
        self.namespace.close().await;
        self.close_port.cancel();
        let members: Vec<_> = self.disks.all().iter().filter_map(|disk| self.namespace.member(disk.id).ok()).collect();
        join_all(members.iter().map(|member| member.close())).await.into_iter().collect()
    }

    pub async fn await_voters(&self, patience: Duration) {
        let settled = async {
            while self.namespace.call_leader(Assess::default()).await.is_ok_and(|survival| survival.voters_changing) {
                sleep(VOTERS_POLL_INTERVAL).await;
            }
        };
        let _ = timeout(patience, settled).await;
    }

    pub async fn failure(&self) -> Error {
        let mut failures = self.failure.subscribe();
        let failure = async { failures.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone()) };
        tokio::select! {
            Some(failure) = failure => failure,
            expulsion = self.namespace.expulsion() => expulsion,
        }
    }
}

/// The disks that have just failed this node. It turns to them last, without waiting for the leader to notice.
#[derive(Default)]
pub struct Suspects(Mutex<HashMap<u64, Instant>>);

impl Suspects {
    pub fn add(&self, disk: u64) {
        self.0.lock().insert(disk, Instant::now());
    }

    pub fn contains(&self, disk: u64) -> bool {
        self.0.lock().get(&disk).is_some_and(|since| since.elapsed() < SUSPICION)
    }

    pub fn list(&self) -> Vec<u64> {
        let mut suspects = self.0.lock();
        suspects.retain(|_, since| since.elapsed() < SUSPICION);
        suspects.keys().copied().collect()
    }
}

/// Runs disk work on a thread where it holds up no request.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::from)?
}
