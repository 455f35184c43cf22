//! A client for Ozonide: HTTP or HTTPS requests, signed with SigV4.

mod client;
mod config;
mod error;
mod tls;

pub use client::Client;
pub use config::{Config, Credentials, Endpoint};
pub use error::{Error, Result};
pub use tls::tls_config;
