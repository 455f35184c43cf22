//! The plain sync: copies what differs, and then deletes what only the target has.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::future::ready;

use futures::{TryStreamExt, stream};

use super::compare::at_a_glance;
use super::ledger::Ledger;
use super::pairs::{Pair, Scopes};
use super::place::{Entry, Kind, Place};
use super::sorter::Sorter;
use super::{Event, Result, SyncError, Syncer};

/// How much a key that is on both sides is doubted.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Its size tells, since a diff has vouched for it.
    Size,
    /// Its bytes must be shown to be the same, and its metadata too if the source's object is not the older.
    Bytes,
    /// Its metadata must be, whatever the times.
    Metadata,
}

/// Keys to delete from the target.
#[derive(Default)]
pub struct Doomed {
    files: Sorter<String>,
    /// Each comes before the one that holds it.
    folders: Sorter<Reverse<String>>,
    count: u64,
}

/// What copying has left to do.
#[derive(Default)]
pub struct Rest {
    pub extra: Doomed,
    /// The keys for which something has to be deleted first.
    blocked: Scopes,
}

/// A key to copy, unless it turns out to be the same as the target's.
struct Candidate {
    source: Entry,
    target: Option<Entry>,
    has_same_bytes: bool,
    doubts_metadata: bool,
}

impl Doomed {
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.count += 1;
        if entry.is_folder() { self.folders.push(Reverse(entry.key)) } else { self.files.push(entry.key) }
    }
}

impl Syncer<'_> {
    /// Returns how many keys that the source lacks are left in the target.
    /// Nothing is deleted unless `witness` still exists when the source has been listed.
    pub(super) async fn mirror(&self, from: &Place, witness: &Place) -> Result<u64> {
        // A diff that was cut short cannot go on from what this leaves.
        self.state.clear_journal()?;
        let (ledger, deletes) = (Ledger::open(&self.state, true)?, self.options.delete);
        let Rest { extra, blocked } =
            self.copy_all(from, &ledger, Scopes::everything()?, Doubt::Bytes, deletes).await?;
        ledger.close()?;
        witness.check_exists().await?;
        self.check_no_failures(if deletes { "nothing was deleted" } else { "the target is not complete" })?;
        if !deletes {
            return Ok(extra.count);
        }
        self.delete_all(extra, true).await?;
        self.copy_all(from, &Ledger::open(&self.state, false)?, blocked, Doubt::Bytes, false).await?;
        self.check_no_failures("the target is not complete").map(|()| 0)
    }

    pub(super) async fn copy_all(
        &self,
        from: &Place,
        ledger: &Ledger,
        scopes: Scopes,
        doubt: Doubt,
        defers_blocked: bool,
    ) -> Result<Rest> {
        let rest = RefCell::new(Rest::default());
        let sift = |pair| match pair {
            Pair::Unknown(key, cause) => self.carry_on(&key, Err(cause)).map(|()| None),
            Pair::OnlyTarget(target) => rest.borrow_mut().extra.add(target).map(|()| None),
            Pair::OnlySource(source) | Pair::Both(source, _) if source.kind == Kind::Special => {
                self.notice(format!("{:?} is skipped: it is neither a regular file nor a folder", source.key));
                Ok(None)
            }
            Pair::OnlySource(source) => {
                Ok(Some(Candidate { source, target: None, has_same_bytes: false, doubts_metadata: false }))
            }
            Pair::Both(source, target) => self.doubt(from, ledger, source, target, doubt),
        };
        let work = async |candidate: Candidate| {
            let key = candidate.source.key.clone();
            match self.copy_unless_same(from, ledger, candidate).await {
                Err(SyncError::InTheWay) if defers_blocked => rest.borrow_mut().blocked.add_key(&key),
                outcome => self.carry_on(&key, outcome),
            }
        };
        let candidates = scopes.pairs(from, &self.target)?.try_filter_map(|pair| ready(sift(pair)));
        candidates.try_for_each_concurrent(self.options.jobs, work).await?;
        Ok(rest.into_inner())
    }

    fn doubt(
        &self,
        from: &Place,
        ledger: &Ledger,
        source: Entry,
        target: Entry,
        doubt: Doubt,
    ) -> Result<Option<Candidate>> {
        let verdict = match doubt {
            Doubt::Size if source.size == target.size && target.kind != Kind::Special => {
                ledger.learn(&source, &target).map(|()| Some(true))?
            }
            _ => at_a_glance(ledger, &source, &target)?,
        };
        let is_newer = doubt == Doubt::Bytes && source.modified >= target.modified;
        let doubts_metadata = (is_newer || doubt == Doubt::Metadata) && !from.is_local() && !self.target.is_local();
        if verdict == Some(true) && !doubts_metadata {
            if !source.is_folder() {
                (self.tell)(Event::Unchanged);
            }
            return Ok(None);
        }
        let target = Some(target).filter(|_| verdict != Some(false));
        Ok(Some(Candidate { source, target, has_same_bytes: verdict == Some(true), doubts_metadata }))
    }

    async fn copy_unless_same(&self, from: &Place, ledger: &Ledger, candidate: Candidate) -> Result<()> {
        let Candidate { source, target, has_same_bytes, doubts_metadata } = candidate;
        if let Some(pair) = target.as_ref().map(|target| [&source, target])
            && (!doubts_metadata || self.have_same_metadata(from, pair).await?)
            && (has_same_bytes || self.have_same_bytes(from, ledger, pair).await?)
        {
            (self.tell)(Event::Unchanged);
            return Ok(());
        }
        self.copy(from, ledger, source).await
    }

    pub(super) async fn delete_all(&self, doomed: Doomed, tells: bool) -> Result<()> {
        let delete = async |key: String| {
            let outcome = if self.options.dry_run { Ok(()) } else { self.target.delete(&key).await };
            if outcome.is_ok() && tells {
                (self.tell)(Event::Deleted(&key));
            }
            self.carry_on(&key, outcome)
        };
        stream::iter(doomed.files.sorted()?).try_for_each_concurrent(self.options.jobs, &delete).await?;
        stream::iter(doomed.folders.sorted()?).try_for_each(|Reverse(key)| delete(key)).await
    }
}
