//! The namespace's rows in RocksDB, and consistent views of them.

mod catalog;
mod cursor;
mod database;
mod rows;
mod state;
mod tables;
mod txn;

pub use catalog::Catalog;
pub use cursor::Cursor;
pub use database::Database;
pub use rows::Rows;
pub use state::State;
pub use tables::{Key, ROOT_DIRECTORY, Table, keys, split_key};
pub use txn::Txn;
