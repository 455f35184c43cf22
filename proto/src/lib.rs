//! Ozonide's stored records and node-to-node messages, and the rules that follow from them alone. It does no I/O.

mod calls;
mod catalog;
mod commands;
mod conditions;
mod containers;
mod error;
pub mod limits;
mod locks;
mod objects;
mod properties_digest;
mod records;
mod snapshots;
mod users;

#[allow(clippy::large_enum_variant, clippy::doc_lazy_continuation)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/ozonide.rs"));
}

pub use calls::{OmCommand, OmQuery, Once, Rpc};
pub use catalog::Catalog;
pub use commands::{FORMER_PROTOCOL, PROTOCOL};
pub use containers::SHARD_UNIT_BYTES;
pub use error::{Result, lease_lost, no_such_path};
pub use generated::*;
pub use objects::version_text;
pub use properties_digest::PropertiesDigest;
pub use records::{DAY_MS, DEFAULT_VOLUME, FIRST_NODE, now_ms};
pub use snapshots::{InSnapshot, SNAPSHOT_DIRECTORY, original_key};
pub use users::{ROOT_USER, check_replaced};
