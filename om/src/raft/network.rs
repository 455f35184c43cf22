//! Carries Raft's messages to the other members.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use o3_proto::{Error, ErrorKind, TransferLeader};
use o3_rpc::Peers;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::*;
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2};

use super::{Checkpoint, LocalState, Types, convert};

const CALL_TIMEOUT: Duration = Duration::from_secs(2);

type Reply<T> = Result<T, RPCError<Types>>;

#[derive(Clone)]
pub struct Network {
    pub peers: Arc<Peers>,
    pub local: Arc<LocalState>,
    /// Held for reading while a checkpoint is being sent.
    pub checkpoint_transfers: Arc<tokio::sync::RwLock<()>>,
}

pub struct Connection {
    network: Network,
    target: u64,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Connection;

    async fn new_client(&mut self, target: u64, _: &EmptyNode) -> Connection {
        Connection { network: self.clone(), target }
    }
}

fn unreachable<E: From<Unreachable<Types>>>(error: Error) -> E {
    Unreachable::new(&error).into()
}

impl Connection {
    async fn ask_for_vote(&self, request: VoteRequest<Types>, trial: bool) -> Reply<VoteResponse<Types>> {
        let reply = self.network.peers.call_within(CALL_TIMEOUT, self.target, convert::request_vote(request, trial));
        reply.await.map(convert::vote_response).map_err(unreachable)
    }

    async fn ship(&self, vote: VoteOf<Types>, checkpoint: Checkpoint) -> o3_proto::Result<SnapshotResponse<Types>> {
        let _transfer = self.network.checkpoint_transfers.read().await;
        // Spares making a checkpoint for a disk that is away.
        self.network.peers.call_within(CALL_TIMEOUT, self.target, o3_proto::GetVote {}).await?;
        let chunks = checkpoint.into_chunks(self.network.local.scratch_folder(), convert::vote_record(vote)).await?;
        let vote = self.network.peers.install(self.target, chunks).await?;
        Ok(SnapshotResponse::new(convert::vote(Some(vote))))
    }
}

impl RaftNetworkV2<Types> for Connection {
    type SnapshotData = Checkpoint;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Reply<AppendResult<Types>> {
        let reply = self.stream_append(stream::iter([request]), option).await?.next().await;
        reply.unwrap_or_else(|| Err(unreachable(ErrorKind::Unavailable.because("the node gave no reply"))))
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Reply<BoxStream<'s, Reply<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        // The transport polls the requests on a task of its own, which must let go of them when Raft does.
        let abandoned = tokio_util::sync::CancellationToken::new();
        let requests = requests.map(convert::append).take_until(abandoned.clone().cancelled_owned()).boxed();
        let guard = abandoned.drop_guard();
        async move {
            let replies =
                self.network.peers.replicate(self.target, requests).await.map_err(unreachable::<RPCError<Types>>)?;
            let convert = move |reply: o3_proto::Result<_>| {
                let _ = &guard;
                reply.map(convert::append_result).map_err(unreachable)
            };
            Ok(replies.map(convert).boxed())
        }
        .boxed()
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Reply<VoteResponse<Types>> {
        self.ask_for_vote(request, false).await
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Reply<VoteResponse<Types>> {
        self.ask_for_vote(request, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, Checkpoint>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            shipped = self.ship(vote, snapshot.snapshot) => shipped.map_err(unreachable),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Reply<TransferLeaderResponse<Types>> {
        let (from, last) =
            (convert::vote_record(*request.from_leader()), request.last_log_id().copied().map(convert::position));
        let transfer = TransferLeader { from: Some(from), to: *request.to_node_id(), last };
        self.network.peers.call_within(CALL_TIMEOUT, self.target, transfer).await.map(|_| Ok(())).map_err(unreachable)
    }
}
