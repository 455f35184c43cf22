//! The transport between nodes: gRPC over mutual TLS, and plain calls within a process.

mod line;
mod peers;
mod server;
mod tls;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
pub use peers::{Identity, Peers};
pub use server::serve;
pub use tls::Credentials;

use crate::{Append, Appended, Ballot, CheckpointChunk, Error, ErrorKind, Result, call};

/// The node-to-node protocol that this release speaks.
pub const PROTOCOL: u32 = 4;
/// That of the last release, which is the oldest whose nodes can share a cluster with this one.
pub const FORMER_PROTOCOL: u32 = 3;

const ROUTE_HEADER: &str = "o3-route-bin";
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 32 << 20;
const FRAME_BYTES: u32 = 1 << 20;
/// A connection whose peer has stopped answering is dropped after these two, and its calls fail.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(3);

/// What a node does for the others, and for itself. A call is `to` the node, or to one of its disks.
pub trait Service: Send + Sync + 'static {
    /// Returns the call's reply, encoded.
    fn exchange(self: Arc<Self>, from: u64, to: u64, call: call::Kind) -> BoxFuture<'static, Result<Bytes>>;
    fn replicate(&self, to: u64, appends: BoxStream<'static, Append>) -> Result<BoxStream<'static, Result<Appended>>>;
    fn install(
        self: Arc<Self>,
        to: u64,
        chunks: BoxStream<'static, CheckpointChunk>,
    ) -> BoxFuture<'static, Result<Ballot>>;
    fn export(self: Arc<Self>, to: u64) -> BoxFuture<'static, Result<BoxStream<'static, Result<CheckpointChunk>>>>;
}

/// A stream that breaks simply ends. Its messages say whether it was whole.
fn until_failure<T, E>(messages: impl Stream<Item = Result<T, E>>) -> impl Stream<Item = T> {
    messages.scan((), |(), message| std::future::ready(message.ok()))
}

/// Checks that an address is `HOST:PORT`.
pub fn check_address(address: &str) -> Result<()> {
    match address.parse::<tonic::codegen::http::uri::Authority>() {
        Ok(parsed) if parsed.port_u16().is_some_and(|port| port != 0) && !parsed.host().is_empty() => Ok(()),
        _ => Err(ErrorKind::InvalidArgument.because(format!("the address {address:?} is not HOST:PORT"))),
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        if status.code() == tonic::Code::PermissionDenied {
            return ErrorKind::Unavailable.because(format!("refused: {}", status.message()));
        }
        match std::iter::successors(status.source(), |&cause| cause.source()).last() {
            // The only certificates that nodes show are those that their secrets make.
            Some(cause) if cause.to_string().starts_with("invalid peer certificate") => {
                ErrorKind::Unavailable.because(format!("its cluster secret is not this node's ({cause})"))
            }
            Some(cause) => ErrorKind::Unavailable.because(cause),
            None => ErrorKind::Unavailable.because(status.message()),
        }
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        Self::unavailable(error.detail)
    }
}
