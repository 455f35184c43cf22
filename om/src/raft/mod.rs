//! What openraft needs: a log, a state machine and a network.

mod checkpoint;
mod config;
pub mod convert;
mod log;
mod machine;
mod network;
#[cfg(test)]
mod suite;

pub use self::checkpoint::{Checkpoint, receive as receive_checkpoint};
pub use self::config::{Types, config, unavailable};
pub use self::log::Log;
pub use self::machine::{LocalState, Raft, StateMachine};
pub use self::network::Network;
