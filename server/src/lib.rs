//! A running node: its start, its disks, repair, fsck and its background jobs.
//!
//! Calls go one way: `server` → `start` → `service` and `jobs` → `fsck` → `repair` → `node` → `master_key` → `disks`.

mod backup;
mod blocking;
mod config;
mod disks;
mod fsck;
mod job_board;
mod jobs;
mod master_key;
mod node;
mod recovery;
mod repair;
mod server;
mod service;
mod start;

pub use self::config::{ClusterConfig, Config};
pub use self::disks::{AUTHORITY_FILE, AUTHORITY_KEY_FILE, NodeFiles, ROOT_KEY_FILE, SECRET_FILE};
pub use self::fsck::{DiskReport, FsckReport, UnreadablePage, Verdict};
pub use self::recovery::{Inspection, inspect, rejoin, restore};
pub use self::server::Server;
pub use self::start::init;
