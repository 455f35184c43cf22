//! Between openraft's types and our records, which alone are stored and sent.

use o3_proto::log_entry::Payload;
use o3_proto::*;
use openraft::raft::{AppendEntriesRequest, AppendError, AppendResult, ConflictHint, VoteRequest, VoteResponse};
use openraft::type_config::alias::{
    EntryOf, LeaderIdOf, LogIdOf, MembershipOf, SnapshotMetaOf, StoredMembershipOf, VoteOf,
};
use openraft::{EntryPayload, LogId};

use super::Types;

pub fn position(id: LogIdOf<Types>) -> LogPosition {
    LogPosition { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
}

pub fn log_id(position: LogPosition) -> LogIdOf<Types> {
    LogId::new(LeaderIdOf::<Types> { term: position.term, node_id: position.leader }, position.index)
}

pub fn vote_record(vote: VoteOf<Types>) -> VoteRecord {
    VoteRecord { term: vote.leader_id.term, node: vote.leader_id.node_id, committed: vote.committed }
}

pub fn vote(record: Option<VoteRecord>) -> VoteOf<Types> {
    let VoteRecord { term, node, committed } = record.unwrap_or_default();
    VoteOf::<Types> { leader_id: LeaderIdOf::<Types> { term, node_id: node }, committed }
}

pub fn members(membership: &MembershipOf<Types>) -> Members {
    let voters = membership.get_joint_config().iter().map(|set| VoterSet { nodes: set.iter().copied().collect() });
    Members { voters: voters.collect(), nodes: membership.nodes().map(|(&id, _)| id).collect() }
}

fn membership(members: Members) -> MembershipOf<Types> {
    let voters = members.voters.into_iter().map(|set| set.nodes.into_iter().collect());
    MembershipOf::<Types>::new_with_defaults(voters.collect(), members.nodes)
}

pub fn snapshot_meta(system: &System) -> SnapshotMetaOf<Types> {
    let members = system.members.clone().map(membership).unwrap_or_default();
    SnapshotMetaOf::<Types> {
        last_log_id: system.applied.map(log_id),
        last_membership: StoredMembershipOf::<Types>::new(system.members_position.map(log_id), members),
    }
}

pub fn record(entry: EntryOf<Types>) -> LogEntry {
    let payload = match entry.payload {
        EntryPayload::Blank => None,
        EntryPayload::Normal(stamped) => Some(Payload::Stamped(stamped)),
        EntryPayload::Membership(membership) => Some(Payload::Members(members(&membership))),
    };
    LogEntry { position: Some(position(entry.log_id)), payload }
}

pub fn entry(record: LogEntry) -> EntryOf<Types> {
    let payload = match record.payload {
        None => EntryPayload::Blank,
        Some(Payload::Stamped(stamped)) => EntryPayload::Normal(stamped),
        Some(Payload::Members(members)) => EntryPayload::Membership(membership(members)),
    };
    EntryOf::<Types> { log_id: log_id(record.position.unwrap_or_default()), payload }
}

pub fn append(request: AppendEntriesRequest<Types>) -> Append {
    Append {
        vote: Some(vote_record(request.vote)),
        previous: request.prev_log_id.map(position),
        entries: request.entries.into_iter().map(record).collect(),
        committed: request.leader_commit.map(position),
    }
}

pub fn append_request(append: Append) -> AppendEntriesRequest<Types> {
    AppendEntriesRequest {
        vote: vote(append.vote),
        prev_log_id: append.previous.map(log_id),
        entries: append.entries.into_iter().map(entry).collect(),
        leader_commit: append.committed.map(log_id),
    }
}

pub fn appended(result: AppendResult<Types>) -> Appended {
    match result {
        Ok(matched) => Appended { matched: matched.map(position), ..Appended::default() },
        Err(AppendError::HigherVote(vote)) => Appended { higher_vote: Some(vote_record(vote)), ..Appended::default() },
        Err(AppendError::Conflict { log_id, hint }) => Appended {
            conflict: Some(position(log_id)),
            conflict_hint: hint.into_iter().flat_map(|hint| hint.log_ids).map(position).collect(),
            ..Appended::default()
        },
    }
}

pub fn append_result(appended: Appended) -> AppendResult<Types> {
    if appended.higher_vote.is_some() {
        return Err(AppendError::HigherVote(vote(appended.higher_vote)));
    }
    let Some(conflict) = appended.conflict else { return Ok(appended.matched.map(log_id)) };
    let hint: Vec<_> = appended.conflict_hint.into_iter().map(log_id).collect();
    Err(AppendError::Conflict { log_id: log_id(conflict), hint: (!hint.is_empty()).then(|| ConflictHint::new(hint)) })
}

pub fn request_vote(request: VoteRequest<Types>, trial: bool) -> RequestVote {
    let (vote, last) = (Some(vote_record(request.vote)), request.last_log_id.map(position));
    RequestVote { vote, last, handed_over_by: request.leadership_transfer_from.map(vote_record), trial }
}

pub fn vote_request(request: RequestVote) -> VoteRequest<Types> {
    let leadership_transfer_from = request.handed_over_by.map(|from| vote(Some(from)));
    VoteRequest { vote: vote(request.vote), last_log_id: request.last.map(log_id), leadership_transfer_from }
}

pub fn vote_reply(response: VoteResponse<Types>) -> VoteReply {
    let last = response.last_log_id.map(position);
    VoteReply { vote: Some(vote_record(response.vote)), granted: response.vote_granted, last }
}

pub fn vote_response(reply: VoteReply) -> VoteResponse<Types> {
    VoteResponse::new(vote(reply.vote), reply.last.map(log_id), reply.granted)
}
