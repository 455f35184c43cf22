//! Ozonide's HTTP gateway.
//!
//! A request goes one way. `http` reads it, and `router` hands it to one API: `s3`, `webhdfs`, `sts`, `admin`,
//! `monitoring`, `ephemeral` or `console`. The API names the caller through `context`, has `o3_access` allow the call,
//! and asks the store. No API imports another.

mod admin;
mod console;
mod context;
mod ephemeral;
#[doc(hidden)]
pub mod fuzz;
mod http;
mod monitoring;
mod router;
mod s3;
mod sts;
mod webhdfs;

use std::sync::Arc;

use futures::future::{BoxFuture, OptionFuture};
use o3_server::Server;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use context::Config;
use context::{Faults, State};
pub use http::TlsFiles;
use http::{Connections, Tls, accept_until_stopped};
use router::Router;

pub struct Gateway(Router);

impl Gateway {
    pub fn new(server: Server, config: Config) -> o3_proto::Result<Self> {
        let state = State::new(server, config, router::operation_names)?;
        Ok(Self(Router { state, monitoring: Default::default(), ephemeral: Default::default() }))
    }

    /// Sets what runs each time that a reset has emptied the store. Its error is the reset's.
    pub fn after_reset(
        mut self,
        hook: impl Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync + 'static,
    ) -> Self {
        *self.0.ephemeral.after_reset.get_mut() = Some(Box::new(hook));
        self
    }

    /// Serves until `stop` is cancelled, then finishes the requests in flight.
    pub async fn serve(mut self, listener: TcpListener, console: Option<TcpListener>, stop: CancellationToken) {
        self.0.state.s3_port = listener.local_addr().map_or(0, |address| address.port());
        let router = Arc::new(self.0);
        let _tasks = AbortOnDropHandle::new(tokio::spawn(run_in_background(router.clone(), stop.clone())));
        accept_until_stopped(&router, listener, console, stop).await;
        router.state.telemetry.close().await;
    }
}

async fn run_in_background(router: Arc<Router>, stop: CancellationToken) {
    let Router { state, monitoring, .. } = &*router;
    let Connections { tls, limit } = &state.connections;
    let reloading = OptionFuture::from(tls.as_ref().map(Tls::keep_reloading));
    let ending_delays = async {
        stop.cancelled().await;
        state.faults.iter().for_each(Faults::clear);
    };
    tokio::join!(limit.keep_making_room(), monitoring.history.keep_sampling(state), reloading, ending_delays);
}

/// Property tests try the same cases on each run, unless `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
