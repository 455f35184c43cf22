//! What a gateway calls: lookups and downloads through a view, uploads, and clients' commands.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use o3_om::ReadView;
use o3_proto::digest_run::Source;
use o3_proto::*;

use crate::cluster::Cluster;
use crate::commands::ClientCommand;
use crate::encryption::master_key::Holder;
use crate::encryption::{Cipher, CustomerKey, KeyChoice, Keyring};
use crate::pace::Pace;
use crate::read::{self, Block, Reader};
use crate::write::{Hashers, Uploader, Writer, Written, rewrite_blocks};

#[derive(Clone)]
pub struct Store(Arc<Parts>);

struct Parts {
    cluster: Arc<Cluster>,
    keyring: Arc<Keyring>,
    uploader: Arc<Uploader>,
}

impl Store {
    pub fn new(cluster: Arc<Cluster>, master: Arc<dyn Holder>, hashers: Hashers, write_buffer_bytes: u64) -> Self {
        let keyring = Arc::new(Keyring::new(cluster.namespace.clone(), master));
        let uploader = Uploader::new(cluster.clone(), keyring.clone(), hashers, write_buffer_bytes);
        Self(Arc::new(Parts { cluster, keyring, uploader }))
    }

    pub fn pace(&self) -> &Pace {
        &self.0.cluster.pace
    }

    pub fn node_id(&self) -> u64 {
        self.0.cluster.peers.me()
    }

    /// The cluster's id, and its namespace's generation: the time of its last restore, or zero.
    pub fn lineage(&self) -> (u64, u64) {
        let identity = self.0.cluster.peers.identity();
        (identity.cluster, identity.generation)
    }

    pub async fn check_ready(&self) -> Result<()> {
        self.0.cluster.namespace.read().await.map(drop)
    }

    /// Begins a request's reads. Drop it before any long wait: it keeps deleted content from being freed.
    pub async fn view(&self) -> Result<View> {
        self.0.cluster.pace.note_request();
        let view = self.0.cluster.namespace.read().await?;
        self.0.keyring.observe(view.catalog());
        Ok(View { om: view, store: self.0.clone() })
    }

    /// Applies a command exactly once, and durably. After `Unavailable` it may or may not have been applied.
    pub async fn change<C: ClientCommand>(&self, command: C) -> Result<C::Reply> {
        self.0.keyring.change(command).await
    }

    /// Starts an upload. `size_hint` is its declared length, if it has one.
    pub fn writer(&self, bucket: &Bucket, size_hint: Option<u64>, cipher: Cipher) -> Writer {
        Writer::new(self.0.uploader.clone(), bucket, size_hint, cipher)
    }

    /// What a new object, an upload or a bucket's default records. The default key is made on its first use.
    /// From then on every view of this node can give its cipher, even one that was taken earlier.
    pub async fn encryption(&self, choice: KeyChoice<'_>) -> Result<Encryption> {
        self.0.keyring.encryption(choice).await
    }

    pub async fn create_encryption_key(&self, name: &str) -> Result<()> {
        self.0.keyring.create_key(name).await
    }

    /// The cluster as its leader sees it.
    pub async fn status(&self) -> Result<Status> {
        self.0.cluster.namespace.call_leader(GetStatus {}).await
    }

    /// What a bucket of this scheme would survive. Fails as `InvalidArgument` if it cannot be placed.
    pub async fn assess(&self, scheme: Option<Scheme>) -> Result<Survival> {
        self.0.cluster.namespace.call_leader(Assess { scheme }).await
    }

    /// Does for a command's reply what a view does for its answers.
    pub async fn decrypt_entry(&self, entry: &mut Entry) -> Result<()> {
        match entry.file.as_mut().and_then(|file| file.summary.as_mut()) {
            Some(summary) => self.decrypt_summary(summary).await,
            None => Ok(()),
        }
    }

    /// The same, for a summary that came with no view.
    pub async fn decrypt_summary(&self, summary: &mut Summary) -> Result<()> {
        self.0.keyring.decrypt_alone(summary).await
    }

    /// All that a replica with this shard should have of a block, from whichever disks can give it.
    pub async fn read_shard(&self, container: Arc<Container>, block: LiveBlock, shard: u32) -> Result<Bytes> {
        let (id, length) = (BlockId { container: container.id, offset: block.offset }, block.length as usize);
        Block { cluster: &self.0.cluster, container, id, length, fetches: &[] }.read_shard(shard).await
    }

    /// Writes blocks again under their bucket's scheme. The draft has a block for each piece's, in order.
    pub async fn rewrite_blocks(&self, bucket: &Bucket, pieces: &[Piece]) -> Result<Written> {
        rewrite_blocks(&self.0.uploader, bucket, pieces).await
    }

    /// Ends the leases that are used up or outdated, and settles the rest. Call it after each heartbeat.
    pub async fn settle_leases(&self) -> Result<()> {
        self.0.uploader.leases.settle().await
    }
}

/// Sees all that was acknowledged before it began.
pub struct View {
    om: ReadView,
    store: Arc<Parts>,
}

impl View {
    pub fn catalog(&self) -> &Catalog {
        self.om.catalog()
    }

    /// For a request that needs the catalog after it has dropped its view.
    pub fn shared_catalog(&self) -> Arc<Catalog> {
        self.om.catalog().clone()
    }

    /// Digests that are encrypted under a named key come decrypted.
    pub async fn ask<Q: OmQuery>(&self, query: Q) -> Result<Q::Answer> {
        self.om.ask_and_amend(query, |answer| self.store.keyring.decrypt_answer(self.catalog(), answer)).await
    }

    /// Streams a range of an object that this view found with its content. The reader may outlive both.
    pub fn read(&self, found: &FoundObject, range: Range<u64>, cipher: Cipher) -> Reader {
        read::open(&self.store.cluster, &self.om, found, range, cipher)
    }

    /// Fails as `InvalidArgument` if a customer's key is lacking or is not needed, and as `AccessDenied` if it is wrong.
    pub fn cipher(&self, encryption: Option<&Encryption>, customer: Option<&CustomerKey>) -> Result<Cipher> {
        self.store.keyring.cipher(self.catalog(), encryption, customer)
    }

    /// The nodes that hold the byte at this offset of an object found with its content. None holds inline bytes.
    pub async fn locate(&self, found: &FoundObject, offset: u64) -> Result<Vec<u64>> {
        read::locate(&self.om, found, offset).await
    }

    /// Those under a named key have been decrypted in each answer already, unless the master key is missing.
    pub async fn decrypt_digests(&self, summary: &mut Summary, cipher: &Cipher) -> Result<()> {
        if !summary.hides_digests() {
            return Ok(());
        }
        let mut runs = Vec::new();
        for run in summary.runs() {
            match run.source {
                Some(Source::Parts(content)) => {
                    let list = Box::pin(self.ask(GetPartList { content })).await?;
                    runs.extend(list.parts.iter().flat_map(|part| part.summary().runs()));
                }
                _ => runs.push(run),
            }
        }
        cipher.decrypt_digests_from(runs, summary)
    }
}
