//! The transport of a real cluster: gRPC over mutual TLS.

mod client;
mod multiplexer;
mod server;
mod tls;
mod wire;

pub use client::{Client, check_address};
pub use server::serve;
pub use tls::Credentials;
