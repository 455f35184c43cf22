//! Which rows exist, and how each is keyed. Numbers in keys are big-endian, so that they sort.

use o3_proto::{BlockId, Container, DeadContent, Replica, RequestId, UploadRef};

/// The parent of a bucket's top-level rows.
pub const ROOT_DIRECTORY: u64 = 0;
/// The epoch at which the live tree is read, and at which its rows die.
pub const LIVE: u64 = u64::MAX;

/// The first byte of every key.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Table {
    System = 1,
    Volumes = 2,
    Buckets = 3,
    Users = 4,
    AccessKeys = 5,
    Nodes = 6,
    Usage = 7,
    NodeSessions = 8,
    EncryptionKeys = 9,
    Webhooks = 10,
    /// By name: the log index at which its last holder was deleted.
    FormerUsers = 11,

    Tree = 16,
    Locations = 17,
    Uploads = 18,
    Parts = 19,
    Versions = 20,
    NullVersions = 21,
    TopDirectories = 22,
    Writers = 23,
    Fragmented = 24,

    Contents = 32,
    PartLists = 33,
    PendingPages = 34,
    DeadContents = 35,
    PendingDeletes = 36,
    Detached = 37,
    Requests = 38,
    Events = 39,

    Containers = 48,
    Blocks = 49,
    Holdings = 50,
    DiskUsage = 51,
    UnderReplicated = 52,
    ReplicaTasks = 53,
    MisReplicated = 54,
    GivenUp = 55,

    Snapshots = 64,
    SnapshotNames = 65,
    History = 66,
    HistoryByEpoch = 67,
    ChangeNotes = 68,
    Moves = 69,
    MovesByEpoch = 70,
    Sweeps = 71,
}

/// Contents are kept apart so that listings never read past them, and so that their rising ids need little merging.
pub(super) const FAMILIES: [&str; 3] = ["default", "tree", "contents"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Vec<u8>);

impl Table {
    pub fn key(self) -> Key {
        let mut bytes = Vec::with_capacity(96);
        bytes.push(self as u8);
        Key(bytes)
    }

    pub fn at(self, id: u64) -> Key {
        self.key().id(id)
    }
}

impl Key {
    pub fn id(self, id: u64) -> Self {
        self.bytes(id.to_be_bytes())
    }

    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    /// Adds text that something else can follow: no UTF-8 byte is 0xff, so adding one to each frees zero for its end.
    pub fn shifted(mut self, text: &str) -> Self {
        self.0.extend(text.bytes().map(|byte| byte + 1));
        self
    }

    /// One of the numbers that follow the table's byte.
    pub fn number(&self, position: usize) -> u64 {
        self.0[1..].as_chunks().0.get(position).map_or(0, |&bytes| u64::from_be_bytes(bytes))
    }

    pub fn last_number(&self) -> u64 {
        self.0.last_chunk().map_or(0, |&bytes| u64::from_be_bytes(bytes))
    }

    pub fn text_after(&self, numbers: usize) -> String {
        String::from_utf8_lossy(self.0.get(1 + 8 * numbers..).unwrap_or_default()).into()
    }

    /// The same, for text that `shifted` added.
    pub fn shifted_text_after(&self, numbers: usize) -> String {
        row::unshifted(self.0.get(1 + 8 * numbers..).unwrap_or_default())
    }

    pub fn is_in(&self, table: Table) -> bool {
        self.0[0] == table as u8
    }

    /// The least key that sorts after every key that starts with this one.
    pub fn end(&self) -> Self {
        let last = self.0.iter().rposition(|&byte| byte != u8::MAX).expect("a key starts with its table");
        let mut bytes = self.0[..=last].to_vec();
        bytes[last] += 1;
        Self(bytes)
    }

    pub(super) fn family(&self) -> &'static str {
        FAMILIES[if self.is_in(Table::Tree) { 1 } else { 2 * usize::from(self.is_in(Table::Contents)) }]
    }
}

/// Cuts an object's key after its last slash: the path of its directory, and its name there.
pub fn split_key(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}

/// The keys that have more than one number.
pub mod row {
    use super::*;

    /// A `Directory` if the name ends in a slash, or else an `Object`.
    pub fn tree(bucket: u64, parent: u64, name: &str) -> Key {
        Table::Tree.at(bucket).id(parent).bytes(name)
    }

    /// Of a directory, or of a file that has a writer.
    pub fn location(bucket: u64, id: u64) -> Key {
        Table::Locations.at(bucket).id(id)
    }

    /// Each snapshot has a copy of the live one.
    pub fn top_directory(bucket: u64, epoch: u64) -> Key {
        Table::TopDirectories.at(bucket).id(epoch)
    }

    pub fn versions(bucket: u64, key: &str) -> Key {
        Table::Versions.at(bucket).shifted(key).bytes([0])
    }

    /// The newest sorts first.
    pub fn version(bucket: u64, key: &str, id: u64) -> Key {
        versions(bucket, key).id(!id)
    }

    /// The text that `Key::shifted` put at the start of these bytes.
    pub fn unshifted(bytes: &[u8]) -> String {
        let unshifted: Vec<_> = bytes.iter().map_while(|byte| byte.checked_sub(1)).collect();
        String::from_utf8_lossy(&unshifted).into()
    }

    /// Has the id of a null version that is not in the tree.
    pub fn null_version(bucket: u64, key: &str) -> Key {
        Table::NullVersions.at(bucket).bytes(key)
    }

    /// With the slash that it has in keys, so that names sort as those do.
    pub fn snapshot_name(bucket: u64, name: &str) -> Key {
        Table::SnapshotNames.at(bucket).bytes(name).bytes("/")
    }

    /// The epoch of each follows.
    pub fn moves(bucket: u64, id: u64) -> Key {
        Table::Moves.at(bucket).id(id)
    }

    pub fn request(request: &RequestId) -> Key {
        Table::Requests.at(request.issued_ms).bytes(&request.digest)
    }

    pub fn upload(upload: &UploadRef) -> Key {
        Table::Uploads.at(upload.bucket).shifted(&upload.key).bytes([0]).id(upload.id)
    }

    pub fn parts(upload: &UploadRef) -> Key {
        Table::Parts.at(upload.bucket).id(upload.id)
    }

    pub fn part(upload: &UploadRef, number: u32) -> Key {
        parts(upload).id(number.into())
    }

    pub fn block(block: BlockId) -> Key {
        Table::Blocks.at(block.container).id(block.offset)
    }

    pub fn dead(dead: DeadContent) -> Key {
        Table::DeadContents.at(dead.died_at).id(dead.content)
    }

    /// The containers with this many sound replicas: those that merely lack replicas, or those with bad or spare ones.
    pub fn under_replicated_class(healthy: usize, only_short: bool) -> Key {
        Table::UnderReplicated.key().bytes([healthy as u8, only_short.into()])
    }

    /// The containers that should have this many replicas, and that have this many on one node.
    pub fn mis_replicated_class(replicas: usize, most_per_node: usize) -> Key {
        Table::MisReplicated.key().bytes([replicas as u8, most_per_node as u8])
    }

    /// The rows by which repair finds a container. One that is whole, with each replica on its own node, has none.
    pub fn concerns(container: &Container) -> impl Iterator<Item = Key> + use<> {
        let (id, full, most_per_node) = (container.id, container.full_replicas(), container.most_per_node());
        let sound = container.count_replicas(Replica::is_sound);
        let all_count = sound == container.replicas.len();
        let under = (!all_count || sound != full).then(|| under_replicated_class(sound, all_count && sound < full));
        let mis = (most_per_node > 1).then(|| mis_replicated_class(full, most_per_node));
        under.into_iter().chain(mis).map(move |class| class.id(id))
    }
}
