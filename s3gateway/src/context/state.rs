//! The gateway's settings, and the state that all requests share.

use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use o3_access::parse_network;
use o3_proto::ErrorKind;
use o3_server::Server;
use o3_store::Store;

use super::domains::Domains;
use super::faults::Faults;
use super::telemetry::{OperationNames, Telemetry};
use crate::http::{ConnectionLimit, Tls, TlsFiles};

/// The region that S3 spells as no region at all.
pub const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone, Debug)]
pub struct Config {
    pub tls: Option<TlsFiles>,
    /// With `example.com`, the host `photos.example.com` names the bucket `photos`. `localhost` always works.
    pub domains: Vec<String>,
    /// The region that buckets report. Requests may be signed for any.
    pub region: String,
    /// Further connections wait until an idle or stalled one has been closed, or are told to slow down.
    pub max_connections: usize,
    /// The addresses or networks whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed.
    pub trusted_proxies: Vec<String>,
    /// The file to which a line of JSON is added for each request.
    pub audit_log: Option<PathBuf>,
    /// Whether the calls under `/_o3/test/` exist, which empty the store and inject faults.
    pub is_ephemeral: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            tls: None,
            domains: Vec::new(),
            region: DEFAULT_REGION.into(),
            max_connections: 4096,
            trusted_proxies: Vec::new(),
            audit_log: None,
            is_ephemeral: false,
        }
    }
}

pub struct State {
    pub server: Server,
    pub store: Store,
    pub tls: Option<Tls>,
    pub connection_limit: ConnectionLimit,
    pub domains: Domains,
    pub region: String,
    pub trusted_proxies: Vec<IpNet>,
    pub telemetry: Arc<Telemetry>,
    /// Only an ephemeral server has them.
    pub faults: Option<Faults>,
    /// Known once it serves.
    pub s3_port: u16,
}

impl State {
    pub fn new(server: Server, config: Config, operations: OperationNames) -> o3_proto::Result<Self> {
        o3_proto::limits::check_identifier("region", &config.region)?;
        if config.max_connections == 0 {
            return Err(ErrorKind::InvalidArgument.because("max_connections must be at least 1"));
        }
        let proxies: Result<_, _> = config.trusted_proxies.iter().map(|text| parse_network(text.trim())).collect();
        let invalid = |fault| ErrorKind::InvalidArgument.because(format!("the trusted proxy {fault}"));
        Ok(Self {
            store: server.store().clone(),
            server,
            tls: config.tls.map(Tls::load).transpose()?,
            connection_limit: ConnectionLimit::new(config.max_connections),
            domains: Domains::new(config.domains),
            region: config.region,
            trusted_proxies: proxies.map_err(invalid)?,
            telemetry: Telemetry::new(operations, config.audit_log.as_deref())?.into(),
            faults: config.is_ephemeral.then(Faults::default),
            s3_port: 0,
        })
    }
}
