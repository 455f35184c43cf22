//! A bucket as a filesystem sees it, built on `keys`.
//!
//! Commands go from `writers` to `edits`, `directories` and `paths`. Queries are in `lookup`.

pub mod deleted_directories;
pub mod directories;
pub mod edits;
pub mod lookup;
pub mod paths;
pub mod writers;
