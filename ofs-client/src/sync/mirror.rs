//! The plain sync: copies what differs, and then deletes what only the target has.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::future::ready;

use futures::{TryStreamExt, stream};

use super::candidate::{Candidate, Check};
use super::entry::{Entry, Kind, is_directory};
use super::match_cache::MatchCache;
use super::pairs::{Pair, Scopes};
use super::sorter::Sorter;
use super::tree::Tree;
use super::{Event, Result, SyncError, Syncer};

/// Keys to delete from the target.
#[derive(Default)]
pub struct Deletions {
    files: Sorter<String>,
    /// Each comes before the one that holds it.
    folders: Sorter<Reverse<String>>,
    count: u64,
}

/// What copying has left to do.
#[derive(Default)]
pub struct Remaining {
    pub extra: Deletions,
    /// The keys for which something has to be deleted first.
    blocked: Scopes,
}

impl Deletions {
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.count += 1;
        if entry.is_folder() { self.folders.push(Reverse(entry.key)) } else { self.files.push(entry.key) }
    }
}

impl Syncer<'_> {
    /// Returns how many keys that the source lacks are left in the target.
    /// Nothing is deleted unless `must_exist` still exists when the source has been listed.
    pub(super) async fn mirror(&self, from: &Tree, must_exist: &Tree) -> Result<u64> {
        // A diff that was cut short cannot go on from what this leaves.
        self.state.clear_journal()?;
        self.backlog.begin_pass();
        let (cache, deletes) = (self.open_cache(true)?, self.options.delete);
        let Remaining { extra, blocked } =
            self.copy_all(from, &cache, Scopes::everything()?, Check::Bytes, deletes).await?;
        // No old file goes before the new ones would outlast a power cut.
        self.flush().await?;
        cache.close()?;
        self.record_source_id().await?;
        must_exist.check_exists().await?;
        self.check_no_failures(if deletes { "nothing was deleted" } else { "the target is not complete" })?;
        self.end_scrub().await?;
        let left = if deletes { 0 } else { extra.count };
        if deletes && extra.count > 0 {
            self.check_binding().await?;
            self.delete_all(extra, true).await?;
        }
        if deletes {
            self.copy_all(from, &self.open_cache(false)?, blocked, Check::Bytes, false).await?;
            self.flush().await?;
            self.check_no_failures("the target is not complete")?;
        }
        self.backlog.end_pass().map(|()| left)
    }

    async fn flush(&self) -> Result<()> {
        if self.options.dry_run { Ok(()) } else { self.target.flush().await }
    }

    pub(super) async fn copy_all(
        &self,
        from: &Tree,
        cache: &MatchCache,
        scopes: Scopes,
        check: Check,
        defers_blocked: bool,
    ) -> Result<Remaining> {
        let rest = RefCell::new(Remaining::default());
        let classify = |pair| match pair {
            Pair::Unknown(key, cause) => self.record_outcome(&key, Err(cause)).map(|()| None),
            Pair::OnlyTarget(target) => rest.borrow_mut().extra.add(target).map(|()| None),
            Pair::OnlySource(source) | Pair::Both(source, _) if source.kind == Kind::Special => {
                self.notice(format!("{:?} is skipped: it is neither a regular file nor a folder", source.key));
                Ok(None)
            }
            Pair::OnlySource(source) => Ok(Some(Candidate::new(source))),
            Pair::Both(source, target) => self.to_candidate(from, cache, source, target, check),
        };
        let work = async |candidate: Candidate| {
            let key = candidate.source.key.clone();
            match self.copy_unless_same(from, cache, candidate).await {
                Err(SyncError::InTheWay) if defers_blocked => rest.borrow_mut().blocked.add_key(&key),
                outcome => self.record_outcome(&key, outcome),
            }
        };
        let candidates = scopes.pairs(from, &self.target)?.try_filter_map(|pair| ready(classify(pair)));
        // A folder has its mode before anything is put in it.
        let files = candidates.try_filter_map(|candidate| async {
            let comes_first = self.target.is_local() && is_directory(&candidate.source.key);
            if comes_first { work(candidate).await.map(|()| None) } else { Ok(Some(candidate)) }
        });
        files.try_for_each_concurrent(self.options.jobs, &work).await?;
        Ok(rest.into_inner())
    }

    pub(super) async fn delete_all(&self, deletions: Deletions, emits: bool) -> Result<()> {
        let delete = async |key: String| {
            let outcome = if self.options.dry_run { Ok(()) } else { self.target.delete(&key).await };
            if outcome.is_ok() && emits {
                (self.emit)(Event::Deleted(&key));
            }
            self.record_outcome(&key, outcome)
        };
        stream::iter(deletions.files.sorted()?).try_for_each_concurrent(self.options.jobs, &delete).await?;
        stream::iter(deletions.folders.sorted()?).try_for_each(|Reverse(key)| delete(key)).await
    }
}
