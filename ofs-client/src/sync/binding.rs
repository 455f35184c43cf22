//! Binds a target to its source, so that what merely has the source's name cannot destroy the copy.
//!
//! The binding is in the notes. That to a bucket is also on the target, where other machines find it.

use serde::{Deserialize, Serialize};

use super::place::Place;
use super::remote::BucketId;
use super::{Mode, Result, SyncError, Syncer};

/// The extended attribute of the target's top.
const ATTRIBUTE: &str = "user.o3.sync.source";
const NOTE: &str = "source";

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub enum Origin {
    /// A folder that is made again on its filesystem is still the source if it has one of its old files, as a build's output does.
    Folder { mount_point: String, filesystem: Option<u64>, inode: String },
    /// The name has no endpoint or volume, which machines may spell in several ways.
    Bucket { name: String, id: Option<BucketId> },
}

#[derive(PartialEq)]
enum Verdict {
    Same,
    Unknown,
    Remade,
    Replaced(String),
}

impl Origin {
    fn judge(&self, now: &Self) -> Verdict {
        use Origin::*;
        let replaced = |how: &str| Verdict::Replaced(how.into());
        match (self, now) {
            (Folder { inode, .. }, Folder { inode: new, .. }) if inode == new => Verdict::Same,
            (Folder { mount_point, .. }, Folder { mount_point: new, .. }) if mount_point != new => {
                replaced(&format!("is no longer on the filesystem that was mounted at {mount_point}"))
            }
            (Folder { filesystem: Some(old), mount_point, .. }, Folder { filesystem, .. })
                if *filesystem != Some(*old) =>
            {
                replaced(&format!("is on another filesystem than the one that was mounted at {mount_point}"))
            }
            (Folder { .. }, Folder { .. }) => Verdict::Remade,
            (Bucket { name, id: Some(old) }, Bucket { id: new, .. }) => match new {
                Some(new) if new.is_same_bucket(old) && new.is_restored_since(old) => replaced(
                    "has been restored from a backup since it was last synced, and may lack what the target has",
                ),
                Some(new) if new.is_same_bucket(old) => Verdict::Same,
                _ => replaced(&format!("is another bucket than the one that the target is a copy of, s3://{name}")),
            },
            _ => Verdict::Unknown,
        }
    }

    fn name(&self) -> Option<&str> {
        if let Self::Bucket { name, .. } = self { Some(name) } else { None }
    }

    fn id(&self) -> Option<&BucketId> {
        if let Self::Bucket { id, .. } = self { id.as_ref() } else { None }
    }
}

impl Syncer<'_> {
    fn may_delete(&self) -> bool {
        self.options.delete || matches!(self.mode, Mode::Diff(..) | Mode::Follow(_))
    }

    /// Comes before any change. A run that only adds goes on with a source that is in doubt, and binds nothing.
    /// `wanted` is the tree that the target is to equal.
    pub(super) async fn bind(&self, wanted: &Place) -> Result<()> {
        let (now, recorded) = (self.source.origin()?, self.recorded_origin().await?);
        // Several sources may add to one target, but only one can be what it equals.
        let is_ours = recorded.as_ref().is_none_or(|recorded| self.may_delete() || recorded.name() == now.name());
        let noted = self.state.note(NOTE)?.and_then(|note| serde_json::from_str(&note).ok());
        let bound: Option<Origin> = recorded.filter(|_| is_ours).or(noted);
        let verdict = bound.as_ref().map_or(Verdict::Unknown, |bound| bound.judge(&now));
        let doubt = match &verdict {
            _ if self.options.rebind => None,
            Verdict::Same => None,
            Verdict::Unknown if wanted.has_files().await? => None,
            Verdict::Remade if wanted.shares_a_file_with(&self.target).await? => None,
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
            self.doubt_of_source.replace(Some(doubt));
            return Ok(());
        }
        // A node of 0.4 tells less than is known already.
        let knows_more = |bound: &Origin| {
            verdict == Verdict::Same && now.id().is_some_and(|id| id.lineage.is_none()) && bound.name() == now.name()
        };
        let now = bound.filter(knows_more).unwrap_or(now);
        self.state.set_note(NOTE, &to_text(&now))?;
        self.origin.replace(Some((now, is_ours)));
        self.record_origin().await
    }

    /// A store may be replaced while a run waits for it.
    pub(super) async fn check_binding(&self) -> Result<()> {
        self.source.survey(false).await?;
        let now = self.source.origin()?;
        match self.origin.borrow().as_ref().map(|(bound, _)| bound.judge(&now)) {
            Some(Verdict::Replaced(how)) => Err(SyncError::Replaced(format!("{} {how}", self.source))),
            _ => Ok(()),
        }
    }

    async fn recorded_origin(&self) -> Result<Option<Origin>> {
        if self.source.is_local() {
            return Ok(None);
        }
        match self.target.attribute(ATTRIBUTE).await {
            Err(error) if error.is_transient() => Err(error),
            found => Ok(found.ok().flatten().and_then(|text| serde_json::from_slice(&text).ok())),
        }
    }

    /// A directory of Ozonide exists only while it has keys, so this is done again after each pass.
    pub(super) async fn record_origin(&self) -> Result<()> {
        let Some((origin, true)) = self.origin.borrow().clone() else { return Ok(()) };
        let recorded = self.recorded_origin().await?;
        if self.options.dry_run || recorded.as_ref().map_or(origin.id().is_none(), |recorded| *recorded == origin) {
            return Ok(());
        }
        match self.target.set_attribute(ATTRIBUTE, &to_text(&origin)).await {
            Err(error) if !error.is_transient() => {
                if self.may_delete() {
                    self.notice(format!("only this machine's notes bind the target to its source: {error}"));
                }
                self.origin.replace(Some((origin, false)));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn to_text(origin: &Origin) -> String {
    serde_json::to_string(origin).expect("it has only strings and numbers")
}
