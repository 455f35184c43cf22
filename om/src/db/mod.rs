//! The rows in RocksDB. `tables` has their keys, a `State` reads them at one log index, and a `Txn` changes them.
//!
//! Calls go from `tree` to `txn`, `state`, `cursor` and `database`, in that order. Both kinds of reader are `Rows`.

mod catalog;
mod cursor;
mod database;
mod entry_key;
mod owners;
mod rows;
mod slowness;
mod small_files;
mod state;
mod tables;
mod tree;
mod txn;

pub use database::Database;
pub use entry_key::EntryKey;
pub use owners::{OWNER_TABLES, contents_held_by, owner_ranges};
pub use rows::Rows;
pub use state::State;
pub use tables::{Key, LIVE, ROOT_DIRECTORY, Table, row, split_key};
pub use tree::{Children, RowVersion, Tree};
pub use txn::Txn;
