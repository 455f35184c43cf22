//! The requests and replies of the admin API, for the server and its clients alike.
//!
//! A call is a signed `POST` of its JSON to `/_o3/admin/NAME`. To add one, declare it here, name it in
//! `calls!`, and route it to its handler in the gateway's `admin` module.

mod jobs;
mod replies;
mod survival;
mod unreadable;

use o3_proto::{AccessKey, now_ms};
use rand::distr::{Alphanumeric, SampleString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::jobs::{JobInfo, JobList};
pub use self::replies::*;
pub use self::survival::{Survival, count};
pub use self::unreadable::*;

pub const PATH_PREFIX: &str = "/_o3/admin/";
/// The one call whose reply is a file, not JSON.
pub const BACKUP_PATH: &str = "/_o3/admin/cluster/backup";

/// As `Settings::ec`: back to the default number of copies.
pub const NO_CODE: &str = "none";

/// A request, paired with its name and its reply.
pub trait Call: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! calls {
    ($($name:literal: $call:ident -> $reply:ty,)*) => {
        pub const NAMES: &[&str] = &["cluster/backup", $($name,)*];

        $(impl Call for $call {
            const NAME: &'static str = $name;
            type Reply = $reply;
        })*
    };
}

calls! {
    "volume/create": CreateVolume -> VolumeInfo,
    "volume/list": ListVolumes -> Vec<VolumeInfo>,
    "volume/info": GetVolume -> VolumeInfo,
    "volume/update": UpdateVolume -> VolumeInfo,
    "volume/delete": DeleteVolume -> Done,
    "bucket/create": CreateBucket -> BucketInfo,
    "bucket/link": LinkBucket -> BucketInfo,
    "bucket/list": ListBuckets -> Vec<BucketInfo>,
    "bucket/info": GetBucket -> BucketInfo,
    "bucket/update": UpdateBucket -> BucketInfo,
    "bucket/delete": DeleteBucket -> Done,
    "user/create": CreateUser -> NewKey,
    "user/list": ListUsers -> Vec<UserInfo>,
    "user/info": GetUser -> UserInfo,
    "user/delete": DeleteUser -> Done,
    "key/create": CreateKey -> NewKey,
    "key/list": ListKeys -> Vec<KeyInfo>,
    "key/rotate": RotateKey -> NewKey,
    "key/delete": DeleteKey -> Done,
    "token/create": CreateToken -> NewToken,
    "policy/set": SetPolicy -> Done,
    "policy/list": ListPolicies -> Vec<PolicyInfo>,
    "policy/delete": DeletePolicy -> Done,
    "encryption-key/create": CreateEncryptionKey -> EncryptionKeyInfo,
    "encryption-key/list": ListEncryptionKeys -> Vec<EncryptionKeyInfo>,
    "webhook/add": AddWebhook -> WebhookInfo,
    "webhook/list": ListWebhooks -> Vec<WebhookInfo>,
    "webhook/remove": RemoveWebhook -> RemovedWebhook,
    "cluster/status": GetStatus -> ClusterStatus,
    "cluster/jobs": ListJobs -> JobList,
    "cluster/fsck": Fsck -> FsckFindings,
    "cluster/unreadable": ListUnreadable -> UnreadableList,
    "lost/clear": ClearLost -> ClearedList,
    "cluster/finalize": FinalizeUpgrade -> Done,
    "node/state": SetNodeState -> NodeInfo,
    "node/lost": GiveUpNode -> NodeInfo,
    "disk/lost": GiveUpDisk -> DiskInfo,
    "disk/add": AddDisk -> DiskInfo,
    "disk/remove": RemoveDisk -> DiskInfo,
}

/// A server refuses a field that it does not know, since it could not honour it. So a field that is added to a call
/// is sent only if it is set.
macro_rules! requests {
    ($($request:item)*) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        $request
    )*};
}

requests! {
    pub struct CreateVolume {
        pub name: String,
        #[serde(default)]
        pub settings: Settings,
    }

    pub struct ListVolumes {}

    pub struct GetVolume {
        pub name: String,
    }

    pub struct UpdateVolume {
        pub name: String,
        pub settings: Settings,
    }

    pub struct DeleteVolume {
        pub name: String,
    }

    pub struct CreateBucket {
        pub path: BucketPath,
        #[serde(default)]
        pub settings: Settings,
    }

    pub struct LinkBucket {
        pub target: BucketPath,
        pub link: BucketPath,
    }

    pub struct ListBuckets {
        /// Absent: of every volume.
        pub volume: Option<String>,
    }

    pub struct GetBucket {
        pub path: BucketPath,
    }

    pub struct UpdateBucket {
        pub path: BucketPath,
        pub settings: Settings,
    }

    pub struct DeleteBucket {
        pub path: BucketPath,
    }

    pub struct CreateUser {
        pub name: String,
        pub email: Option<String>,
        pub volume: Option<String>,
        /// Absent: the server makes one.
        pub key: Option<KeyPair>,
    }

    pub struct ListUsers {}

    pub struct GetUser {
        pub name: String,
    }

    pub struct DeleteUser {
        pub name: String,
    }

    pub struct CreateKey {
        pub user: String,
        /// Absent: the server makes one.
        pub key: Option<KeyPair>,
        /// Absent: as long as the caller's key.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub lifetime_seconds: Option<u64>,
    }

    pub struct ListKeys {
        pub user: String,
    }

    pub struct RotateKey {
        pub access_key: String,
        /// How long the old key still works.
        pub grace_seconds: u64,
        /// Absent: the server makes one.
        pub key: Option<KeyPair>,
        /// Absent: as long as the old key was made to last.
        pub lifetime_seconds: Option<u64>,
    }

    pub struct DeleteKey {
        /// Or a token's id.
        pub access_key: String,
    }

    pub struct CreateToken {
        pub user: String,
        pub lifetime_seconds: u64,
        /// The `IP:PORT` for which Hadoop's client uses it, and whether that is by `swebhdfs://`.
        #[serde(default)]
        pub service: String,
        #[serde(default)]
        pub tls: bool,
    }

    pub struct SetPolicy {
        pub user: String,
        pub name: String,
        pub document: String,
        /// The call fails unless this is the document that has the name now. Empty for none.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replaces: Option<String>,
    }

    pub struct ListPolicies {
        pub user: String,
    }

    pub struct DeletePolicy {
        pub user: String,
        pub name: String,
        /// As for `SetPolicy`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replaces: Option<String>,
    }

    pub struct CreateEncryptionKey {
        pub name: String,
    }

    pub struct ListEncryptionKeys {}

    /// Replaces the address and the token of a webhook of the same name.
    pub struct AddWebhook {
        pub name: String,
        pub url: String,
        pub token: Option<String>,
    }

    pub struct ListWebhooks {}

    pub struct RemoveWebhook {
        pub name: String,
    }

    pub struct GetStatus {}

    pub struct ListJobs {}

    pub struct Fsck {}

    /// It reads only the blocks that are in doubt, so it knows of damage only once something has met it.
    pub struct ListUnreadable {
        /// Absent at the start.
        pub from: Option<String>,
    }

    /// One step of clearing all that is lost.
    pub struct ClearLost {
        /// The cluster's id.
        pub confirm: String,
        /// Absent at the start.
        pub from: Option<String>,
    }

    pub struct GiveUpNode {
        /// Its id, or its cluster address.
        pub node: String,
    }

    pub struct GiveUpDisk {
        pub disk: u64,
    }

    pub struct FinalizeUpgrade {}

    pub struct SetNodeState {
        /// Its id, or its cluster address.
        pub node: String,
        pub state: NodeState,
    }

    pub struct AddDisk {
        /// Its id, or its cluster address.
        pub node: String,
        /// Of an empty folder on that node. Absolute.
        pub path: String,
    }

    pub struct RemoveDisk {
        pub disk: u64,
    }

    #[derive(Clone)]
    pub struct BucketPath {
        pub volume: String,
        pub bucket: String,
    }

    /// Of a volume or a bucket. What is absent stays as it is.
    #[derive(Default)]
    pub struct Settings {
        pub owner: Option<String>,
        pub space_quota: Option<Limit>,
        pub object_quota: Option<Limit>,
        /// Only volumes have this one.
        pub bucket_quota: Option<Limit>,
        /// Only buckets have these three.
        pub copies: Option<u32>,
        /// An erasure code such as `4+2`, or `NO_CODE`. It does not go with `copies`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ec: Option<String>,
        /// Zero: the server never empties the trash.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub trash_minutes: Option<u32>,
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    #[serde(rename_all = "snake_case")]
    pub enum Limit {
        Unlimited,
        AtMost(u64),
    }

    #[derive(Clone)]
    pub struct KeyPair {
        pub access_key: String,
        pub secret_key: String,
    }
}

impl KeyPair {
    /// A random pair with the lengths of AWS's, which needs no quoting in a shell or a URL.
    pub fn generate() -> Self {
        let random = |length| Alphanumeric.sample_string(&mut rand::rng(), length);
        Self { access_key: format!("O3{}", random(18).to_ascii_uppercase()), secret_key: random(40) }
    }

    pub fn for_user(self, user: &str) -> AccessKey {
        let Self { access_key: id, secret_key: secret } = self;
        AccessKey { id, secret, user: user.into(), created_ms: now_ms(), ..AccessKey::default() }
    }
}
