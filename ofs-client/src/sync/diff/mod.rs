//! Takes a target from one snapshot of the source to another, by the diff between them.
//!
//! It goes in three stages. All that is deleted or renamed leaves its place; what had to wait for that arrives at its
//! new one; and what is new or changed is copied. A journal has the stage, so a run that was killed can be repeated.

mod drift;
mod moves;
mod plan;

use std::collections::HashSet;

use futures::TryStreamExt;

use self::plan::Plan;
use super::candidate::Check;
use super::checksum::short_hash;
use super::entry::is_directory;
use super::pairs::Scopes;
use super::state::{Journal, Stage};
use super::{Event, Result, SyncError, Syncer};
use crate::{Change, Snapshot};

const UNFINISHED: &str = "the diff is unfinished: run the same command again";

impl Syncer<'_> {
    /// A plain sync from a snapshot. Returns how many keys that the source lacks are left in the target.
    pub(super) async fn mirror_snapshot(&self, snapshot: &Snapshot) -> Result<u64> {
        let extra = self.mirror(&self.source.at(&snapshot.name)?, &self.source.top_of(&snapshot.name)?).await?;
        if extra > 0 {
            self.notice(format!("the target has {extra} keys that the snapshot lacks, so no diff can start from it"));
        } else if !self.options.dry_run {
            self.finish_at(snapshot, true, None).await?;
        }
        Ok(extra)
    }

    pub(super) async fn sync_diff(&self, from: &Snapshot, to: &Snapshot, is_quick: bool) -> Result<()> {
        // The diff of a directory that has been renamed or removed would empty the target.
        self.source.at(&to.name)?.check_exists().await?;
        let id = short_hash(&[&self.snapshot_id(from), &self.snapshot_id(to)]);
        let quick = is_quick.then_some([from, to]);
        let (journal, start) = match self.state.journal()? {
            Some(journal) if journal.id == id => (journal, None),
            Some(Journal { from, to, .. }) => {
                let advice = "finish that first, or start afresh with --snapshot and --delete";
                return Err(SyncError::Unusable(format!("the diff from {from} to {to} was cut short: {advice}")));
            }
            None => {
                let start = self.find_start(from, to, quick).await?;
                if start.is_at_end {
                    self.copy_changes(Default::default(), Check::Bytes, &to.name).await?;
                    return self.finish_at(to, start.is_exact, Some(HashSet::new())).await;
                }
                (Journal { from: from.name.clone(), to: to.name.clone(), id, stage: Stage::Leaving }, Some(start))
            }
        };
        if self.options.dry_run {
            return self.emit_diff(from, to).await;
        }
        let renamed = self.apply(journal, start.is_none()).await?;
        let is_exact = match start {
            Some(start) => start.is_exact,
            // Anything may have happened to the target since the run that was cut short.
            None => match self.check_target(to, quick, None).await {
                Err(drift @ SyncError::Drifted { .. }) => return self.state.clear_journal().and(Err(drift)),
                checked => checked?,
            },
        };
        self.finish_at(to, is_exact, Some(renamed)).await
    }

    /// Returns `Plan::renamed_directories`.
    async fn apply(&self, mut journal: Journal, is_resumed: bool) -> Result<HashSet<u128>> {
        let (before, after) = (self.source.at(&journal.from)?, self.source.at(&journal.to)?);
        let (fs, path) = self.source.with_snapshots()?;
        let staging = format!(".o3-sync-{}/", journal.id);
        // Only Ozonide can rename a directory and be sure to have all that belongs in it.
        let trusts_renames = !is_resumed && self.target.as_ozonide().is_some() && self.backlog.is_empty();
        let differences = fs.diff_snapshots(path, &journal.from, &journal.to);
        let plan = Plan::new(differences, &staging, trusts_renames, self.target.is_local()).await?;
        let Plan { leaving, arriving, modified, mut incomplete, renamed_directories } = plan;

        for (stage, moves, next) in
            [(Stage::Leaving, leaving, Stage::Arriving), (Stage::Arriving, arriving, Stage::Copying)]
        {
            if journal.stage != stage {
                continue;
            }
            if !moves.is_empty() {
                self.state.set_journal(&journal)?;
                self.move_all(moves, stage, [&before, &after], &mut incomplete).await?;
                if stage == Stage::Arriving {
                    self.remove(&staging).await?;
                }
                self.check_no_failures(UNFINISHED)?;
                self.target.flush().await?;
            }
            journal.stage = next;
        }
        self.state.set_journal(&journal)?;
        // No check for drift has vouched for what a run that was cut short has left.
        let check = if is_resumed { Check::Bytes } else { Check::Size };
        self.copy_changes([modified, incomplete], check, &journal.to).await?;
        Ok(renamed_directories)
    }

    async fn copy_changes(&self, [mut modified, mut incomplete]: [Scopes; 2], check: Check, name: &str) -> Result<()> {
        self.backlog.keys()?.try_for_each(|key| modified.add_key(&key?))?;
        if self.is_scrubbing() {
            incomplete.add("")?;
        }
        self.backlog.begin_pass();
        let (after, cache) = (&self.source.at(name)?, self.open_cache(false)?);
        let unmarked = self.copy_all(after, &cache, modified, Check::Metadata, false).await?.extra;
        // Or a changed file of the same size would next be cached as the same.
        self.check_no_failures(UNFINISHED)?;
        let check = if self.backlog.is_empty() && !self.is_scrubbing() { check } else { Check::Bytes };
        self.copy_all(after, &cache, incomplete, check, false).await?;
        cache.close()?;
        self.source.top_of(name)?.check_exists().await?;
        // These are the objects that stood for directories, and no longer do.
        self.delete_all(unmarked, true).await?;
        self.check_no_failures(UNFINISHED)?;
        self.target.flush().await?;
        self.record_source_id().await?;
        self.end_scrub().await?;
        self.backlog.end_pass()
    }

    async fn emit_diff(&self, from: &Snapshot, to: &Snapshot) -> Result<()> {
        let ((fs, path), after) = (self.source.with_snapshots()?, &self.source.at(&to.name)?);
        let differences = fs.diff_snapshots(path, &from.name, &to.name).err_into();
        let emit = |found: crate::Difference| async move {
            match found.change {
                Change::Delete => (self.emit)(Event::Deleted(&found.path)),
                Change::Rename => (self.emit)(Event::Renamed(&found.path, &found.new_path)),
                Change::Modify if is_directory(&found.path) => {}
                Change::Modify | Change::Create => {
                    let size = after.find(&found.new_path).await?.map_or(0, |entry| entry.size);
                    (self.emit)(Event::Copied(&found.new_path, size));
                }
            }
            Ok(())
        };
        differences.try_for_each_concurrent(self.options.jobs, emit).await
    }

    /// `renamed` is as for `mark`.
    async fn finish_at(&self, snapshot: &Snapshot, is_exact: bool, renamed: Option<HashSet<u128>>) -> Result<()> {
        let may_mark = is_exact && !self.options.dry_run && self.status.doubt_of_source.borrow().is_none();
        match if may_mark { self.mark(snapshot, renamed).await } else { Ok(()) } {
            Err(drift @ SyncError::Drifted { .. }) => return self.state.clear_journal().and(Err(drift)),
            marked => marked.and_then(|()| self.state.clear_journal())?,
        }
        (self.emit)(Event::Reached(&snapshot.name));
        Ok(())
    }
}
