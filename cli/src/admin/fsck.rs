//! `o3 admin fsck` and `o3 admin clear-lost`. Both print as they go, so a long list takes no memory.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use o3_admin_api::*;
use serde::Serialize;

use super::Server;
use super::show::Show;
use super::wait::REMARK_INTERVAL;
use crate::output;

/// How often a step is tried, and the pause in between. They see it through a failover.
const ATTEMPTS: usize = 30;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub fn check(server: &Server) -> Result<()> {
    let FsckFindings { totals, list } = read_everything(server)?;
    let mut report = Report::begin(server, "unreadable")?;
    for_each_unreadable(server, list, |found| report.add(found))?;
    report.end(&totals)?;
    let mut complaint = vec!["the store is not clean".to_owned()];
    if totals.away_objects > 0 {
        complaint.push("What is away is not lost: bring back its nodes or disks, and delete nothing.".into());
    }
    if totals.lost_objects > 0 {
        complaint.push("What is lost can be uploaded again, or cleared with `o3 admin clear-lost`.".into());
    }
    ensure!(totals.clean, complaint.join("\n"));
    Ok(())
}

/// Says now and then how much is left.
fn read_everything(server: &Server) -> Result<FsckFindings> {
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(REMARK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // The caller may have no right to the status, and the namespace may take longer than the disks.
                let nodes = server.call_within(REMARK_INTERVAL, GetStatus {}).map(|it| it.nodes).unwrap_or_default();
                match nodes.iter().flat_map(|node| &node.disks).map(|disk| disk.unchecked_containers).sum::<u64>() {
                    0 => output::remark("still checking"),
                    left => output::remark(&format!("still checking: {} left to read", count(left, "container"))),
                }
            }
        });
        server.call_within(Duration::MAX, Fsck {})
    })
}

/// Shows what `clear` would remove.
pub fn preview(server: &Server) -> Result<()> {
    let cluster = server.call(GetStatus {})?.cluster;
    let first = step(server, || ListUnreadable { from: None })?;
    let (mut report, mut totals) = (Report::begin(server, "lost")?, LostTotals::default());
    for_each_unreadable(server, first, |found| {
        totals.away_objects += u64::from(found.state == UnreadableState::Away);
        if found.state == UnreadableState::Away { Ok(()) } else { report.add(totals.count(found)) }
    })?;
    report.end(&totals)?;
    let lost = count(totals.lost_objects, "lost object");
    ensure!(totals.lost_objects == 0, "nothing was cleared: to remove {lost} for good, add --confirm {cluster}");
    Ok(())
}

pub fn clear(server: &Server, confirm: &str) -> Result<()> {
    let call = |from: &Option<String>| step(server, || ClearLost { confirm: confirm.into(), from: from.clone() });
    let mut page = call(&None)?;
    let (mut report, mut totals) = (Report::begin(server, "cleared")?, LostTotals::default());
    // Clients may move lost data to where a pass has already been, so it goes on until a whole pass clears nothing.
    let (mut cleared_before, mut away, mut spared) = (0, 0, 0);
    let outcome = loop {
        page.cleared.iter().try_for_each(|cleared| report.add(totals.count(cleared)))?;
        (away, spared) = (away + page.away, spared + page.spared);
        if page.next.is_none() {
            totals.away_objects = std::mem::take(&mut away);
            if std::mem::replace(&mut cleared_before, totals.lost_objects) == totals.lost_objects {
                break Ok(());
            }
            spared = 0;
        }
        match call(&page.next) {
            Ok(next) => page = next,
            Err(error) => break Err(error),
        }
    };
    report.end(&totals)?;
    output::remark(&format!("Cleared {}", count(totals.lost_objects, "lost object")));
    outcome.context("stopped half way: run it again to go on")?;
    if spared > 0 {
        bail!("{} changed while being cleared: run `o3 admin fsck`, and then this again", count(spared, "object"));
    }
    Ok(())
}

fn for_each_unreadable(
    server: &Server,
    mut page: UnreadableList,
    mut visit: impl FnMut(&Unreadable) -> Result<()>,
) -> Result<()> {
    loop {
        page.unreadable.iter().try_for_each(&mut visit)?;
        let Some(next) = page.next else { return Ok(()) };
        page = step(server, || ListUnreadable { from: Some(next.clone()) })?;
    }
}

fn step<C: Call>(server: &Server, call: impl Fn() -> C) -> Result<C::Reply> {
    for _ in 1..ATTEMPTS {
        match server.call_within(Duration::MAX, call()) {
            Err(error) if error.downcast_ref().is_some_and(ofs_client::Error::is_transient) => {
                output::remark(&format!("trying again: {error:#}"));
                std::thread::sleep(RETRY_PAUSE);
            }
            reply => return reply,
        }
    }
    server.call_within(Duration::MAX, call())
}

/// A list and then its totals: as lines, or as one JSON object.
struct Report {
    is_json: bool,
    /// The last entry of the JSON, which gets its comma once another follows.
    held: Option<String>,
}

impl Report {
    fn begin(server: &Server, list: &str) -> Result<Self> {
        if server.json {
            output::print(&format!("{{\n  \"{list}\": ["))?;
        }
        Ok(Self { is_json: server.json, held: None })
    }

    fn add(&mut self, entry: &Unreadable) -> Result<()> {
        if !self.is_json {
            return output::print(&output::printable(&line(entry)));
        }
        let before = self.held.replace(serde_json::to_string(entry)?);
        before.map_or(Ok(()), |before| output::print(&format!("    {before},")))
    }

    fn end(self, totals: &(impl Show + Serialize)) -> Result<()> {
        if !self.is_json {
            return totals.show().map_or(Ok(()), |text| output::print(&text));
        }
        self.held.map_or(Ok(()), |last| output::print(&format!("    {last}")))?;
        output::print(&format!("  ],{}", serde_json::to_string_pretty(totals)?.trim_start_matches('{')))
    }
}

fn line(entry: &Unreadable) -> String {
    let disks: Vec<_> = entry.disks.iter().map(u64::to_string).collect();
    let details = [
        entry.version.as_ref().map(|id| format!("version {id}")),
        (entry.kind == UnreadableKind::OldVersion).then(|| "not current".into()),
        entry.snapshot.as_ref().map(|name| format!("snapshot {name}")),
        entry.upload.as_ref().zip(entry.part).map(|(id, part)| format!("part {part} of upload {id}")),
        (entry.kind == UnreadableKind::Writer).then(|| "being written".into()),
        entry.locked.then(|| "locked".into()),
        Some(ByteSize(entry.size).to_string()),
        (!disks.is_empty()).then(|| format!("on disk {}", disks.join(" or "))),
    ];
    let state = if entry.state == UnreadableState::Lost { "lost" } else { "away" };
    format!("{state}  {}  ({})", entry.path(), Vec::from_iter(details.into_iter().flatten()).join(", "))
}

#[derive(Default, Serialize)]
struct LostTotals {
    lost_objects: u64,
    locked_objects: u64,
    away_objects: u64,
}

impl LostTotals {
    fn count<'a>(&mut self, lost: &'a Unreadable) -> &'a Unreadable {
        self.lost_objects += 1;
        self.locked_objects += u64::from(lost.locked);
        lost
    }
}

impl Show for LostTotals {
    fn show(&self) -> Option<String> {
        let lost = format!("{}, {} of them locked", count(self.lost_objects, "object"), self.locked_objects);
        let away =
            (self.away_objects > 0).then(|| ("Away", format!("{}, left alone", count(self.away_objects, "object"))));
        Some(output::fields([("Lost", lost)].into_iter().chain(away)))
    }
}

impl Show for FsckTotals {
    fn show(&self) -> Option<String> {
        let reclaiming =
            format!("{}, {} of garbage", count(self.dead_contents, "deleted content"), ByteSize(self.garbage_bytes));
        let mut lines =
            vec![("Objects", format!("{}, {}", self.objects, ByteSize(self.bytes))), ("To reclaim", reclaiming)];
        lines.extend(self.problems.iter().map(|problem| ("Problem", problem.clone())));
        for node in &self.nodes {
            lines.push(("Node", summarize(node)));
            let disks: Vec<_> = self.disks.iter().filter(|disk| disk.node == node.id).collect();
            if disks.len() > 1 {
                lines.extend(disks.iter().map(|disk| ("  Disk", summarize(&disk.found))));
            }
        }
        // A server of 0.4 does not tell the two apart.
        let away_or_lost = self.unreadable_objects - self.away_objects - self.lost_objects;
        let counts = [("Away", self.away_objects), ("Lost", self.lost_objects), ("Away or lost", away_or_lost)];
        lines.extend(counts.into_iter().filter(|(_, it)| *it > 0).map(|(state, it)| (state, count(it, "object"))));
        lines.extend(self.clean.then(|| ("Result", "clean".into())));
        Some(output::fields(lines))
    }
}

fn summarize(Findings { id, error, containers, damaged_blocks, .. }: &Findings) -> String {
    let found =
        || format!("{}, {} damaged or missing", count(*containers, "container"), count(*damaged_blocks, "block"));
    format!("{id}: {}", error.clone().unwrap_or_else(found))
}
