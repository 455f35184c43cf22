//! Nodes, disks and containers: what Ozone's SCM keeps. It knows nothing of keys, and `plan` makes its decisions.
//!
//! Calls go from `safety` to `lost_disks`, `nodes`, `sessions` and `disks`. Those, `blocks` and `replicas` call
//! `containers`.

pub mod blocks;
mod caller;
pub mod containers;
pub mod disks;
pub mod holdings;
mod inventory;
mod liveness;
pub mod lost_disks;
pub mod nodes;
pub mod replicas;
pub mod safety;
pub mod sessions;

pub use caller::Caller;
pub use liveness::Liveness;
