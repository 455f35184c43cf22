//! Ozonide's HTTP front.
//!
//! A request goes one way: `connection` reads it, `service` hands it to a face (`s3`, `webhdfs`, `sts` or `own`), and
//! the face has `auth` name the caller and `access` allow the call. `monitor` counts and audits it when it ends.

mod access;
mod admin;
mod auth;
mod body;
mod capacity;
mod checksum;
mod connection;
mod console;
mod ephemeral;
mod error;
#[doc(hidden)]
pub mod fuzz;
mod headers;
mod monitor;
mod moved;
mod namespace;
mod own;
mod reply;
mod s3;
mod service;
mod sts;
mod time;
mod url;
mod webhdfs;
mod xml;

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::{BoxFuture, OptionFuture};
use o3_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// The region that S3 spells as no region at all.
const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone, Debug)]
pub struct Config {
    pub tls: Option<TlsFiles>,
    /// With `example.com`, the host `photos.example.com` names the bucket `photos`. `localhost` always works.
    pub domains: Vec<String>,
    /// The region that buckets report. Requests may be signed for any.
    pub region: String,
    /// Further connections wait for a place, which idle and stalled ones give up, or are told to slow down.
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

/// PEM files, which are read again when they change.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The server's certificate, then the rest of its chain.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Gateway {
    store: Store,
    tls: Option<connection::Tls>,
    domains: s3::Domains,
    region: String,
    places: connection::Places,
    trusted_proxies: Vec<access::Network>,
    /// Known once it serves.
    s3_port: u16,
    monitor: monitor::Monitor,
    ephemeral: Option<ephemeral::Ephemeral>,
}

impl Gateway {
    pub fn new(store: Store, config: Config) -> o3_proto::Result<Self> {
        o3_proto::limits::check_identifier("region", &config.region)?;
        if config.max_connections == 0 {
            return Err(o3_proto::ErrorKind::InvalidArgument.because("max_connections must be at least 1"));
        }
        let proxies: Result<_, String> = config.trusted_proxies.iter().map(|text| text.trim().parse()).collect();
        let invalid = |fault| o3_proto::ErrorKind::InvalidArgument.because(format!("the trusted proxy {fault}"));
        Ok(Self {
            store,
            tls: config.tls.map(connection::Tls::load).transpose()?,
            domains: s3::Domains::new(config.domains),
            region: config.region,
            places: connection::Places::new(config.max_connections),
            trusted_proxies: proxies.map_err(invalid)?,
            s3_port: 0,
            monitor: monitor::Monitor::new(config.audit_log.as_deref())?,
            ephemeral: config.is_ephemeral.then(Default::default),
        })
    }

    /// Sets what runs each time that a reset has emptied the store. Its error is the reset's.
    pub fn after_reset(
        mut self,
        hook: impl Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync + 'static,
    ) -> Self {
        if let Some(ephemeral) = &mut self.ephemeral {
            *ephemeral.after_reset.get_mut() = Some(Box::new(hook));
        }
        self
    }

    /// Serves until `stop` is cancelled, then finishes the requests in flight.
    pub async fn serve(mut self, listener: TcpListener, console: Option<TcpListener>, stop: CancellationToken) {
        self.s3_port = listener.local_addr().map_or(0, |address| address.port());
        let gateway = Arc::new(self);
        let _upkeep = AbortOnDropHandle::new(tokio::spawn(gateway.clone().keep_up(stop.clone())));
        connection::accept_until_stopped(&gateway, listener, console, stop).await;
        gateway.monitor.close().await;
    }

    async fn keep_up(self: Arc<Self>, stop: CancellationToken) {
        let reloading = OptionFuture::from(self.tls.as_ref().map(connection::Tls::keep_reloading));
        let ending_delays = async {
            stop.cancelled().await;
            self.ephemeral.iter().for_each(|ephemeral| ephemeral.faults.clear());
        };
        tokio::join!(self.places.keep_making_room(), monitor::keep_history(&self), reloading, ending_delays);
    }
}

/// Property tests try the same cases on each run, unless `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
