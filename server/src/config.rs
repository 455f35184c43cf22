//! What an operator can set on a node.

use std::path::PathBuf;
use std::time::Duration;

use o3_proto::{MasterKey, Roles};

#[derive(Clone)]
pub struct Config {
    /// A folder on each disk. The node also uses those that it has been given before.
    pub data: Vec<PathBuf>,
    /// For the namespace's block cache, on each disk that votes. By default it grows with the namespace.
    pub cache_bytes: Option<u64>,
    /// For uploads in flight.
    pub write_buffer_bytes: u64,
    /// The free space at which writes stop. By default 5% of the disk, from 128 MiB to 10 GiB.
    pub reserve_bytes: Option<u64>,
    /// Absent for a standalone server.
    pub cluster: Option<ClusterConfig>,
    /// Absent: the one in the data folder, which the first node generates.
    pub cluster_secret: Option<String>,
    /// Absent: the one in the data folder or on another node, which is generated when it is first needed.
    pub master_key: Option<MasterKey>,
    /// The region that events name.
    pub region: String,
    pub roles: Roles,
    /// Copies go to different racks where they can. Empty for none.
    pub rack: String,
    /// How long a node or a disk may be away before its copies are rebuilt. The leader's setting counts.
    pub repair_after: Duration,
    /// How often all data is read and checked, and how fast at most.
    pub scrub_interval: Duration,
    pub scrub_bytes_per_second: u64,
}

#[derive(Clone)]
pub struct ClusterConfig {
    /// `HOST:PORT`, for other nodes to call.
    pub listen: String,
    /// The address that they are told, if not the one that is bound. It may have a DNS name.
    pub advertise: Option<String>,
    /// The cluster addresses of some members.
    pub join: Vec<String>,
}

impl Config {
    pub fn new(data: PathBuf) -> Self {
        Self {
            data: vec![data],
            cache_bytes: None,
            write_buffer_bytes: 32 << 20,
            reserve_bytes: None,
            cluster: None,
            cluster_secret: None,
            master_key: None,
            region: String::new(),
            roles: Roles { om: true, datanode: true, gateway: true },
            rack: String::new(),
            repair_after: Duration::from_secs(10 * 60),
            scrub_interval: Duration::from_secs(7 * 24 * 3600),
            scrub_bytes_per_second: 32 << 20,
        }
    }
}
