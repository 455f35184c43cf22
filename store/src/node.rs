//! The parts of a running node.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_datanode::Datanode;
use o3_om::{Member, Namespace};
use o3_proto::net::Peers;
use o3_proto::{Container, Error, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Config;
use crate::encryption::{HeldKeys, OpenKeys};
use crate::folder::Folder;
use crate::upkeep::Pace;
use crate::write::{Hashers, Leases};

const SUSPICION: Duration = Duration::from_secs(5);

pub struct Node {
    pub config: Config,
    pub peers: Arc<Peers>,
    pub member: Arc<Member>,
    pub namespace: Arc<Namespace>,
    pub datanode: Arc<Datanode>,
    pub leases: Leases,
    pub hashers: Hashers,
    pub held_keys: HeldKeys,
    pub open_keys: OpenKeys,
    /// A permit is a byte.
    pub write_buffers: Arc<Semaphore>,
    /// Where containers were when they were last looked up.
    pub containers: quick_cache::sync::Cache<u64, Arc<Container>>,
    pub suspects: Suspects,
    pub pace: Pace,
    pub upkeep: Mutex<JoinSet<()>>,
    pub close_port: CancellationToken,
    pub folder: Folder,
}

impl Node {
    pub async fn close(&self) -> Result<()> {
        let mut upkeep = std::mem::take(&mut *self.upkeep.lock());
        upkeep.shutdown().await;
        self.member.step_down().await;
        self.namespace.close().await;
        self.close_port.cancel();
        self.member.close().await
    }

    pub async fn failure(&self) -> Error {
        tokio::select! {
            failure = self.member.failure() => failure,
            expulsion = self.namespace.expulsion() => expulsion,
        }
    }
}

/// The nodes that have just failed this one. It turns to them last, without waiting for the leader to notice.
#[derive(Default)]
pub struct Suspects(Mutex<HashMap<u64, Instant>>);

impl Suspects {
    pub fn add(&self, node: u64) {
        self.0.lock().insert(node, Instant::now());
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
