//! Ozonide's namespace: a RocksDB state machine behind Raft.
//!
//! A write goes from [`Namespace`] to the leading [`Member`], through `raft`, to `apply`. A read goes from
//! [`Reading`] to `query`. Both work on the rows in `db`. The leader's own work is in `lead`, and is decided in `plan`.

mod apply;
mod check;
mod client;
mod db;
mod lead;
mod loss;
mod member;
mod plan;
mod query;
mod raft;
mod restore;
#[cfg(test)]
mod tests;

pub use client::{Namespace, Pin, Reading};
pub use member::{Member, MemberConfig};
pub use restore::{Restored, Source, restore};
