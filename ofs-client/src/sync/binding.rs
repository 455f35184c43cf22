//! Binds a target to its source, so that what merely has the source's name cannot destroy the copy.
//!
//! The binding is in the state folder. That to a bucket is also on the target, where other machines find it.

use std::future::ready;

use futures::TryStreamExt;

use super::pairs::{Pair, Scopes};
use super::source_id::{SourceId, Verdict};
use super::tree::Tree;
use super::{Mode, Result, SyncError, Syncer};

/// The extended attribute of the target's top.
const XATTR: &str = "user.o3.sync.source";
const STATE_FILE: &str = "source";

impl Syncer<'_> {
    fn may_delete(&self) -> bool {
        self.options.delete || matches!(self.mode, Mode::Diff(..) | Mode::Follow(_))
    }

    /// Comes before any change. A run that only adds goes on with a source that is in doubt, and binds nothing.
    /// `wanted` is the tree that the target is to equal.
    pub(super) async fn bind(&self, wanted: &Tree) -> Result<()> {
        let (now, recorded) = (self.source.source_id()?, self.recorded_source_id().await?);
        // Several sources may add to one target, but only one can be what it equals.
        let is_ours = recorded.as_ref().is_none_or(|recorded| self.may_delete() || recorded.name() == now.name());
        let saved = self.state.read(STATE_FILE)?.and_then(|text| serde_json::from_str(&text).ok());
        let bound: Option<SourceId> = recorded.filter(|_| is_ours).or(saved);
        let verdict = bound.as_ref().map_or(Verdict::Unknown, |bound| bound.judge(&now));
        let doubt = match &verdict {
            _ if self.options.rebind => None,
            Verdict::Same => None,
            Verdict::Unknown if wanted.has_files().await? => None,
            Verdict::Remade if share_a_file(wanted, &self.target).await? => None,
            _ if !self.target.has_files().await? => None,
            Verdict::Remade => Some("is a new folder, with none of the files that the target has"),
            Verdict::Unknown => Some("has no files, and is not known to be what the target was copied from"),
            Verdict::Replaced(how) => Some(&**how),
        };
        if let Some(doubt) = doubt {
            let doubt = format!("{} {doubt}", self.source);
            if self.may_delete() {
                return Err(SyncError::Replaced(doubt));
            }
            self.status.doubt_of_source.replace(Some(doubt));
            return Ok(());
        }
        // A node of 0.4 tells less than is known already.
        let knows_more = |bound: &SourceId| {
            verdict == Verdict::Same && now.id().is_some_and(|id| id.lineage.is_none()) && bound.name() == now.name()
        };
        let now = bound.filter(knows_more).unwrap_or(now);
        self.state.write(STATE_FILE, &to_text(&now))?;
        self.status.source_id.replace(Some((now, is_ours)));
        self.record_source_id().await
    }

    /// A store may be replaced while a run waits for it.
    pub(super) async fn check_binding(&self) -> Result<()> {
        self.source.refresh_info(false).await?;
        let now = self.source.source_id()?;
        match self.status.source_id.borrow().as_ref().map(|(bound, _)| bound.judge(&now)) {
            Some(Verdict::Replaced(how)) => Err(SyncError::Replaced(format!("{} {how}", self.source))),
            _ => Ok(()),
        }
    }

    async fn recorded_source_id(&self) -> Result<Option<SourceId>> {
        if self.source.is_local() {
            return Ok(None);
        }
        Ok(self.target.xattr(XATTR).await?.and_then(|text| serde_json::from_slice(&text).ok()))
    }

    /// A directory of Ozonide exists only while it has keys, so this is done again after each pass.
    pub(super) async fn record_source_id(&self) -> Result<()> {
        let Some((source_id, true)) = self.status.source_id.borrow().clone() else { return Ok(()) };
        let recorded = self.recorded_source_id().await?;
        if self.options.dry_run || recorded.as_ref().map_or(source_id.id().is_none(), |recorded| *recorded == source_id)
        {
            return Ok(());
        }
        match self.target.set_xattr(XATTR, &to_text(&source_id)).await {
            Err(error) if !error.is_transient() => {
                if self.may_delete() {
                    self.notice(format!("only this machine's notes bind the target to its source: {error}"));
                }
                self.status.source_id.replace(Some((source_id, false)));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn to_text(source_id: &SourceId) -> String {
    serde_json::to_string(source_id).expect("it has only strings and numbers")
}

/// By name.
async fn share_a_file(one: &Tree, other: &Tree) -> Result<bool> {
    let (one, other) = (one.for_reading(), other.for_reading());
    let pairs = Scopes::everything()?.pairs(&one, &other)?;
    pairs.try_any(|pair| ready(matches!(pair, Pair::Both(entry, _) if entry.is_file()))).await
}
