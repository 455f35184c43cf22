//! The cluster port: admits calls that are meant for this node, and hands them to its `Service`.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use o3_proto::*;
use prost::Message;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use super::tls::Credentials;
use super::wire::peer_server::{Peer, PeerServer};
use super::wire::*;
use crate::peers::Peers;
use crate::transport::{Service, until_failure};

/// On one stream.
const CALLS_AT_ONCE: usize = 1024;

/// Serves until `stop` is cancelled.
pub async fn serve(
    listener: TcpListener,
    credentials: Credentials,
    peers: Arc<Peers>,
    service: Arc<dyn Service>,
    stop: CancellationToken,
) -> Result<()> {
    let failed = |error| ErrorKind::Internal.because(format!("the cluster port: {error}"));
    Server::builder()
        .tls_config(credentials.server())
        .map_err(failed)?
        .http2_keepalive_interval(Some(10 * PING_INTERVAL))
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .serve_with_incoming_shutdown(
            PeerServer::new(Port { peers, service }).max_decoding_message_size(MAX_MESSAGE_BYTES),
            TcpIncoming::from(listener).with_nodelay(Some(true)),
            stop.cancelled_owned(),
        )
        .await
        .map_err(failed)
}

struct Port {
    peers: Arc<Peers>,
    service: Arc<dyn Service>,
}

impl Port {
    fn admit<T>(&self, request: &Request<T>, joining: bool) -> Result<(u64, u64), Status> {
        let route =
            request.metadata().get_bin(ROUTE_HEADER).and_then(|route| Route::decode(route.to_bytes().ok()?).ok());
        let route = route.ok_or_else(|| Status::permission_denied("the call has no route"))?;
        self.peers.admit(route, joining).map_err(Status::permission_denied)
    }
}

fn failed(error: Error) -> Status {
    Status::unavailable(error.detail)
}

fn kind_of(call: Call) -> Result<call::Kind, Status> {
    call.kind.ok_or_else(|| Status::unimplemented("the call is of a later release"))
}

#[tonic::async_trait]
impl Peer for Port {
    type ReplicateStream = BoxStream<'static, Result<Appended, Status>>;
    type ConverseStream = BoxStream<'static, Result<NumberedOutcome, Status>>;
    type ExportStream = BoxStream<'static, Result<CheckpointChunk, Status>>;

    async fn exchange(&self, request: Request<Call>) -> Result<Response<Outcome>, Status> {
        let (from, to) = self.admit(&request, matches!(request.get_ref().kind, Some(call::Kind::Join(_))))?;
        let call = kind_of(request.into_inner())?;
        Ok(Response::new(self.service.clone().exchange(from, to, call).await.into()))
    }

    async fn converse(
        &self,
        request: Request<Streaming<NumberedCall>>,
    ) -> Result<Response<Self::ConverseStream>, Status> {
        let ((from, to), service) = (self.admit(&request, false)?, self.service.clone());
        let answer = move |NumberedCall { number, call }| {
            let exchange = kind_of(call.unwrap_or_default()).map(|call| service.clone().exchange(from, to, call));
            async move { Ok(NumberedOutcome { number, outcome: Some(exchange?.await.into()) }) }
        };
        Ok(Response::new(until_failure(request.into_inner()).map(answer).buffer_unordered(CALLS_AT_ONCE).boxed()))
    }

    async fn replicate(&self, request: Request<Streaming<Append>>) -> Result<Response<Self::ReplicateStream>, Status> {
        let (_, to) = self.admit(&request, false)?;
        let replies = self.service.replicate(to, until_failure(request.into_inner()).boxed()).map_err(failed)?;
        Ok(Response::new(replies.map_err(failed).boxed()))
    }

    async fn install(&self, request: Request<Streaming<CheckpointChunk>>) -> Result<Response<VoteRecord>, Status> {
        let (_, to) = self.admit(&request, false)?;
        let chunks = until_failure(request.into_inner()).boxed();
        self.service.clone().install(to, chunks).await.map(Response::new).map_err(failed)
    }

    async fn export(&self, request: Request<Done>) -> Result<Response<Self::ExportStream>, Status> {
        let (_, to) = self.admit(&request, false)?;
        Ok(Response::new(self.service.clone().export(to).await.map_err(failed)?.map_err(failed).boxed()))
    }
}
