//! Shows a sync's events, and adds them up.

use std::cell::RefCell;

use anyhow::Result;
use bytesize::ByteSize;
use ofs_client::sync::Event;
use serde::Serialize;
use serde_json::json;

use crate::fs::{Reporter, with_status};
use crate::output::printable;

pub struct Progress<'a> {
    reporter: &'a Reporter,
    is_verbose: bool,
    is_dry_run: bool,
    is_following: bool,
    totals: RefCell<Totals>,
    /// The snapshot that the target last equalled.
    reached: RefCell<Option<String>>,
}

#[derive(Default, PartialEq, Serialize)]
struct Totals {
    copied: u64,
    bytes: u64,
    renamed: u64,
    deleted: u64,
    updated: u64,
    unchanged: u64,
    failed: u64,
    unverified: u64,
}

impl<'a> Progress<'a> {
    pub fn new(reporter: &'a Reporter, is_verbose: bool, is_dry_run: bool, is_following: bool) -> Self {
        Self { reporter, is_verbose, is_dry_run, is_following, totals: RefCell::default(), reached: RefCell::default() }
    }

    /// A sync goes on even if no one reads what it prints.
    pub fn show(&self, event: Event) {
        let (mut totals, progress) = (self.totals.borrow_mut(), &self.reporter.progress);
        match event {
            Event::Found(bytes) => progress.inc_length(bytes),
            Event::Moved(bytes) => progress.inc(bytes),
            Event::Unchanged => totals.unchanged += 1,
            Event::Unverified => totals.unverified += 1,
            Event::Copied(key, size) => {
                totals.bytes += size;
                self.step(&mut totals.copied, "copy", key, None);
            }
            Event::Updated(key) => self.step(&mut totals.updated, "update", key, None),
            Event::Deleted(key) => self.step(&mut totals.deleted, "delete", key, None),
            Event::Renamed(key, new_key) => self.step(&mut totals.renamed, "rename", key, Some(new_key)),
            Event::Failed(key, error) => {
                totals.failed += 1;
                self.reporter.fail(&with_status(error).context(key.to_owned()));
            }
            Event::Notice(text) => self.reporter.remark(&text),
            Event::Reached(name) => {
                drop(totals);
                self.reached.replace(Some(name.into()));
                if self.is_following {
                    let _ = self.finish(true);
                }
            }
        }
    }

    fn step(&self, count: &mut u64, action: &str, key: &str, new_key: Option<&str>) {
        *count += 1;
        let json = || json!({ "action": action, "key": key, "new_key": new_key });
        let text =
            || printable(&format!("{action} {key}{}", new_key.map(|new| format!(" -> {new}")).unwrap_or_default()));
        let _ = if self.is_verbose { self.reporter.show(json, text) } else { self.reporter.record(json) };
    }

    /// Prints the totals, and starts them afresh.
    pub fn finish(&self, has_succeeded: bool) -> Result<()> {
        let (totals, reached) = (self.totals.take(), self.reached.borrow());
        if !has_succeeded && totals == Totals::default() {
            return Ok(());
        }
        let Totals { copied, bytes, renamed, deleted, updated, unchanged, failed, unverified } = totals;
        let mut text = format!("{copied} copied ({}), {renamed} renamed, {deleted} deleted", ByteSize(bytes));
        let others = [(updated, "updated"), (unchanged, "unchanged"), (failed, "failed")];
        for (count, what) in others.into_iter().chain([(unverified, "with no checksum to verify")]) {
            if count > 0 {
                text += &format!(", {count} {what}");
            }
        }
        text.extend(reached.as_ref().map(|name| format!("; the target is at {name}")));
        text.extend(self.is_dry_run.then_some(" (dry run)"));
        self.reporter.show(|| json!({ "totals": totals, "snapshot": *reached }), || printable(&text))
    }
}
