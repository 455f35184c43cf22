//! Renames and deletes in the target. Each step does nothing if it finds nothing, so it can be done again.

use std::cell::RefCell;

use futures::{TryStreamExt, stream};

use super::plan::{Move, Moves};
use crate::sync::entry::{Entry, Kind, is_directory};
use crate::sync::mirror::Deletions;
use crate::sync::pairs::Scopes;
use crate::sync::remote::Remote;
use crate::sync::state::Stage;
use crate::sync::tree::Tree;
use crate::sync::{Event, Result, SyncError, Syncer};

impl Syncer<'_> {
    /// `snapshots` are the source before and after. Directories that may have lost keys are added to `incomplete`.
    pub(super) async fn move_all(
        &self,
        moves: Moves,
        stage: Stage,
        snapshots: [&Tree; 2],
        incomplete: &mut Scopes,
    ) -> Result<()> {
        let incomplete = RefCell::new(incomplete);
        let take = async |step: Move| {
            let outcome = self.apply_move(&step, snapshots).await;
            let is_whole =
                outcome.map_err(|cause| cause.at(step.rename.as_ref().map_or(&step.from, |paths| &paths.0)))?;
            let Some((path, new_path)) = &step.rename else {
                (self.emit)(Event::Deleted(&step.from));
                return Ok(());
            };
            if step.to.as_ref() == Some(new_path) {
                (self.emit)(Event::Renamed(path, new_path));
            }
            if is_whole { Ok(()) } else { incomplete.borrow_mut().add(new_path) }
        };
        let files = stream::iter(moves.files.sorted()?).try_for_each_concurrent(self.options.jobs, &take);
        let directories = stream::iter(moves.directories.sorted()?).try_for_each(|(_, _, step)| take(step));
        if stage == Stage::Leaving {
            files.await?;
            directories.await
        } else {
            directories.await?;
            files.await
        }
    }

    /// Says whether all that was at the one path is sure to be at the other.
    async fn apply_move(&self, step: &Move, [before, after]: [&Tree; 2]) -> Result<bool> {
        let (Some(to), Some((path, new_path))) = (&step.to, &step.rename) else {
            return self.remove(&step.from).await.map(|()| true);
        };
        match &self.target {
            Tree::Local(local) => match local.rename(&step.from, to).await {
                // The copying will find it missing, and report it.
                Err(SyncError::Unfit(_) | SyncError::InTheWay) => self.remove(&step.from).await.map(|()| false),
                renamed => renamed.map(|()| true),
            },
            // A new name may be open to all, so each key is judged as a new copy is.
            Tree::Remote(remote) if !self.options.waivers.privacy && remote.is_public().await? => {
                self.remove(&step.from).await.map(|()| false)
            }
            Tree::Remote(remote) if !is_directory(to) => {
                let Some(entry) = remote.find(&step.from).await? else { return Ok(false) };
                self.move_key(remote, entry, to.clone()).await.map(|()| false)
            }
            Tree::Remote(remote) => {
                let is_whole = remote.rename_directory(&step.from, to).await?;
                if !is_whole {
                    let move_key = |entry: Entry| {
                        let key = format!("{to}{}", &entry.key[step.from.len()..]);
                        self.move_key(remote, entry, key)
                    };
                    self.target.list(&step.from).try_for_each_concurrent(self.options.jobs, move_key).await?;
                }
                for (is_real, path, snapshot) in [(step.from == *path, path, before), (to == new_path, new_path, after)]
                {
                    if is_real && remote.as_ozonide().is_some() {
                        self.unmark_parent(path, snapshot).await?;
                    }
                }
                Ok(is_whole)
            }
        }
    }

    async fn move_key(&self, target: &Remote, entry: Entry, key: String) -> Result<()> {
        match target.check_fits(&key) {
            Ok(()) => target.rename(&self.state, &entry, &key).await,
            Err(_) => target.delete(&entry.key).await,
        }
    }

    /// Removes the object that the filesystem's rename may have written for a directory, unless the source has it too.
    async fn unmark_parent(&self, directory: &str, snapshot: &Tree) -> Result<()> {
        let parent = directory[..directory.len() - 1].trim_end_matches(|c| c != '/');
        if self.target.find(parent).await?.is_some() && snapshot.find(parent).await?.is_none() {
            self.target.delete(parent).await?;
        }
        Ok(())
    }

    /// Deletes a file, or a directory with all that is in it.
    pub(super) async fn remove(&self, path: &str) -> Result<()> {
        if !is_directory(path) {
            return self.target.delete(path).await;
        }
        let (mut deletions, mut entries) = (Deletions::default(), self.target.list(path));
        while let Some(entry) = entries.try_next().await? {
            match entry.kind {
                Kind::Unreadable(cause) => return Err(SyncError::Local(std::io::Error::other(cause)).at(entry.key)),
                Kind::Hidden | Kind::Misnamed => {}
                _ => deletions.add(entry)?,
            }
        }
        self.delete_all(deletions, false).await
    }
}
