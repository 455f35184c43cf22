//! Ozonide's HTTP gateway.
//!
//! A request goes one way. `listener` reads it, and `router` hands it to one API: `s3`, `webhdfs`, `sts`, `admin`,
//! `monitoring`, `ephemeral` or `console`. The API names the caller through `context`, has `o3_access` allow the call,
//! and asks the store. No API imports another. `http` is below them all.

mod admin;
mod console;
mod context;
mod ephemeral;
#[doc(hidden)]
pub mod fuzz;
mod http;
mod listener;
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
use http::Tls;
pub use http::TlsFiles;
pub use router::Gateway;

impl Gateway {
    pub fn new(server: Server, config: Config) -> o3_proto::Result<Self> {
        let state = State::new(server, config, router::operation_names)?;
        Ok(Self { state, monitoring: Default::default(), after_reset: Default::default() })
    }

    /// Sets what runs each time that a reset has emptied the store. Its error is the reset's.
    pub fn after_reset(
        mut self,
        hook: impl Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync + 'static,
    ) -> Self {
        *self.after_reset.get_mut() = Some(Box::new(hook));
        self
    }

    /// Serves until `stop` is cancelled, then finishes the requests in flight.
    pub async fn serve(mut self, listener: TcpListener, console: Option<TcpListener>, stop: CancellationToken) {
        self.state.s3_port = listener.local_addr().map_or(0, |address| address.port());
        let gateway = Arc::new(self);
        let _tasks = AbortOnDropHandle::new(tokio::spawn(run_in_background(gateway.clone(), stop.clone())));
        listener::accept_until_stopped(&gateway, listener, console, stop).await;
        gateway.state.telemetry.close().await;
    }
}

async fn run_in_background(gateway: Arc<Gateway>, stop: CancellationToken) {
    let Gateway { state, monitoring, .. } = &*gateway;
    let reloading = OptionFuture::from(state.tls.as_ref().map(Tls::keep_reloading));
    let ending_delays = async {
        stop.cancelled().await;
        state.faults.iter().for_each(Faults::clear);
    };
    let making_room = state.connection_limit.keep_making_room();
    tokio::join!(making_room, monitoring.history.keep_sampling(state), reloading, ending_delays);
}

/// Property tests try the same cases on each run, unless `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
