//! The namespace's rows in RocksDB, and consistent views of them.

mod catalog;
mod cursor;
mod database;
mod entry_key;
mod epoch;
mod owners;
mod rows;
mod slowness;
mod small_files;
mod state;
mod tables;
mod txn;

pub use cursor::Cursor;
pub use database::Database;
pub use entry_key::EntryKey;
pub use epoch::{Children, LIVE, Life, Tree};
pub use owners::{contents_held_by, owner_ranges};
pub use rows::Rows;
pub use state::State;
pub use tables::{Key, ROOT_DIRECTORY, Table, keys, split_key};
pub use txn::Txn;
