//! The top of Raft's state machine: the dispatch to `namespace`, `cluster` and `identity`.
//!
//! A command is a function of the rows and of its log entry alone, so that every voter gets the same result.

mod bootstrap;
pub mod commands;
pub mod queries;
mod reset;
pub mod retry_cache;
