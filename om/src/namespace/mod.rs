//! Volumes, buckets, keys, files and snapshots: what Ozone's OM keeps. Each command lies beside its queries.
//!
//! The layers, of which each calls only those below it:
//!
//! 1. `garbage` and `lost`, which remove what is dead or unreadable
//! 2. `snapshots`
//! 3. `files`
//! 4. `keys`
//! 5. `tree` and `leases`
//! 6. `content`, which keeps its blocks in the containers of `cluster`
//! 7. `bucket_settings`, `buckets`, `volumes`, `events` and `quotas`

pub mod bucket_settings;
pub mod buckets;
pub mod content;
pub mod events;
pub mod files;
pub mod garbage;
pub mod keys;
mod leases;
pub mod lost;
mod quotas;
pub mod snapshots;
mod tree;
pub mod volumes;

use quotas::{Growth, charge, charge_regardless};
use tree::ResolvedKey;
