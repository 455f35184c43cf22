//! Whether the target equals a snapshot of the source.
//!
//! A target in Ozonide gets a mark when it does: a snapshot of its own, whose name says which one it equals. After that
//! only what has changed in it since needs to be compared.

use std::collections::HashSet;
use std::future::ready;

use futures::{StreamExt, TryStreamExt};

use super::plan::rename_hash;
use crate::sync::compare::at_a_glance;
use crate::sync::ledger::{Known, Ledger};
use crate::sync::pairs::{Pair, Scopes};
use crate::sync::place::{Entry, Place};
use crate::sync::{Result, SyncError, Syncer, short_hash};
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

    /// Whether the target has a mark for this snapshot, and has not drifted from it. Drift is an error unless it may be mended.
    pub(in crate::sync) async fn is_marked_as(&self, snapshot: &Snapshot) -> Result<bool> {
        let mark = self.mark_name(snapshot);
        if !self.marks().await?.contains(&mark) {
            return Ok(false);
        }
        match self.check_target(snapshot, None, Some(mark)).await {
            Err(SyncError::Drifted { .. }) if self.options.delete => Ok(false),
            checked => Ok(checked? && self.backlog.is_empty() && !self.is_probing()),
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
        let (wanted, ledger) = (self.source.at(&snapshot.name)?, self.ledger(scopes.is_none())?);
        let mut backlog = self.backlog.keys()?;
        let mut glance = |pair: Pair| {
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
                let known = ledger.look_up(source)?;
                verdict = at_a_glance(&ledger, &known, source, target)?;
                self.check_details(&ledger, &known, source, target)?;
            }
            Ok((verdict != Some(true)).then(|| self.describe_drift(&wanted, &ledger, pair, verdict.is_none())))
        };
        let pairs = scopes.map_or_else(Scopes::everything, Ok)?.pairs(&wanted, &self.target)?;
        let found = pairs.try_filter_map(|pair| ready(glance(pair))).try_buffer_unordered(self.options.jobs);
        let examples: Vec<_> = found.try_filter_map(|found| ready(Ok(found))).take(MAX_EXAMPLES).try_collect().await?;
        self.source.top_of(&snapshot.name)?.check_exists().await?;
        if !examples.is_empty() {
            return Err(SyncError::Drifted { snapshot: snapshot.name.clone(), examples });
        }
        ledger.close()
    }

    fn check_details(&self, ledger: &Ledger, known: &Known, source: &Entry, target: &Entry) -> Result<()> {
        let is_shown = self.shows_details(source, target);
        match self.have_same_details(source, target) {
            Ok(true) => Ok(()),
            Ok(false) if !is_shown && ledger.has_same_details(known, source, target) => {
                ledger.learn_details(source, target)
            }
            Ok(false) if !is_shown => Ok(()),
            _ => self.backlog.add(&source.key),
        }
    }

    async fn describe_drift(
        &self,
        wanted: &Place,
        ledger: &Ledger,
        pair: Pair,
        may_be_same: bool,
    ) -> Result<Option<String>> {
        let (key, drift) = match pair {
            Pair::Unknown(key, cause) => return Err(cause.at(key)),
            Pair::OnlyTarget(target) => (target.key, "is extra"),
            // What the target cannot hold was told of when it was to be copied.
            Pair::OnlySource(source) | Pair::Both(source, _)
                if self.target.check_fits(&source.key, source.size).is_err() =>
            {
                return Ok(None);
            }
            Pair::OnlySource(source) => match &self.target {
                Place::Local(local) if local.is_blocked(&source.key).await? => return Ok(None),
                _ => (source.key, "is missing"),
            },
            Pair::Both(source, target) => {
                if may_be_same && self.have_same_bytes(wanted, ledger, [&source, &target]).await? {
                    return Ok(None);
                }
                (source.key, "has other bytes")
            }
        };
        Ok(Some(format!("{key:?} {drift}")))
    }

    fn mark_start(&self) -> String {
        format!("sync-{}-", short_hash(&[&self.target.to_string()]))
    }

    fn mark_name(&self, snapshot: &Snapshot) -> String {
        // What the target equals depends on what was left behind.
        self.mark_start() + &short_hash(&[&self.snapshot_id(snapshot), &format!("{:?}", self.options.waivers)])
    }

    /// A caller who may not list the target's snapshots has made none.
    async fn marks(&self) -> Result<Vec<String>> {
        let (start, all) = match self.snapshots(&self.target).await {
            Err(error) if !error.is_transient() => return Ok(Vec::new()),
            all => (self.mark_start(), all?),
        };
        Ok(all.into_iter().map(|snapshot| snapshot.name).filter(|name| name.starts_with(&start)).collect())
    }

    /// Gives the target a new mark in place of its old one. It first checks what has changed since that, but for the
    /// `renamed` directories, or with none all keys, so that what others wrote meanwhile is not vouched for.
    pub(super) async fn mark(&self, snapshot: &Snapshot, renamed: Option<HashSet<u128>>) -> Result<()> {
        let Some((fs, path)) = self.target.as_ozonide() else { return Ok(()) };
        let (bucket, name, draft) = (path.bucket()?, self.mark_name(snapshot), self.mark_start() + "new");
        let (drafts, old): (Vec<_>, Vec<_>) = self.marks().await?.into_iter().partition(|old| *old == draft);
        let delete = async |names: &[String]| {
            for name in names {
                fs.delete_snapshot(&bucket, name).await?;
            }
            Ok::<_, SyncError>(())
        };
        let replace = async {
            delete(&drafts).await?;
            // Only the notes tell what is left to do, and a mark is believed without them.
            if !self.backlog.is_empty() {
                return delete(&old).await;
            }
            fs.create_snapshot(&bucket, Some(&draft)).await?;
            let scopes = match (&old[..], &renamed) {
                ([old], Some(renamed)) => touched(&self.target, old, &draft, renamed).await?,
                _ => None,
            };
            if let Err(error) = self.check_keys(snapshot, scopes).await {
                return delete(std::slice::from_ref(&draft)).await.and(Err(error));
            }
            delete(&old).await?;
            Ok(fs.rename_snapshot(&bucket, &draft, &name).await?)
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

/// The paths in a diff, as both its sides spell them. Absent if neither side has the directory.
async fn touched(place: &Place, from: &str, to: &str, known_renames: &HashSet<u128>) -> Result<Option<Scopes>> {
    let (fs, path) = place.with_snapshots()?;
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
