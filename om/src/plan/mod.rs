//! Decisions about the cluster, as functions with no I/O: facts in, commands out.

pub mod placement;
pub mod reclaim;
pub mod repair;
#[cfg(test)]
mod simulation;
pub mod survival;
mod topology;
pub mod voters;

pub use topology::{DiskFacts, Health, Topology};
