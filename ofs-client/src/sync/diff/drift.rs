//! Whether the target equals a snapshot of the source.
//!
//! A target in Ozonide gets a mark when it does: a snapshot of its own, whose name says which one it equals. After that
//! only what has changed in it since needs to be compared.

use std::collections::HashSet;
use std::future::ready;

use futures::{StreamExt, TryStreamExt};

use super::plan::rename_hash;
use crate::sync::checksum::short_hash;
use crate::sync::compare::compare_listed;
use crate::sync::entry::Entry;
use crate::sync::error::{Result, SyncError, unless_refused};
use crate::sync::match_cache::{MatchCache, Matches};
use crate::sync::pairs::{Pair, Scopes};
use crate::sync::syncer::Syncer;
use crate::sync::tree::Tree;
use crate::{Change, ErrorKind, Snapshot};

const MAX_EXAMPLES: usize = 5;

/// Where a diff finds the target.
pub struct Start {
    /// It is what the diff leads to already.
    pub is_at_end: bool,
    /// No key of it was taken on trust.
    pub is_exact: bool,
}

impl Syncer<'_> {
    /// With `quick`, a target that has no mark is compared only at the paths in the diff of those two snapshots.
    pub(super) async fn find_start(
        &self,
        from: &Snapshot,
        to: &Snapshot,
        quick: Option<[&Snapshot; 2]>,
    ) -> Result<Start> {
        let marks = self.marks().await?;
        let mark = |snapshot| Some(self.mark_name(snapshot)).filter(|name| marks.contains(name));
        let mut guesses = [(from, false), (to, true)];
        if mark(to).is_some() {
            guesses.reverse();
        }
        let mut first_drift = None;
        // If the first guess has a mark, the second would need all keys to be compared, which is not worth it.
        for (snapshot, is_at_end) in guesses.into_iter().take(if mark(from).is_some() { 1 } else { 2 }) {
            match self.check_target(snapshot, quick, mark(snapshot)).await {
                Err(drift @ SyncError::Drifted { .. }) => first_drift = first_drift.or(Some(drift)),
                checked => return checked.map(|is_exact| Start { is_at_end, is_exact }),
            }
        }
        Err(first_drift.unwrap_or(SyncError::Changed))
    }

    /// Whether the target has a mark for this snapshot, and has not drifted from it. Drift is an error unless it may be repaired.
    pub(in crate::sync) async fn is_marked_as(&self, snapshot: &Snapshot) -> Result<bool> {
        let mark = self.mark_name(snapshot);
        if !self.marks().await?.contains(&mark) {
            return Ok(false);
        }
        match self.check_target(snapshot, None, Some(mark)).await {
            Err(SyncError::Drifted { .. }) if self.options.delete => Ok(false),
            checked => Ok(checked? && self.backlog.is_empty() && !self.is_scrubbing()),
        }
    }

    /// Fails if the target has drifted, and otherwise says whether that is sure of every key.
    pub(super) async fn check_target(
        &self,
        snapshot: &Snapshot,
        quick: Option<[&Snapshot; 2]>,
        mark: Option<String>,
    ) -> Result<bool> {
        let (scopes, is_exact) = match (mark, quick) {
            (Some(mark), _) => (touched(&self.target, &mark, "", &HashSet::new()).await?, true),
            (None, Some([from, to])) => (touched(&self.source, &from.name, &to.name, &HashSet::new()).await?, false),
            (None, None) => (None, true),
        };
        self.check_keys(snapshot, scopes).await.map(|()| is_exact)
    }

    /// With no scopes, all keys are compared. Those that differ only in their details join the backlog.
    async fn check_keys(&self, snapshot: &Snapshot, scopes: Option<Scopes>) -> Result<()> {
        let (wanted, cache) = (self.source.at(&snapshot.name)?, self.open_cache(scopes.is_none())?);
        let mut backlog = self.backlog.keys()?;
        let mut check = |pair: Pair| {
            let mut verdict = None;
            if let Pair::OnlySource(source) | Pair::Both(source, _) = &pair {
                while backlog.peek().is_some_and(|key| *key < source.key) {
                    backlog.next().transpose()?;
                }
                if backlog.peek() == Some(&source.key) {
                    return Ok(None);
                }
            }
            if let Pair::Both(source, target) = &pair {
                let known = cache.look_up(source)?;
                verdict = compare_listed(&cache, &known, source, target)?;
                self.check_details(&cache, &known, source, target)?;
            }
            Ok((verdict != Some(true)).then(|| self.describe_drift(&wanted, &cache, pair, verdict.is_none())))
        };
        let pairs = scopes.map_or_else(Scopes::everything, Ok)?.pairs(&wanted, &self.target)?;
        let found = pairs.try_filter_map(|pair| ready(check(pair))).try_buffer_unordered(self.options.jobs);
        let examples: Vec<_> = found.try_filter_map(|found| ready(Ok(found))).take(MAX_EXAMPLES).try_collect().await?;
        self.source.top_of(&snapshot.name)?.check_exists().await?;
        if !examples.is_empty() {
            return Err(SyncError::Drifted { snapshot: snapshot.name.clone(), examples });
        }
        cache.close()
    }

    fn check_details(&self, cache: &MatchCache, known: &Matches, source: &Entry, target: &Entry) -> Result<()> {
        let is_shown = self.shows_details(source, target);
        match self.have_same_details(source, target) {
            Ok(true) => Ok(()),
            Ok(false) if !is_shown && cache.has_same_details(known, source, target) => {
                cache.remember_details(source, target)
            }
            Ok(false) if !is_shown => Ok(()),
            _ => self.backlog.add(&source.key),
        }
    }

    async fn describe_drift(
        &self,
        wanted: &Tree,
        cache: &MatchCache,
        pair: Pair,
        may_be_same: bool,
    ) -> Result<Option<String>> {
        let (key, drift) = match pair {
            Pair::Unknown(key, cause) => return Err(cause.at(key)),
            Pair::OnlyTarget(target) => (target.key, "is extra"),
            // What the target cannot hold was reported when it was to be copied.
            Pair::OnlySource(source) | Pair::Both(source, _)
                if self.target.check_fits(&source.key, source.size).is_err() =>
            {
                return Ok(None);
            }
            Pair::OnlySource(source) => match &self.target {
                Tree::Local(local) if local.is_blocked(&source.key).await? => return Ok(None),
                _ => (source.key, "is missing"),
            },
            Pair::Both(source, target) => {
                if may_be_same && self.have_same_bytes(wanted, cache, [&source, &target]).await? {
                    return Ok(None);
                }
                (source.key, "has other bytes")
            }
        };
        Ok(Some(format!("{key:?} {drift}")))
    }

    /// Tells a snapshot of the source from any other, even one that has had its name.
    pub(super) fn snapshot_id(&self, snapshot: &Snapshot) -> String {
        short_hash(&[&self.source.to_string(), &snapshot.name, &snapshot.created_ms.to_string()])
    }

    fn mark_prefix(&self) -> String {
        format!("sync-{}-", short_hash(&[&self.target.to_string()]))
    }

    fn mark_name(&self, snapshot: &Snapshot) -> String {
        // What the target equals depends on what was left behind.
        self.mark_prefix() + &short_hash(&[&self.snapshot_id(snapshot), &format!("{:?}", self.options.waivers)])
    }

    /// A caller who may not list the target's snapshots has made none.
    async fn marks(&self) -> Result<Vec<String>> {
        let (start, all) = (self.mark_prefix(), unless_refused(self.target.snapshots().await)?.unwrap_or_default());
        Ok(all.into_iter().map(|snapshot| snapshot.name).filter(|name| name.starts_with(&start)).collect())
    }

    /// Gives the target a new mark in place of its old one. It first checks what has changed since that, but for the
    /// `renamed` directories, or with none all keys, so that what others wrote meanwhile is not vouched for.
    pub(super) async fn mark(&self, snapshot: &Snapshot, renamed: Option<HashSet<u128>>) -> Result<()> {
        let Some((fs, path)) = self.target.as_ozonide() else { return Ok(()) };
        let (bucket, name, temporary) = (path.bucket()?, self.mark_name(snapshot), self.mark_prefix() + "new");
        let (temporaries, old): (Vec<_>, Vec<_>) = self.marks().await?.into_iter().partition(|old| *old == temporary);
        let delete = async |names: &[String]| {
            for name in names {
                fs.delete_snapshot(&bucket, name).await?;
            }
            Ok::<_, SyncError>(())
        };
        let replace = async {
            delete(&temporaries).await?;
            // Only the backlog tells what is left to do, and a mark is believed without it.
            if !self.backlog.is_empty() {
                return delete(&old).await;
            }
            fs.create_snapshot(&bucket, Some(&temporary)).await?;
            let scopes = match (&old[..], &renamed) {
                ([old], Some(renamed)) => touched(&self.target, old, &temporary, renamed).await?,
                _ => None,
            };
            if let Err(error) = self.check_keys(snapshot, scopes).await {
                return delete(std::slice::from_ref(&temporary)).await.and(Err(error));
            }
            delete(&old).await?;
            Ok(fs.rename_snapshot(&bucket, &temporary, &name).await?)
        };
        match replace.await {
            Err(error) if !error.is_transient() && !matches!(error, SyncError::Drifted { .. }) => {
                self.notice(format!("the target cannot be marked, so the next diff may compare all its keys: {error}"));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

/// The paths in a diff, as both its sides name them. Absent if neither side has the directory.
async fn touched(tree: &Tree, from: &str, to: &str, known_renames: &HashSet<u128>) -> Result<Option<Scopes>> {
    let (fs, path) = tree.with_snapshots()?;
    let (mut scopes, mut differences) = (Scopes::default(), fs.diff_snapshots(path, from, to));
    while let Some(found) = differences.next().await {
        let found = match found {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        if found.change == Change::Rename && known_renames.contains(&rename_hash(&found.path, &found.new_path)) {
            continue;
        }
        for path in [&found.path, &found.new_path] {
            if found.change == Change::Modify { scopes.add_key(path)? } else { scopes.add(path)? }
        }
    }
    Ok(Some(scopes))
}
