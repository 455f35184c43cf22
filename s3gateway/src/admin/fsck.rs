//! The calls that check the store, name what cannot be read, and clear what is lost.

use std::collections::BTreeMap;

use o3_access::{Action, Resource};
use o3_admin_api::*;
use o3_proto::{self as proto, AppearanceKind, Loss, Suspect, version_text};
use o3_server::{DiskReport, UnreadablePage, Verdict};

use super::refusal::{Refusal, Result};
use super::request::Request;

/// The reply to `cluster/fsck` lists no more pages once it has this many. `cluster/unreadable` gives the rest.
const MAX_LISTED: usize = 10_000;

pub async fn check(request: &Request<'_>, _: Fsck) -> Result<FsckFindings> {
    request.check(Action::CheckCluster, Resource::Service)?;
    let report = request.server.fsck().await?;
    let (is_sound, silent) = (report.is_clean(), report.silent_disks());
    let mut problems = report.namespace.problems;
    let disks: Vec<_> = report.disks.into_iter().map(findings).collect();
    let nodes = sum_by_node(&disks);

    let (mut list, mut lost_objects, mut unreadable_objects) = (UnreadableList::default(), 0, 0);
    let mut from = (!is_sound).then(Default::default);
    if !is_sound && let Err(obstacle) = request.server.check_can_find_unreadable().await {
        problems.push(obstacle.detail);
        from = None;
    }
    while let Some(start) = from {
        let UnreadablePage { found, next } = request.server.find_unreadable(start, &silent).await?;
        let found: Vec<_> = found.iter().flat_map(describe).collect();
        unreadable_objects += found.len() as u64;
        lost_objects += found.iter().filter(|it| it.state == UnreadableState::Lost).count() as u64;
        if list.unreadable.len() < MAX_LISTED {
            list.unreadable.extend(found);
            list.next = next.as_ref().map(hex::encode);
        }
        from = next;
    }
    let mut unreadable_keys: Vec<_> = list.unreadable.iter().take(MAX_LISTED).map(short_name).collect();
    unreadable_keys.sort();
    let totals = FsckTotals {
        clean: is_sound,
        problems,
        objects: report.namespace.objects,
        bytes: report.namespace.bytes,
        dead_contents: report.namespace.dead_contents,
        garbage_bytes: nodes.iter().map(|node| node.garbage_bytes).sum(),
        damaged_blocks: nodes.iter().map(|node| node.damaged_blocks).sum(),
        unreadable_objects,
        away_objects: unreadable_objects - lost_objects,
        lost_objects,
        unreadable_keys,
        nodes,
        disks,
    };
    Ok(FsckFindings { totals, list })
}

pub async fn list_unreadable(request: &Request<'_>, call: ListUnreadable) -> Result<UnreadableList> {
    request.check(Action::CheckCluster, Resource::Service)?;
    let UnreadablePage { found, next } = find(request, call.from).await?;
    Ok(UnreadableList { unreadable: found.iter().flat_map(describe).collect(), next: next.map(hex::encode) })
}

pub async fn clear_lost(request: &Request<'_>, call: ClearLost) -> Result<ClearedList> {
    request.check(Action::ClearLostData, Resource::Service)?;
    request.store.view().await?.catalog().require_finalized("clearing lost data")?;
    if call.confirm != format!("{:016x}", request.store.lineage().0) {
        return Err(Refusal::invalid(&format!("{:?} is not this cluster's id: nothing was cleared", call.confirm)));
    }
    let UnreadablePage { found, next } = find(request, call.from).await?;
    let (mut losses, mut names, mut away) = (Vec::new(), Vec::new(), 0);
    for entry @ (suspect, verdict) in &found {
        if let Verdict::Lost(loss) = verdict {
            losses.push(Loss { referrer: suspect.referrer.clone(), ..loss.clone() });
            names.push(Vec::from_iter(describe(entry)));
        } else {
            away += suspect.appearances.len() as u64;
        }
    }
    let mut spared = 0;
    if !losses.is_empty() {
        // A request that is broken off from here on may still take effect, so its line must have the names already.
        (request.audit_cleared)(&names.concat());
        for position in request.server.clear_lost(proto::ClearLost { losses }).await?.spared {
            spared += std::mem::take(&mut names[position as usize]).len() as u64;
        }
    }
    let cleared = names.concat();
    (request.audit_cleared)(&cleared);
    // Not every server has an audit log.
    for entry @ Unreadable { version, snapshot, upload, part, locked, .. } in &cleared {
        tracing::warn!(path = ?entry.path(), version, snapshot, upload, part, locked, "cleared as lost");
    }
    Ok(ClearedList { cleared, away, spared, next: next.map(hex::encode) })
}

async fn find(request: &Request<'_>, from: Option<String>) -> Result<UnreadablePage> {
    let from = hex::decode(from.unwrap_or_default());
    let from = from.map_err(|_| Refusal::invalid("`from` must be the `next` of an earlier reply"))?;
    Ok(request.server.find_unreadable(from.into(), &[]).await?)
}

fn describe((suspect, verdict): &(Suspect, Verdict)) -> impl Iterator<Item = Unreadable> {
    let (state, disks) = match verdict {
        Verdict::Away(disks) => (UnreadableState::Away, disks.iter().copied().collect()),
        _ => (UnreadableState::Lost, Vec::new()),
    };
    let is_part = suspect.upload != 0;
    suspect.appearances.iter().map(move |appearance| Unreadable {
        state,
        kind: match appearance.kind() {
            AppearanceKind::Current => UnreadableKind::Current,
            AppearanceKind::OldVersion => UnreadableKind::OldVersion,
            AppearanceKind::Snapshot => UnreadableKind::Snapshot,
            AppearanceKind::Upload => UnreadableKind::Upload,
            AppearanceKind::Writer => UnreadableKind::Writer,
        },
        volume: suspect.volume.clone(),
        bucket: suspect.bucket.clone(),
        key: appearance.key.clone(),
        version: suspect.version.map(version_text),
        snapshot: Some(appearance.snapshot.clone()).filter(|name| !name.is_empty()),
        upload: is_part.then(|| hex::encode(suspect.upload.to_be_bytes())),
        part: is_part.then_some(suspect.part),
        size: suspect.size,
        locked: suspect.locked && appearance.kind() != AppearanceKind::Snapshot,
        disks: disks.clone(),
    })
}

/// As `unreadable_keys` has it.
fn short_name(unreadable: &Unreadable) -> String {
    unreadable.path()
        + match unreadable.kind {
            UnreadableKind::Current => "",
            UnreadableKind::OldVersion => " (an old version)",
            UnreadableKind::Snapshot => " (in a snapshot)",
            UnreadableKind::Upload => " (an unfinished upload)",
            UnreadableKind::Writer => " (being written)",
        }
}

fn findings(report: DiskReport) -> DiskFindings {
    let error = report.copies.as_ref().err().map(ToString::to_string);
    let copies = report.copies.unwrap_or_default();
    let damaged_blocks = copies.bad.iter().map(|bad| bad.offsets.len() as u64).sum();
    let (containers, garbage_bytes) = (copies.containers, copies.garbage_bytes);
    let found = Findings { id: report.disk, error, containers, garbage_bytes, damaged_blocks };
    DiskFindings { node: report.node, found }
}

fn sum_by_node(disks: &[DiskFindings]) -> Vec<Findings> {
    let mut nodes = BTreeMap::new();
    for DiskFindings { node, found } in disks {
        let sum = nodes.entry(node).or_insert_with(|| Findings { id: *node, ..Findings::default() });
        sum.error = sum.error.take().or_else(|| found.error.clone());
        sum.containers += found.containers;
        sum.garbage_bytes += found.garbage_bytes;
        sum.damaged_blocks += found.damaged_blocks;
    }
    nodes.into_values().collect()
}
