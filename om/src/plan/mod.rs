//! Decisions about the cluster, as functions with no I/O: facts in, commands out.

mod census;
pub mod placement;
pub mod reclaim;
pub mod repair;
#[cfg(test)]
mod simulation;
pub mod survival;
pub mod voters;

pub use census::{Census, DiskFacts, Health};
