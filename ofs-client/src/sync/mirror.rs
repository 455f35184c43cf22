//! The plain sync: copies what differs, and then deletes what only the target has.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::future::ready;

use futures::{TryStreamExt, stream};

use super::candidate::Candidate;
use super::ledger::Ledger;
use super::pairs::{Pair, Scopes};
use super::place::{Entry, Kind, Place, is_directory};
use super::sorter::Sorter;
use super::{Event, Result, SyncError, Syncer};

/// How much a key that is on both sides is doubted.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Its size tells, since a diff has vouched for it.
    Size,
    /// Its bytes must be shown to be the same.
    Bytes,
    /// So must its metadata, even where a store may have changed that in storing it.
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
        self.backlog.begin_pass();
        let (ledger, deletes) = (self.ledger(true)?, self.options.delete);
        let Rest { extra, blocked } =
            self.copy_all(from, &ledger, Scopes::everything()?, Doubt::Bytes, deletes).await?;
        // No old file goes before the new ones would outlast a power cut.
        self.settle().await?;
        ledger.close()?;
        self.record_origin().await?;
        witness.check_exists().await?;
        self.check_no_failures(if deletes { "nothing was deleted" } else { "the target is not complete" })?;
        self.end_probe().await?;
        let left = if deletes { 0 } else { extra.count };
        if deletes && extra.count > 0 {
            self.check_binding().await?;
            self.delete_all(extra, true).await?;
        }
        if deletes {
            self.copy_all(from, &self.ledger(false)?, blocked, Doubt::Bytes, false).await?;
            self.settle().await?;
            self.check_no_failures("the target is not complete")?;
        }
        self.backlog.end_pass().map(|()| left)
    }

    async fn settle(&self) -> Result<()> {
        if self.options.dry_run { Ok(()) } else { self.target.settle().await }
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
            Pair::OnlySource(source) => Ok(Some(Candidate::new(source))),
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
        // A folder has its mode before anything is put in it.
        let files = candidates.try_filter_map(|candidate| async {
            let comes_first = self.target.is_local() && is_directory(&candidate.source.key);
            if comes_first { work(candidate).await.map(|()| None) } else { Ok(Some(candidate)) }
        });
        files.try_for_each_concurrent(self.options.jobs, &work).await?;
        Ok(rest.into_inner())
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
