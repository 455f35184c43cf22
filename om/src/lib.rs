//! Ozonide's metadata, which Ozone divides between OM and SCM: one RocksDB state machine behind one Raft group.
//!
//! Calls go down this list.
//!
//! | module | what it is |
//! |---|---|
//! | `client` | A node's handle, [`Namespace`]: it proposes commands, and reads |
//! | `calls`, `leader` | What a [`Member`] answers to other nodes, and its work while it leads |
//! | `member`, `raft`, `recovery` | One disk's Raft instance, its log, and their restore from a backup |
//! | `state_machine` | The dispatch of commands and queries |
//! | `migration`, `fsck` | The forms of earlier releases; the check that the rows agree |
//! | `namespace`, `identity`, `cluster` | The rules |
//! | `plan`, `db` | Decisions with no I/O; the rows |

mod calls;
mod client;
mod cluster;
mod db;
mod fsck;
mod identity;
mod leader;
mod member;
mod migration;
mod namespace;
mod plan;
mod raft;
mod recovery;
mod state_machine;
#[cfg(test)]
mod tests;

pub use client::{Namespace, Pin, ReadView};
pub use member::{Member, MemberConfig};
pub use recovery::{Freshness, RestoreFrom, Restored, inspect, restore};
