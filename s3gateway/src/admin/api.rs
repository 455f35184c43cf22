//! The requests and replies of the admin API, for the server and its clients alike.
//!
//! A call is a signed `POST` of its JSON to `/_o3/admin/NAME`. To add one, declare it here, name it in
//! `for_each_call!`, and implement `Answer` for it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const PATH_PREFIX: &str = "/_o3/admin/";
/// The one call whose reply is a file, not JSON.
pub const BACKUP_PATH: &str = "/_o3/admin/cluster/backup";

/// A request, paired with its name and its reply.
pub trait Call: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned;
}

/// Hands the table of calls to another macro.
macro_rules! for_each_call {
    ($apply:ident) => {
        $apply! {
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
            "key/delete": DeleteKey -> Done,
            "cluster/status": GetStatus -> ClusterStatus,
            "cluster/fsck": Fsck -> FsckFindings,
            "node/state": SetNodeState -> NodeInfo,
        }
    };
}
pub(super) use for_each_call;

macro_rules! pair {
    ($($name:literal: $call:ident -> $reply:ty,)*) => {$(
        impl Call for $call {
            const NAME: &'static str = $name;
            type Reply = $reply;
        }
    )*};
}
for_each_call!(pair);

/// A server refuses a field that it does not know, since it could not honour it.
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
    }

    pub struct DeleteKey {
        pub access_key: String,
    }

    pub struct GetStatus {}

    pub struct Fsck {}

    pub struct SetNodeState {
        /// Its id, or its cluster address.
        pub node: String,
        pub state: NodeState,
    }

    #[derive(Clone, Copy, PartialEq)]
    #[serde(rename_all = "snake_case")]
    pub enum NodeState {
        Active,
        Maintenance,
        Leaving,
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
        /// Only buckets have this one.
        pub copies: Option<u32>,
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
    /// Absent for the default: three, or as many as there are datanodes.
    pub copies: Option<u32>,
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
}

/// The only reply that holds a secret.
#[derive(Serialize, Deserialize)]
pub struct NewKey {
    pub user: String,
    pub access_key: String,
    pub secret_key: String,
}

#[derive(Serialize, Deserialize)]
pub struct ClusterStatus {
    pub cluster: String,
    pub leader: u64,
    pub healthy: bool,
    pub problems: Vec<String>,
    /// Those with too few sound copies on live nodes, their bytes, and how many of them have none.
    pub weak_containers: u64,
    pub weak_bytes: u64,
    pub unreadable_containers: u64,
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
}

#[derive(Serialize, Deserialize)]
pub struct FsckFindings {
    pub clean: bool,
    /// Of the namespace.
    pub problems: Vec<String>,
    pub objects: u64,
    pub bytes: u64,
    /// These two are no fault: they fall to zero soon after the last change.
    pub dead_contents: u64,
    pub garbage_bytes: u64,
    pub damaged_blocks: u64,
    pub unreadable_objects: u64,
    /// The first 10,000.
    pub unreadable_keys: Vec<String>,
    pub nodes: Vec<NodeFindings>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeFindings {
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
