//! What all of a node's uploads share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::lease::Leases;
use super::md5::Hashers;
use crate::cluster::Cluster;
use crate::encryption::Keyring;

pub struct Uploader {
    pub cluster: Arc<Cluster>,
    pub keyring: Arc<Keyring>,
    pub leases: Arc<Leases>,
    pub hashers: Hashers,
    /// A permit is a byte.
    pub buffers: Arc<Semaphore>,
}

impl Uploader {
    pub fn new(cluster: Arc<Cluster>, keyring: Arc<Keyring>, hashers: Hashers, buffer_bytes: u64) -> Arc<Self> {
        let buffers = Arc::new(Semaphore::new((buffer_bytes as usize).min(Semaphore::MAX_PERMITS)));
        Arc::new(Self { leases: Leases::new(cluster.clone()), cluster, keyring, hashers, buffers })
    }
}
