//! A node's way to om and to the disks, which reads and writes share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_datanode::Datanode;
use o3_om::Namespace;
use o3_proto::{Container, GetContainer, Result};
use o3_rpc::Peers;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use crate::pace::Pace;

const CACHED_CONTAINERS: usize = 1 << 14;
/// After this a container is looked up again, since it may have been repaired, or moved nearer.
const FRESH_FOR: Duration = Duration::from_secs(5);
const SUSPICION: Duration = Duration::from_secs(5);

/// This node's own disks, whose blocks need no call.
pub trait LocalDisks: Send + Sync {
    /// Gives nothing unless the disk is here and in service.
    fn datanode(&self, disk: u64) -> Option<Arc<Datanode>>;
}

pub struct Cluster {
    pub(crate) namespace: Arc<Namespace>,
    pub(crate) peers: Arc<Peers>,
    pub(crate) pace: Pace,
    pub(crate) disks: Arc<dyn LocalDisks>,
    pub(crate) suspects: Suspects,
    /// Where containers were when they were last looked up, and when that was.
    containers: Cache<u64, (Arc<Container>, Instant)>,
}

impl Cluster {
    pub fn new(namespace: Arc<Namespace>, peers: Arc<Peers>, disks: Arc<dyn LocalDisks>) -> Arc<Self> {
        let (pace, suspects) = Default::default();
        Arc::new(Self { namespace, peers, pace, disks, suspects, containers: Cache::new(CACHED_CONTAINERS) })
    }

    pub(crate) async fn container(&self, id: u64) -> Result<Arc<Container>> {
        match self.containers.get(&id) {
            Some((known, at)) if at.elapsed() < FRESH_FOR => Ok(known),
            known => Box::pin(self.look_up(id, None)).await.or_else(|error| known.map(|(old, _)| old).ok_or(error)),
        }
    }

    /// With an offset, it fails as `Raced` unless the block there is live.
    pub(crate) async fn look_up(&self, container: u64, offset: Option<u64>) -> Result<Arc<Container>> {
        let found = Arc::new(self.namespace.read().await?.ask(GetContainer { container, offset }).await?);
        self.containers.insert(container, (found.clone(), Instant::now()));
        Ok(found)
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
