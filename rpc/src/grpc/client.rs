//! Calls to other nodes' cluster ports.

use std::error::Error as _;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use o3_proto::{Append, Appended, Call, CheckpointChunk, Done, Error, ErrorKind, Result, Route, VoteRecord, call};
use parking_lot::Mutex;
use prost::Message;
use tonic::IntoStreamingRequest;
use tonic::metadata::{BinaryMetadataValue, MetadataValue};
use tonic::transport::{Channel, Endpoint};

use super::multiplexer::Multiplexer;
use super::tls::Credentials;
use super::wire::peer_client::PeerClient;
use super::wire::*;
use crate::transport::{Link, Replies, Requests, Transport};

pub struct Client(pub Credentials);

impl Transport for Client {
    fn link(&self, address: &str, route: Route) -> Result<Box<dyn Link>> {
        let endpoint = Endpoint::from_shared(format!("https://{address}"))
            .and_then(|endpoint| endpoint.tls_config(self.0.client()))
            .map_err(|error| ErrorKind::InvalidArgument.because(format!("the address {address:?}: {error}")))?
            .connect_timeout(PING_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        Ok(Connections::link(address, endpoint.connect_lazy(), endpoint.connect_lazy(), route))
    }
}

/// Blocks have a connection of their own, so that a vote or a commit never queues behind them.
struct Connections {
    address: String,
    control: Channel,
    bulk: Channel,
    route: BinaryMetadataValue,
    multiplexer: Mutex<Option<Multiplexer>>,
}

impl Link for Connections {
    fn rerouted(&self, route: Route) -> Box<dyn Link> {
        Self::link(&self.address, self.control.clone(), self.bulk.clone(), route)
    }

    fn exchange(&self, call: Call) -> BoxFuture<'_, Result<Bytes>> {
        use call::Kind::*;
        Box::pin(async {
            let outcome = match call.kind {
                Some(Proposal(_) | GetReadPoint(_) | GetVote(_)) => self.call_multiplexed(call).await,
                Some(WriteBlock(_) | ReadBlock(_)) => Box::pin(self.call_alone(&self.bulk, call)).await,
                _ => Box::pin(self.call_alone(&self.control, call)).await,
            };
            outcome.map_err(|unreached| unreached.context(format_args!("calling {}", self.address)))?
        })
    }

    fn replicate(&self, appends: Requests<Append>) -> BoxFuture<'_, Result<Replies<Appended>>> {
        Box::pin(replicate(client(&self.control), self.request(appends)))
    }

    fn install(&self, chunks: Requests<CheckpointChunk>) -> BoxFuture<'_, Result<VoteRecord>> {
        Box::pin(install(client(&self.bulk), self.request(chunks)))
    }

    fn export(&self) -> BoxFuture<'_, Result<Replies<CheckpointChunk>>> {
        Box::pin(async { replies(client(&self.bulk).export(self.request(Done {})).await) })
    }
}

impl Connections {
    fn link(address: &str, control: Channel, bulk: Channel, route: Route) -> Box<dyn Link> {
        let route = MetadataValue::from_bytes(&route.encode_to_vec());
        Box::new(Self { address: address.to_owned(), control, bulk, route, multiplexer: Mutex::default() })
    }

    fn request<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.metadata_mut().insert_bin(ROUTE_HEADER, self.route.clone());
        request
    }

    async fn call_alone(&self, channel: &Channel, call: Call) -> Result<Result<Bytes>> {
        Ok(client(channel).exchange(self.request(call)).await.map_err(unreached)?.into_inner().into_result())
    }

    fn call_multiplexed(&self, call: Call) -> impl Future<Output = Result<Result<Bytes>>> + use<> {
        let converse = |calls| {
            let (mut client, calls) = (client(&self.control), self.request(calls));
            async move { replies(client.converse(calls).await) }
        };
        let mut multiplexer = self.multiplexer.lock();
        multiplexer.take_if(|multiplexer| multiplexer.is_broken());
        multiplexer.get_or_insert_with(|| Multiplexer::open(converse)).call(call)
    }
}

// These two are generic because rustc cannot prove the future `Send` for a boxed stream.
async fn replicate(
    mut client: PeerClient<Channel>,
    appends: impl IntoStreamingRequest<Message = Append>,
) -> Result<Replies<Appended>> {
    replies(client.replicate(appends).await)
}

async fn install(
    mut client: PeerClient<Channel>,
    chunks: impl IntoStreamingRequest<Message = CheckpointChunk>,
) -> Result<VoteRecord> {
    Ok(client.install(chunks).await.map_err(unreached)?.into_inner())
}

fn client(channel: &Channel) -> PeerClient<Channel> {
    PeerClient::new(channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

fn replies<T: 'static>(response: tonic::Result<tonic::Response<tonic::Streaming<T>>>) -> Result<Replies<T>> {
    Ok(response.map_err(unreached)?.into_inner().map_err(unreached).boxed())
}

fn unreached(status: tonic::Status) -> Error {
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

/// Checks that an address is `HOST:PORT`.
pub fn check_address(address: &str) -> Result<()> {
    match address.parse::<tonic::codegen::http::uri::Authority>() {
        Ok(parsed) if parsed.port_u16().is_some_and(|port| port != 0) && !parsed.host().is_empty() => Ok(()),
        _ => Err(ErrorKind::InvalidArgument.because(format!("the address {address:?} is not HOST:PORT"))),
    }
}
