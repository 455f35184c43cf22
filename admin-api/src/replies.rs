//! What the calls answer.

use serde::{Deserialize, Serialize};

use crate::jobs::JobInfo;
use crate::survival::Survival;
use crate::unreadable::UnreadableList;

#[derive(Serialize, Deserialize)]
pub struct Done {}

#[derive(Serialize, Deserialize)]
pub struct VolumeInfo {
    pub name: String,
    pub owner: String,
    pub created: String,
    #[serde(flatten)]
    pub usage: Usage,
    pub used_buckets: u64,
    pub bucket_quota: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct BucketInfo {
    pub volume: String,
    pub name: String,
    pub owner: String,
    pub created: String,
    /// Zero for a link, which holds nothing itself.
    #[serde(flatten)]
    pub usage: Usage,
    /// Both are absent for the default: three copies, or as many as there are disks.
    pub copies: Option<u32>,
    pub ec: Option<String>,
    /// Whether data that was stored under an earlier scheme has yet to follow.
    #[serde(default)]
    pub converting: bool,
    /// Given by `bucket/info`, and by a call that sets the scheme.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survives: Option<Survival>,
    /// Given by `bucket/info` while fewer disks are up than its erasure code has shards: what follows from that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// How long the trash is kept. Absent if the server never empties it.
    pub trash_minutes: Option<u32>,
    pub is_link: bool,
    /// The path that a link shows, unless that bucket has been deleted.
    pub link_target: Option<String>,
}

/// What a volume or a bucket holds, and what it may hold.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub used_bytes: u64,
    pub space_quota: Option<u64>,
    pub used_objects: u64,
    pub object_quota: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct UserInfo {
    pub name: String,
    pub email: String,
    pub volume: String,
    pub created: String,
    pub access_keys: Vec<String>,
    #[serde(default)]
    pub policies: Vec<String>,
}

/// This and `NewToken` are the only replies that hold a secret.
#[derive(Serialize, Deserialize)]
pub struct NewKey {
    pub user: String,
    pub access_key: String,
    pub secret_key: String,
    pub expires: Option<String>,
    /// Whether it expires sooner than was asked, because the caller's key does.
    #[serde(default)]
    pub is_shortened: bool,
}

#[derive(Serialize, Deserialize)]
pub struct NewToken {
    pub user: String,
    /// By which it is listed and deleted.
    pub id: String,
    pub token: String,
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct KeyInfo {
    pub id: String,
    pub is_token: bool,
    pub created: String,
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PolicyInfo {
    pub name: String,
    pub document: String,
}

#[derive(Serialize, Deserialize)]
pub struct EncryptionKeyInfo {
    pub name: String,
    pub created: String,
}

#[derive(Serialize, Deserialize)]
pub struct WebhookInfo {
    pub name: String,
    pub url: String,
    pub has_token: bool,
    pub created: String,
}

#[derive(Serialize, Deserialize)]
pub struct RemovedWebhook {
    /// The paths of the buckets whose notifications still name it.
    pub named_by: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ClusterStatus {
    pub cluster: String,
    pub leader: u64,
    pub healthy: bool,
    /// Until the upgrade is finalized, nodes can go back to the last release.
    #[serde(default)]
    pub finalized: bool,
    pub problems: Vec<String>,
    /// Under-replicated containers, their bytes, and how many of them cannot be read.
    pub weak_containers: u64,
    pub weak_bytes: u64,
    pub unreadable_containers: u64,
    /// Of those: whole on disks that may return, and lost with disks that were given up. The others have damage.
    #[serde(default)]
    pub away_containers: u64,
    #[serde(default)]
    pub lost_containers: u64,
    /// Those that have been failing for a while. They do not count as problems.
    #[serde(default)]
    pub failing_jobs: Vec<JobInfo>,
    pub nodes: Vec<NodeInfo>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeInfo {
    pub id: u64,
    pub address: String,
    pub rack: String,
    pub roles: Vec<String>,
    pub version: String,
    pub state: NodeState,
    pub up: bool,
    pub voter: bool,
    pub total_bytes: u64,
    /// Above the reserve.
    pub free_bytes: u64,
    pub stored_bytes: u64,
    pub containers: u64,
    /// The four figures above are sums over these, with the space of each filesystem once.
    #[serde(default)]
    pub disks: Vec<DiskInfo>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Active,
    Maintenance,
    Leaving,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DiskInfo {
    pub id: u64,
    pub node: u64,
    pub path: String,
    pub condition: DiskCondition,
    pub leaving: bool,
    /// An operator has declared it lost.
    #[serde(default)]
    pub given_up: bool,
    /// What a running fsck has yet to read.
    #[serde(default)]
    pub unchecked_containers: u64,
    pub voter: bool,
    pub total_bytes: u64,
    /// Above the reserve.
    pub free_bytes: u64,
    pub stored_bytes: u64,
    pub containers: u64,
    /// Why it is out of service.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskCondition {
    Up,
    /// Its node is.
    Down,
    /// Its folder was absent or empty when its node started.
    Missing,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub struct FsckFindings {
    #[serde(flatten)]
    pub totals: FsckTotals,
    #[serde(flatten)]
    pub list: UnreadableList,
}

#[derive(Serialize, Deserialize)]
pub struct FsckTotals {
    pub clean: bool,
    /// Of the namespace, or of the check itself.
    pub problems: Vec<String>,
    pub objects: u64,
    pub bytes: u64,
    /// These two are no fault: they fall to zero soon after the last change.
    pub dead_contents: u64,
    pub garbage_bytes: u64,
    pub damaged_blocks: u64,
    /// The sum of the next two. An object counts once for each snapshot that has it, too.
    pub unreadable_objects: u64,
    #[serde(default)]
    pub away_objects: u64,
    #[serde(default)]
    pub lost_objects: u64,
    /// The first 10,000.
    pub unreadable_keys: Vec<String>,
    /// Each is the sum of its disks.
    pub nodes: Vec<Findings>,
    #[serde(default)]
    pub disks: Vec<DiskFindings>,
}

#[derive(Serialize, Deserialize)]
pub struct DiskFindings {
    pub node: u64,
    #[serde(flatten)]
    pub found: Findings,
}

/// Of a node or a disk.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub id: u64,
    /// Why it could not be checked.
    pub error: Option<String>,
    pub containers: u64,
    pub garbage_bytes: u64,
    pub damaged_blocks: u64,
}

/// The body of a reply whose status is not 200.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
}
