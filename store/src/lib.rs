//! Ozonide's objects as byte streams, and the running node that keeps them.
//!
//! A [`Writer`] cuts an upload into blocks, sends each to its container's datanodes, and commits them to om.
//! A [`View`] looks objects up, and gives a [`Reader`] of their verified bytes.

mod backup;
mod config;
mod disks;
mod duties;
mod encryption;
mod fsck;
pub mod lifecycle;
mod node;
mod read;
mod service;
mod start;
mod upgrade;
mod upkeep;
mod write;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use o3_om::Reading;
pub use o3_proto::Catalog;
use o3_proto::*;

pub use self::backup::{rejoin, restore};
pub use self::config::{ClusterConfig, Config};
pub use self::disks::{AUTHORITY_FILE, AUTHORITY_KEY_FILE, Home, ROOT_KEY_FILE, SECRET_FILE};
pub use self::encryption::{Cipher, CustomerKey, DEFAULT_KEY, KeyChoice, parse_master_key};
pub use self::fsck::*;
use self::node::Node;
pub use self::read::Reader;
pub use self::write::{Writer, Written};

#[derive(Clone)]
pub struct Store(Arc<Node>);

impl Store {
    /// Founds a cluster in an empty folder, and returns its id.
    pub async fn init(config: Config) -> Result<u64> {
        start::init(config).await
    }

    /// Returns once the store can serve, which in a cluster takes a quorum. A standalone server founds itself.
    pub async fn open(config: Config) -> Result<Self> {
        start::open(config).await.map(Self)
    }

    /// Call it once the node takes requests. Until then the cluster is not called healthy.
    pub fn announce_serving(&self) {
        self.0.namespace.announce_serving();
    }

    pub fn node_id(&self) -> u64 {
        self.0.peers.me()
    }

    /// The cluster's id, and its namespace's generation: the time of its last restore, or zero.
    pub fn lineage(&self) -> (u64, u64) {
        let identity = self.0.peers.identity();
        (identity.cluster, identity.generation)
    }

    /// Call it once no request is in flight.
    pub async fn close(&self) -> Result<()> {
        self.0.close().await
    }

    /// Resolves if the node can never serve again: its namespace has failed, or it has left the cluster.
    pub async fn failure(&self) -> Error {
        self.0.failure().await
    }

    pub async fn check_ready(&self) -> Result<()> {
        self.0.namespace.read().await.map(drop)
    }

    /// Begins a request's reads. Drop it before any long wait: it keeps deleted content from being freed.
    pub async fn view(&self) -> Result<View> {
        self.0.pace.note_request();
        let reading = self.0.namespace.read().await?;
        self.0.open_keys.observe(reading.catalog());
        Ok(View { reading, node: self.0.clone() })
    }

    /// Applies a command exactly once, and durably. After `Unavailable` it may or may not have been applied.
    pub async fn change<C: Change>(&self, command: C) -> Result<C::Reply> {
        self.0.change(command).await
    }

    /// Starts an upload. `size_hint` is its declared length, if it has one.
    pub fn writer(&self, bucket: &Bucket, size_hint: Option<u64>, cipher: Cipher) -> Writer {
        Writer::new(self.0.clone(), bucket, size_hint, cipher)
    }

    /// What a new object, an upload or a bucket's default records. The default key is made on its first use.
    /// From then on every view of this node can give its cipher, even one that was taken earlier.
    pub async fn encryption(&self, choice: KeyChoice<'_>) -> Result<Encryption> {
        self.0.encryption(choice).await
    }

    pub async fn create_encryption_key(&self, name: &str) -> Result<()> {
        self.0.create_encryption_key(name).await
    }

    /// The cluster as its leader sees it.
    pub async fn status(&self) -> Result<Status> {
        self.0.namespace.call_leader(GetStatus {}).await
    }

    /// Ends an upgrade, after which no node can go back. Fails while some node runs an earlier release.
    pub async fn finalize_upgrade(&self) -> Result<()> {
        upgrade::finalize(&self.0).await
    }

    /// What a bucket of this scheme would survive. Fails as `InvalidArgument` if it cannot be placed.
    pub async fn assess(&self, scheme: Option<Scheme>) -> Result<Survival> {
        self.0.namespace.call_leader(Assess { scheme }).await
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
    pub fn home(&self) -> &Home {
        &self.0.disks.home
    }

    /// Checks the namespace, and has every node read all of its data. Damaged copies are then repaired.
    pub async fn fsck(&self) -> Result<FsckReport> {
        fsck::run(&self.0).await
    }

    /// The namespace as one file, which [`restore`] reads. It has every user's secret key.
    pub async fn backup(&self) -> Result<BoxStream<'static, Result<Bytes>>> {
        backup::stream(&self.0).await
    }
}

/// Sees all that was acknowledged before it began.
pub struct View {
    reading: Reading,
    node: Arc<Node>,
}

impl View {
    pub fn catalog(&self) -> &Catalog {
        self.reading.catalog()
    }

    /// For a request that needs the catalog after it has dropped its view.
    pub fn shared_catalog(&self) -> Arc<Catalog> {
        self.reading.catalog().clone()
    }

    /// Digests that are encrypted under a named key come decrypted.
    pub async fn ask<Q: Question>(&self, query: Q) -> Result<Q::Answer> {
        self.reading.ask_and_amend(query, |answer| self.node.decrypt_answer(self.catalog(), answer)).await
    }

    /// Streams a range of an object that this view found with its content. The reader may outlive both.
    pub fn read(&self, found: &FoundObject, range: Range<u64>, cipher: Cipher) -> Reader {
        Reader::new(&self.node, &self.reading, found, range, cipher)
    }

    /// Fails as `InvalidArgument` if a customer's key is lacking or is not needed, and as `AccessDenied` if it is wrong.
    pub fn cipher(&self, encryption: Option<&Encryption>, customer: Option<&CustomerKey>) -> Result<Cipher> {
        self.node.cipher(self.catalog(), encryption, customer)
    }

    /// The nodes that hold the byte at this offset of an object found with its content. None holds inline bytes.
    pub async fn locate(&self, found: &FoundObject, offset: u64) -> Result<Vec<u64>> {
        read::locate(&self.reading, found, offset).await
    }
}
