//! Finds the keys whose data cannot be read, and clears them.
//!
//! `referrers` and `suspect_blocks` search with a `suspicion`.

pub mod clear;
mod names;
pub mod referrers;
pub mod suspect_blocks;
pub mod suspicion;
