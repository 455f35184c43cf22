//! Ozonide's objects as byte streams.
//!
//! A [`Writer`] cuts an upload into blocks, sends each to its container's datanodes, and commits them to om.
//! A [`View`] looks objects up, and gives a [`Reader`] of their verified bytes.
//! Calls go one way: `store` → `write` → `read` → `encryption` → `cluster`.

mod cluster;
mod commands;
mod encryption;
pub mod lifecycle;
mod pace;
mod read;
mod store;
mod write;

pub use self::cluster::{Cluster, LocalDisks};
pub use self::commands::ClientCommand;
pub use self::encryption::{Cipher, CustomerKey, DEFAULT_KEY, KeyChoice, master_key, stored_range};
pub use self::read::Reader;
pub use self::store::{Store, View};
pub use self::write::{Hashers, Writer, Written};
