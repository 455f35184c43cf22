//! Makes a namespace whose only voter is one disk, out of a backup or of what that disk has.

use futures::stream::{self, BoxStream};
use o3_proto::*;
use openraft::RaftLogReader;
use openraft::storage::{RaftLogStorage, RaftStateMachine};
use prost::Message;

use crate::db::{Table, Txn};
use crate::fsck;
use crate::member::MemberConfig;
use crate::raft::{Checkpoint, LocalState, Log, StateMachine, convert, receive_checkpoint};
use crate::state_machine::commands;

/// Ids may have been issued after the state that is restored, so this many are passed over.
const SKIPPED_IDS: u64 = 1 << 40;
const SKIPPED_NODES: u64 = 1000;
/// Blocks are known by their container, so those ids must differ from another restore's too. They follow the clock.
const CONTAINERS_PER_MS: u64 = 1 << 12;

pub struct Restored {
    pub cluster: u64,
    pub node: u64,
    pub last_change_ms: u64,
    pub is_finalized: bool,
}

pub enum RestoreFrom {
    Backup(BoxStream<'static, CheckpointChunk>),
    /// A node's own copy, with all of its log, committed or not.
    Own(MemberConfig),
}

/// Writes the namespace to the empty folders of `target`. `disk` is absent for a node's first.
pub async fn restore(
    source: RestoreFrom,
    target: MemberConfig,
    node: AddNode,
    disk: Option<AddDisk>,
) -> Result<Restored> {
    let local = LocalState::open(&target.state_folder, target.cache_bytes)?;
    match source {
        RestoreFrom::Backup(chunks) => local.install(receive_checkpoint(local.scratch_folder(), chunks).await?.0)?,
        RestoreFrom::Own(own) => {
            let database = LocalState::open(&own.state_folder, own.cache_bytes)?.state().database().clone();
            local.install(Checkpoint::Live(database))?;
            let next = local.state().system.applied.map_or(0, |applied| applied.index + 1);
            let entries = Log::open(&own.log_folder)?.try_get_log_entries(next..).await?;
            if entries.first().is_some_and(|first| first.log_id.index != next) {
                return Err(ErrorKind::Damaged.because("the log does not follow on from the state"));
            }
            StateMachine(local.clone()).apply(stream::iter(entries.into_iter().map(|entry| Ok((entry, None))))).await?;
            let (system, own_id) =
                (&local.state().system, disk.map_or(node.former_id, |disk| disk.former_id).unwrap_or(0));
            if system.cluster == 0 || !has_current_copy(system, own_id) {
                let why = "this folder is no voter, so it has no current copy of the namespace: use another";
                return Err(ErrorKind::InvalidArgument.because(why));
            }
        }
    }
    let state = local.state();
    if let Some(problem) = fsck::check(&state)?.problems.first() {
        return Err(ErrorKind::Damaged.because(format!("the namespace is damaged: {problem}")));
    }

    let mut txn = Txn::new(state.clone());
    let last = txn.system.applied.unwrap_or_default();
    let mut position = LogPosition { term: last.term + 1, index: last.index + 1, ..last };
    txn.system.applied = Some(position);
    txn.system.last_id += SKIPPED_IDS;
    txn.system.last_container = (txn.system.last_container + (1 << 24)).max(now_ms() * CONTAINERS_PER_MS);
    txn.system.last_node += SKIPPED_NODES;
    let mut run = |command: Command| {
        let mut receipt =
            commands::apply_proposal(&mut txn, Proposal { commands: vec![command], ..Proposal::default() })?;
        Result::<_>::Ok(Id::decode(receipt.outcomes.remove(0).into_result()?)?.id)
    };
    for NodeSession { node, id, .. } in state.all(Table::NodeSessions.key())? {
        run(EndSession { node, session: id }.into())?;
    }
    let node = run(node.into())?;
    position.leader = disk.map_or(Ok(node), |disk| run(AddDisk { node, ..disk }.into()))?;
    txn.system.members =
        Some(Members { voters: vec![VoterSet { nodes: vec![position.leader] }], nodes: vec![position.leader] });
    (txn.system.applied, txn.system.members_position) = (Some(position), Some(position));
    local.commit(txn).await?;
    local.flush().await?;

    let mut log = Log::open(&target.log_folder)?;
    log.purge(convert::log_id(position)).await?;
    log.save_vote(&convert::vote(Some(VoteRecord { term: position.term, node: position.leader, committed: true })))
        .await?;
    log.settle().await?;
    let is_finalized = state.catalog.is_finalized();
    Ok(Restored { cluster: state.system.cluster, node, last_change_ms: state.system.clock_ms, is_finalized })
}

/// How fresh a stopped disk's copy of the namespace is.
pub struct Freshness {
    /// Of its log's last entry, committed or not.
    pub last: LogPosition,
    /// Whether `restore` would take this copy.
    pub is_voter: bool,
}

pub async fn inspect(own: MemberConfig, disk: u64) -> Result<Freshness> {
    let mut system = LocalState::open(&own.state_folder, own.cache_bytes)?.state().system.clone();
    let mut last = system.applied.unwrap_or_default();
    let next = system.applied.map_or(0, |applied| applied.index + 1);
    for entry in Log::open(&own.log_folder)?.try_get_log_entries(next..).await?.into_iter().map(convert::record) {
        last = entry.position.unwrap_or_default();
        if let Some(log_entry::Payload::Members(members)) = entry.payload {
            system.members = Some(members);
        }
    }
    Ok(Freshness { last, is_voter: has_current_copy(&system, disk) })
}

/// A disk that has lost its vote keeps its copy as it then was. A sole voter's learner is kept current.
fn has_current_copy(system: &System, disk: u64) -> bool {
    let Members { voters, nodes } = system.members.clone().unwrap_or_default();
    let follows = |set: &VoterSet| set.nodes.contains(&disk) || (set.nodes.len() == 1 && nodes.contains(&disk));
    voters.iter().any(follows)
}
