//! The start report, as `o3 server --json` prints it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How to reach a server.
#[derive(Clone, Deserialize, Serialize)]
pub struct Report {
    /// The URL for clients.
    pub endpoint: String,
    /// The endpoint's port.
    pub port: u16,
    /// The root key's id.
    pub access_key: String,
    /// The root key's secret.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub secret_key: String,
    /// The region that the server reports. Clients may sign for any.
    pub region: String,
    /// For a self-signed certificate, the PEM file that clients have to trust.
    pub ca_bundle: Option<PathBuf>,
    /// The web console's URL.
    pub console: Option<String>,
    /// The buckets that it started with.
    pub buckets: Vec<String>,
    /// The server's process.
    pub pid: u32,
    /// To aim clients at this server, first remove the variables with these prefixes.
    pub clear: Vec<String>,
    /// The variables that stay, despite their prefix.
    pub keep: Vec<String>,
    /// The variables to set then.
    pub environment: BTreeMap<String, String>,
}
