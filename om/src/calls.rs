//! Answers the calls that are for om.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use o3_proto::*;
use o3_rpc::{Replies, Requests};
use openraft::raft::TransferLeaderRequest;
use openraft::type_config::alias::SnapshotOf;
use prost::Message;

use crate::member::Member;
use crate::namespace::content::unconverted;
use crate::raft::{Checkpoint, Types, convert, receive_checkpoint, unavailable};
use crate::state_machine::queries;
use crate::{fsck, migration};

impl Member {
    /// Answers a call that is for om, with its reply encoded.
    pub async fn exchange(&self, from: u64, call: call::Kind) -> Result<Bytes> {
        use call::Kind;
        let reply = match call {
            Kind::Proposal(proposal) => self.propose(proposal).await?.encode_to_vec(),
            Kind::GetReadPoint(request) => self.read_point(request).await?.encode_to_vec(),
            Kind::GetVote(_) => self.log.vote().unwrap_or_default().encode_to_vec(),
            Kind::RunQuery(ask) => {
                let state = self.local.state_at(ask.min_index).await;
                queries::answer_without_blocking(&state, ask.query.unwrap_or_default()).await?.encode_to_vec()
            }
            Kind::Heartbeat(heartbeat) => self.heartbeat(from, heartbeat)?.encode_to_vec(),
            Kind::PlaceContainer(request) => self.place(from, &request)?.encode_to_vec(),
            Kind::Assess(Assess { scheme }) => self.assess(scheme).await?.encode_to_vec(),
            Kind::FindUnconverted(request) => {
                self.long_read(move |state| unconverted::find(state, &request)).await?.encode_to_vec()
            }
            Kind::GetStatus(_) => self.status().await?.encode_to_vec(),
            Kind::CheckNamespace(_) => self.long_read(fsck::check).await?.encode_to_vec(),
            Kind::FindSuspects(request) => self.find_suspects(request).await?.encode_to_vec(),
            Kind::ListSuspectBlocks(request) => self.list_suspect_blocks(request).await?.encode_to_vec(),
            Kind::FindKeys(request) => {
                self.long_read(move |state| migration::find_keys(state, &request)).await?.encode_to_vec()
            }
            Kind::RequestVote(request) => {
                let (trial, request) = (request.trial, convert::vote_request(request));
                let response = if trial { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
                convert::vote_reply(response.map_err(unavailable)?).encode_to_vec()
            }
            Kind::TransferLeader(TransferLeader { from, to, last }) => {
                let request = TransferLeaderRequest::new(convert::vote(from), to, last.map(convert::log_id));
                self.raft.handle_transfer_leader(request).await.map_err(unavailable)?.map_err(unavailable)?;
                Vec::new()
            }
            _ => return Err(ErrorKind::InvalidArgument.because("the call is not for om")),
        };
        Ok(reply.into())
    }

    pub fn replicate(&self, appends: Requests<Append>) -> Replies<Appended> {
        let results = self.raft.stream_append(appends.map(convert::append_request));
        results.map_ok(convert::appended).map_err(unavailable).boxed()
    }

    pub async fn install(&self, chunks: Requests<CheckpointChunk>) -> Result<VoteRecord> {
        let (snapshot, system, vote) = receive_checkpoint(self.local.scratch_folder(), chunks).await?;
        tracing::info!("installing a checkpoint of the namespace from disk {}", vote.node);
        let snapshot = SnapshotOf::<Types, Checkpoint> { meta: convert::snapshot_meta(&system), snapshot };
        let response =
            self.raft.install_full_snapshot(convert::vote(Some(vote)), snapshot).await.map_err(unavailable)?;
        Ok(convert::vote_record(response.vote))
    }

    /// A checkpoint with all that was committed before the call. Only the leader has one.
    pub async fn export(&self) -> Result<Replies<CheckpointChunk>> {
        let checkpoint = Checkpoint::Live(self.current_state().await?.database().clone());
        checkpoint.into_chunks(self.local.scratch_folder(), VoteRecord::default()).await
    }
}
