//! What the command line and the admin API ask of a running node.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use futures::stream::BoxStream;
use o3_proto::*;
use o3_store::Store;

use crate::config::Config;
use crate::disks::NodeFiles;
use crate::fsck::{self, BlockCheck, FsckReport, UnreadablePage};
use crate::node::Node;
use crate::{backup, start};

const JOBS_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Server(Arc<Node>);

impl Server {
    /// Returns once the node can serve, which in a cluster takes a quorum. A standalone server founds itself.
    pub async fn open(config: Config) -> Result<Self> {
        start::open(config).await.map(Self)
    }

    /// Call it once the node takes requests. Until then the cluster is not called healthy.
    pub fn announce_serving(&self) {
        self.0.namespace.announce_serving();
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Call it once no request is in flight.
    pub async fn close(&self) -> Result<()> {
        self.0.close().await
    }

    /// Resolves if the node can never serve again: its namespace has failed, or it has left the cluster.
    pub async fn failure(&self) -> Error {
        self.0.failure().await
    }

    /// Ends an upgrade, after which no node can go back. Fails while some node runs an earlier release.
    pub async fn finalize_upgrade(&self) -> Result<()> {
        self.0.namespace.finalize_upgrade().await?;
        self.0.disks.raise_format().await
    }

    /// Returns once no change of voters is due, or after `patience`.
    pub async fn await_voters(&self, patience: Duration) {
        self.0.await_voters(patience).await;
    }

    /// Has a node take an empty folder as a disk, and returns the disk's id.
    pub async fn add_disk(&self, node: u64, path: &str) -> Result<u64> {
        Ok(self.0.peers.call(node, AttachDisk { path: path.into() }).await?.id)
    }

    /// For the node's key files.
    pub fn node_files(&self) -> &NodeFiles {
        &self.0.disks.node_files
    }

    /// Checks the namespace, and has every node read all of its data. Damaged copies are then repaired.
    pub async fn fsck(&self) -> Result<FsckReport> {
        fsck::run(&self.0).await
    }

    /// The namespace as one file, which `restore` reads. It has every user's secret key.
    pub async fn backup(&self) -> Result<BoxStream<'static, Result<Bytes>>> {
        backup::stream(&self.0).await
    }

    pub async fn set_node_state(&self, node: u64, state: NodeState) -> Result<()> {
        self.0.namespace.change(SetNodeState { node, state: state.into() }).await.map(drop)
    }

    pub async fn remove_disk(&self, disk: u64) -> Result<()> {
        self.0.namespace.change(RemoveDisk { disk }).await.map(drop)
    }

    /// Declares a disk, or all of a node's, lost for good.
    pub async fn give_up(&self, node: u64, disk: Option<u64>) -> Result<()> {
        self.0.namespace.change(GiveUp { node, disk }).await.map(drop)
    }

    /// The next of all that cannot be read, as far as damage has been noticed. `silent` disks are not asked.
    pub async fn find_unreadable(&self, from: Bytes, silent: &[u64]) -> Result<UnreadablePage> {
        self.check_can_find_unreadable().await?;
        BlockCheck::new(&self.0, silent).next_page(&from).await
    }

    /// It changes nothing, so it does not wait for an upgrade to be finalized. But every node that runs has to answer.
    pub async fn check_can_find_unreadable(&self) -> Result<()> {
        if self.0.catalog().await?.is_finalized() {
            return Ok(());
        }
        let mut running = self.store().status().await?.nodes.into_iter().filter(|it| it.up).filter_map(|it| it.node);
        let Some(old) = running.find(|node| node.profile.as_ref().is_some_and(|it| it.protocol < PROTOCOL)) else {
            return Ok(());
        };
        let why = format!("keys cannot be told to be away or lost while node {} runs an earlier release", old.id);
        Err(ErrorKind::Unsupported.because(why))
    }

    /// It waits through a failover, since its caller has to say what was cleared.
    pub async fn clear_lost(&self, command: ClearLost) -> Result<LossesCleared> {
        self.0.namespace.change_eventually(command).await
    }

    /// This node's background jobs.
    pub fn jobs(&self) -> Vec<JobStatus> {
        self.0.jobs.all()
    }

    /// Each node's id, with its jobs or the reason why it gave none.
    pub async fn jobs_of_all_nodes(&self) -> Result<Vec<(u64, Result<Jobs>)>> {
        let ask = |node| async move { (node, self.0.peers.call_within(JOBS_PATIENCE, node, GetJobs {}).await) };
        Ok(join_all(self.0.catalog().await?.nodes().map(|node| ask(node.id))).await)
    }
}
