//! Calls between nodes.
//!
//! [`Peers`] sends a call to this node's own [`Service`], or else through a [`Transport`], which in a server is `grpc`.

pub mod grpc;
mod peers;
mod transport;

pub use peers::{Identity, Peers};
pub use transport::{Link, Replies, Requests, Service, Transport};
