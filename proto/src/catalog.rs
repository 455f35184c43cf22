//! Volumes, buckets, users, keys, webhooks and nodes: the rows that every request needs, kept in memory too.

use std::ops::Bound;
use std::sync::Arc;

use imbl::{HashMap, OrdMap};

use crate::{AccessKey, Bucket, CatalogRows, EncryptionKey, ErrorKind, Node, PROTOCOL, Result, User, Volume, Webhook};

/// Its maps share their structure, so a change copies little and older states keep theirs. Only om changes them.
#[derive(Clone, Default)]
pub struct Catalog {
    pub version: u64,
    pub protocol: u32,
    pub volumes: OrdMap<String, Arc<Volume>>,
    pub volumes_by_id: OrdMap<u64, Arc<Volume>>,
    pub buckets: OrdMap<u64, OrdMap<String, Arc<Bucket>>>,
    pub buckets_by_id: OrdMap<u64, Arc<Bucket>>,
    pub users: OrdMap<String, Arc<User>>,
    pub keys: HashMap<String, Arc<AccessKey>>,
    pub nodes: OrdMap<u64, Arc<Node>>,
    pub encryption_keys: OrdMap<String, Arc<EncryptionKey>>,
    pub webhooks: OrdMap<String, Arc<Webhook>>,
}

impl Catalog {
    /// Whether every node runs this release for good. No command, field or format that is new in it is used before.
    pub fn is_finalized(&self) -> bool {
        self.protocol >= PROTOCOL
    }

    pub fn require_finalized(&self, feature: &str) -> Result<()> {
        let advice =
            || format!("{feature} needs the upgrade to be finalized: upgrade every node, then run `o3 admin finalize`");
        self.is_finalized().then_some(()).ok_or_else(|| ErrorKind::Unsupported.because(advice()))
    }

    pub fn volume(&self, name: &str) -> Result<&Volume> {
        let missing = || ErrorKind::NoSuchVolume.because(format!("the volume {name:?} does not exist"));
        self.volumes.get(name).map(Arc::as_ref).ok_or_else(missing)
    }

    pub fn volume_by_id(&self, id: u64) -> Result<&Volume> {
        let missing = || ErrorKind::NoSuchVolume.because("the volume has been deleted");
        self.volumes_by_id.get(&id).map(Arc::as_ref).ok_or_else(missing)
    }

    /// In order of name.
    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.values().map(Arc::as_ref)
    }

    /// The entry itself, which may be a link.
    pub fn bucket(&self, volume: &str, name: &str) -> Result<&Bucket> {
        let missing = || ErrorKind::NoSuchBucket.because(format!("the bucket {name:?} does not exist"));
        let bucket = self.buckets.get(&self.volume(volume)?.id).and_then(|buckets| buckets.get(name));
        bucket.map(Arc::as_ref).ok_or_else(missing)
    }

    pub fn bucket_by_id(&self, id: u64) -> Result<&Bucket> {
        let missing = || ErrorKind::NoSuchBucket.because("the bucket has been deleted");
        self.buckets_by_id.get(&id).map(Arc::as_ref).ok_or_else(missing)
    }

    /// A link's target, or else the bucket itself.
    pub fn follow<'a>(&'a self, bucket: &'a Bucket) -> Result<&'a Bucket> {
        let Some(target) = bucket.link_target else { return Ok(bucket) };
        self.bucket_by_id(target).map_err(|error| error.context(format_args!("following the link {:?}", bucket.name)))
    }

    /// A volume's buckets whose names sort after `after`, in order.
    pub fn buckets<'a>(&'a self, volume: u64, after: &str) -> impl Iterator<Item = &'a Bucket> + use<'a> {
        let range = (Bound::Excluded(after.to_owned()), Bound::Unbounded);
        let buckets = self.buckets.get(&volume).map(|buckets| buckets.range(range));
        buckets.into_iter().flatten().map(|(_, bucket)| bucket.as_ref())
    }

    pub fn all_buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.buckets_by_id.values().map(Arc::as_ref)
    }

    pub fn bucket_count(&self, volume: u64) -> usize {
        self.buckets.get(&volume).map_or(0, OrdMap::len)
    }

    pub fn user(&self, name: &str) -> Result<&User> {
        self.user_arc(name).map(Arc::as_ref)
    }

    pub fn user_arc(&self, name: &str) -> Result<&Arc<User>> {
        let missing = || ErrorKind::NoSuchUser.because(format!("the user {name:?} does not exist"));
        self.users.get(name).ok_or_else(missing)
    }

    /// In order of name.
    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.users.values().map(Arc::as_ref)
    }

    pub fn access_key(&self, id: &str) -> Option<&AccessKey> {
        self.keys.get(id).map(Arc::as_ref)
    }

    /// Oldest first.
    pub fn keys_of<'a>(&'a self, user: &str) -> impl Iterator<Item = &'a AccessKey> + use<'a> {
        let mut keys: Vec<_> = self.keys.values().map(Arc::as_ref).filter(|key| key.user == user).collect();
        keys.sort_by_key(|key| (key.created_ms, &key.id));
        keys.into_iter()
    }

    pub fn node(&self, id: u64) -> Result<&Node> {
        let missing = || ErrorKind::NoSuchNode.because(format!("node {id} has been decommissioned"));
        self.nodes.get(&id).map(Arc::as_ref).ok_or_else(missing)
    }

    pub fn node_of_disk(&self, disk: u64) -> Result<&Node> {
        let missing = || ErrorKind::NoSuchNode.because(format!("there is no disk {disk}"));
        self.node(disk).into_iter().chain(self.nodes()).find(|node| node.has_disk(disk)).ok_or_else(missing)
    }

    /// In order of id.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(Arc::as_ref)
    }

    pub fn encryption_key(&self, name: &str) -> Result<&EncryptionKey> {
        let missing = || ErrorKind::NoSuchEncryptionKey.because(format!("the encryption key {name:?} does not exist"));
        self.encryption_keys.get(name).map(Arc::as_ref).ok_or_else(missing)
    }

    /// In order of name.
    pub fn encryption_keys(&self) -> impl Iterator<Item = &EncryptionKey> {
        self.encryption_keys.values().map(Arc::as_ref)
    }

    pub fn webhook(&self, name: &str) -> Result<&Webhook> {
        let missing = || ErrorKind::NoSuchWebhook.because(format!("no webhook named {name:?} is registered"));
        self.webhooks.get(name).map(Arc::as_ref).ok_or_else(missing)
    }

    /// In order of name.
    pub fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        self.webhooks.values().map(Arc::as_ref)
    }

    pub fn to_rows(&self) -> CatalogRows {
        CatalogRows {
            version: self.version,
            protocol: self.protocol,
            volumes: self.volumes().cloned().collect(),
            buckets: self.all_buckets().cloned().collect(),
            users: self.users().cloned().collect(),
            keys: self.keys.values().map(|key| AccessKey::clone(key)).collect(),
            nodes: self.nodes().cloned().collect(),
            encryption_keys: self.encryption_keys().cloned().collect(),
            webhooks: self.webhooks().cloned().collect(),
        }
    }

    pub fn add_volume(&mut self, volume: Arc<Volume>) {
        self.volumes_by_id.insert(volume.id, volume.clone());
        self.volumes.insert(volume.name.clone(), volume);
    }

    pub fn add_bucket(&mut self, bucket: Arc<Bucket>) {
        self.buckets_by_id.insert(bucket.id, bucket.clone());
        self.buckets.entry(bucket.volume).or_default().insert(bucket.name.clone(), bucket);
    }
}

impl From<CatalogRows> for Catalog {
    fn from(rows: CatalogRows) -> Self {
        let mut catalog = Self {
            version: rows.version,
            protocol: rows.protocol,
            users: rows.users.into_iter().map(|user| (user.name.clone(), Arc::new(user))).collect(),
            keys: rows.keys.into_iter().map(|key| (key.id.clone(), Arc::new(key))).collect(),
            nodes: rows.nodes.into_iter().map(|node| (node.id, Arc::new(node))).collect(),
            encryption_keys: rows.encryption_keys.into_iter().map(|key| (key.name.clone(), Arc::new(key))).collect(),
            webhooks: rows.webhooks.into_iter().map(|webhook| (webhook.name.clone(), Arc::new(webhook))).collect(),
            ..Self::default()
        };
        rows.volumes.into_iter().for_each(|volume| catalog.add_volume(volume.into()));
        rows.buckets.into_iter().for_each(|bucket| catalog.add_bucket(bucket.into()));
        catalog
    }
}
