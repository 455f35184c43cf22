//! Applies a proposal once, and sends each of its commands to the function that has its rules.

use bytes::Bytes;
use o3_proto::command::Kind;
use o3_proto::{Command, ErrorKind, FORMER_PROTOCOL, Outcome, Proposal, Receipt, Result};
use prost::Message;

use super::{bootstrap, reset, retry_cache};
use crate::cluster::{Caller, containers, disks, lost_disks, nodes, replicas, safety, sessions};
use crate::db::{Table, Txn};
use crate::identity::{access_keys, encryption_keys, users};
use crate::migration;
use crate::namespace::content::{self, conversion};
use crate::namespace::files::{directories, edits, paths, writers};
use crate::namespace::keys::{expiry, objects, uploads, versions};
use crate::namespace::lost::clear;
use crate::namespace::snapshots::{self, restore, schedules};
use crate::namespace::{bucket_settings, buckets, events, garbage, volumes};

/// Applies a proposal's commands, or recalls their outcomes if it has been applied before.
pub fn apply_proposal(txn: &mut Txn, proposal: Proposal) -> Result<Receipt> {
    let Proposal { node, session, sequence, lowest_unanswered, commands, needs_protocol } = proposal;
    // Only finalizing raises it further.
    txn.system.protocol = txn.system.protocol.max(needs_protocol.min(FORMER_PROTOCOL));
    let caller = Caller { node, session };
    let run = |txn: &mut Txn| {
        let outcomes = commands.into_iter().map(|command| Outcome::from(run_command(txn, caller, command)));
        Receipt { sequence, outcomes: outcomes.collect() }
    };
    if session == 0 {
        return Ok(run(txn));
    }

    let before = caller.session(txn)?;
    if let Some(receipt) = before.receipts.into_iter().find(|receipt| receipt.sequence == sequence) {
        return Ok(receipt);
    }
    if sequence < before.lowest_unanswered {
        return Err(ErrorKind::Raced.because("the proposal has been answered or given up"));
    }
    let receipt = run(txn);
    let mut after = caller.session(txn)?;
    after.lowest_unanswered = after.lowest_unanswered.max(lowest_unanswered);
    after.receipts.retain(|kept| kept.sequence >= after.lowest_unanswered);
    after.receipts.push(receipt.clone());
    txn.put(Table::NodeSessions.at(node), &after);
    Ok(receipt)
}

fn run_command(txn: &mut Txn, caller: Caller, mut command: Command) -> Result<Bytes> {
    let run = |txn: &mut Txn, command: Command| {
        let mut kind = command.kind.ok_or_else(|| ErrorKind::Unavailable.because("the command was withdrawn"))?;
        if let Some(health) = &command.disk_health {
            safety::check(txn.catalog(), health, &kind)?;
        }
        content::atomically(txn, |txn| {
            migration::upgrade_command(txn, &mut kind)?;
            apply(txn, caller, kind)
        })
    };
    match command.request.take() {
        Some(request) => retry_cache::once(txn, caller, command, &request, run),
        None => run(txn, command),
    }
}

/// A rule that returns nothing replies with no bytes, which is how `Done` is encoded.
fn apply(txn: &mut Txn, caller: Caller, command: Kind) -> Result<Bytes> {
    fn reply(message: impl Message) -> Bytes {
        message.encode_to_vec().into()
    }
    match command {
        Kind::PutObject(command) => objects::put(txn, caller, command).map(reply),
        Kind::DeleteObjects(command) => objects::delete(txn, command).map(reply),
        Kind::CopyObject(command) => objects::copy(txn, command).map(reply),
        Kind::RenameObject(command) => objects::rename(txn, command).map(reply),
        Kind::UpdateObject(command) => versions::update(txn, command).map(reply),
        Kind::Expire(command) => expiry::expire(txn, command).map(reply),

        Kind::MakeDirectory(command) => directories::make(txn, command).map(reply),
        Kind::RenamePath(command) => directories::rename(txn, command).map(reply),
        Kind::DeletePath(command) => directories::delete(txn, command).map(reply),
        Kind::UpdatePath(command) => paths::update(txn, command).map(reply),
        Kind::CreateFile(command) => edits::create(txn, caller, command).map(reply),
        Kind::AppendObject(command) => edits::append(txn, caller, command).map(reply),
        Kind::TruncateFile(command) => edits::truncate(txn, command).map(reply),
        Kind::ConcatFiles(command) => edits::concat(txn, command).map(reply),
        Kind::Coalesce(command) => edits::coalesce(txn, caller, command).map(reply),
        Kind::OpenWriter(command) => writers::open(txn, command).map(reply),
        Kind::WriteFile(command) => writers::write(txn, caller, command).map(reply),
        Kind::AbandonWriter(command) => writers::abandon(txn, command.writer).map(reply),
        Kind::RecoverLease(command) => writers::recover(txn, command).map(reply),
        Kind::CloseIdleWriters(command) => {
            writers::close_idle(txn, command).and_then(|()| retry_cache::forget_old(txn)).map(reply)
        }

        Kind::CreateSnapshot(command) => snapshots::create(txn, command.bucket, command.name, String::new()).map(reply),
        Kind::RenameSnapshot(command) => snapshots::rename(txn, command).map(reply),
        Kind::DeleteSnapshot(command) => snapshots::delete(txn, command.bucket, &command.name).map(reply),
        Kind::SetSchedule(command) => schedules::set(txn, command).map(reply),
        Kind::RunSchedule(command) => schedules::run(txn, command).map(reply),
        Kind::RestoreKeys(command) => restore::restore(txn, command).map(reply),

        Kind::CreateUpload(command) => uploads::create(txn, command).map(reply),
        Kind::PutPart(command) => uploads::put_part(txn, caller, command).map(reply),
        Kind::CompleteUpload(command) => uploads::complete(txn, command).map(reply),
        Kind::AbortUpload(command) => uploads::abort(txn, command.upload.unwrap_or_default()).map(reply),

        Kind::CreateVolume(command) => volumes::create(txn, command).map(reply),
        Kind::UpdateVolume(command) => volumes::update(txn, command).map(reply),
        Kind::DeleteVolume(command) => volumes::delete(txn, &command.name).map(reply),
        Kind::CreateBucket(command) => buckets::create(txn, command).map(reply),
        Kind::UpdateBucket(command) => buckets::update(txn, command).map(reply),
        Kind::DeleteBucket(command) => buckets::delete(txn, command).map(reply),
        Kind::ConfigureBucket(command) => bucket_settings::configure(txn, command).map(reply),
        Kind::CreateEncryptionKey(command) => encryption_keys::create(txn, command.key.unwrap_or_default()).map(reply),
        Kind::SetWebhook(command) => events::set_webhook(txn, command.webhook.unwrap_or_default()).map(reply),
        Kind::DeleteWebhook(command) => events::delete_webhook(txn, &command.name).map(reply),
        Kind::FinishEvents(command) => events::finish(txn, command).map(reply),

        Kind::CreateUser(command) => users::create(txn, command).map(reply),
        Kind::DeleteUser(command) => users::delete(txn, &command.name).map(reply),
        Kind::CreateAccessKey(command) => access_keys::create(txn, command.key.unwrap_or_default()).map(reply),
        Kind::DeleteAccessKey(command) => access_keys::delete(txn, &command.id).map(reply),
        Kind::SetRootKey(command) => access_keys::set_root_key(txn, command.key.unwrap_or_default()).map(reply),
        Kind::RotateAccessKey(command) => access_keys::rotate(txn, command).map(reply),
        Kind::SetUserPolicy(command) => users::set_policy(txn, command).map(reply),
        Kind::Reset(_) => reset::reset(txn).map(reply),

        Kind::OpenContainer(command) => containers::open(txn, caller, command).map(reply),
        Kind::SettleContainer(command) => containers::settle(txn, caller, command).map(reply),
        Kind::ReportDamage(command) => replicas::report_damage(txn, command).map(reply),
        Kind::ChangeReplicas(command) => replicas::change(txn, command).map(reply),
        Kind::FinishReplicaTasks(command) => replicas::finish_tasks(txn, command).map(reply),

        Kind::SetScheme(command) => conversion::set_scheme(txn, command).map(reply),
        Kind::MoveBlocks(command) => conversion::move_blocks(txn, caller, command).map(reply),
        Kind::FinishConversion(command) => conversion::finish(txn, command).map(reply),

        Kind::StagePage(command) => content::stage_page(txn, caller, command).map(reply),
        Kind::DiscardPages(command) => content::discard_pages(txn, caller, command.pages).map(reply),
        Kind::Reclaim(command) => garbage::reclaim(txn, command).map(reply),

        Kind::Bootstrap(command) => bootstrap::bootstrap(txn, command).map(reply),
        Kind::FinalizeUpgrade(_) => migration::finalize(txn).map(reply),
        Kind::AddNode(command) => nodes::add(txn, command).map(reply),
        Kind::SetNodeState(command) => nodes::set_state(txn, command).map(reply),
        Kind::ForgetNode(command) => nodes::forget(txn, command.node).map(reply),
        Kind::AddDisk(command) => disks::add(txn, command).map(reply),
        Kind::RemoveDisk(command) => disks::remove(txn, command.disk).map(reply),
        Kind::ForgetDisk(command) => disks::forget(txn, command.disk).map(reply),
        Kind::GiveUp(command) => lost_disks::give_up(txn, command).map(reply),
        Kind::TakeBackDisk(command) => disks::take_back(txn, command.disk).map(reply),
        Kind::ClearLost(command) => clear::clear(txn, command).map(reply),
        Kind::OpenSession(command) => sessions::open(txn, command).map(reply),
        Kind::EndSession(command) => sessions::end(txn, command).map(reply),
    }
}
