//! Storing the drafts that no `close` or `fsync` has asked for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use ofs_client::FsPath;

use super::Mount;
use super::failure::Result;
use super::nodes::Ino;

const TEND_EVERY: Duration = Duration::from_secs(5);
/// As long as Linux lets a written page wait.
const MAX_DRAFT_AGE: Duration = Duration::from_secs(30);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

impl Mount {
    pub async fn tend(self: Arc<Self>) {
        loop {
            tokio::time::sleep(TEND_EVERY).await;
            self.nodes.lock().listings.prune();
            for ino in self.held() {
                // A lost draft is logged, and its writer hears of it.
                let _ = self.commit_if_old(ino).await;
            }
        }
    }

    async fn commit_if_old(&self, ino: Ino) -> Result<()> {
        let _tree = self.tree.read().await;
        let mut edit = self.edit(ino).await?;
        let is_old = edit.draft.as_ref().is_some_and(|draft| draft.started.elapsed() >= MAX_DRAFT_AGE);
        // In a versioned bucket it would make a version, and the next write would copy the whole file.
        if is_old && !self.fs.bucket_defaults(&self.path(ino)?).await?.is_versioned {
            edit.commit().await?;
        }
        Ok(())
    }

    /// Every entry is durable already, but for the new files that are still drafts.
    pub async fn sync_directory(&self, directory: Ino) -> Result<()> {
        let names: Vec<String> = self.nodes.lock().held_in(directory).map(|(name, _)| name.into()).collect();
        for name in names {
            let child = self.nodes.lock().child(directory, &name);
            if let Some(ino) = child {
                self.sync(ino).await?;
            }
        }
        Ok(())
    }

    /// Says how many drafts were lost. The caller holds the tree.
    pub async fn commit_below(&self, directory: &FsPath) -> usize {
        let commit = async |ino| self.edit(ino).await?.commit().await;
        let mut lost = 0;
        for ino in self.held() {
            // One whose directory another client has taken away has no path, and counts as lost.
            if self.path(ino).ok().is_none_or(|path| path.is_within(directory)) {
                lost += usize::from(commit(ino).await.is_err());
            }
        }
        lost
    }

    /// Stores all drafts. No request is answered after this.
    pub async fn finish(&self) -> anyhow::Result<()> {
        std::mem::forget(self.tree.write().await);
        let lost = self.commit_below(&FsPath::default()).await;
        let _ = tokio::time::timeout(FAREWELL_TIMEOUT, self.fs.settle()).await;
        ensure!(lost == 0, "the last writes to {lost} of the open files could not be stored");
        Ok(())
    }

    fn held(&self) -> Vec<Ino> {
        self.nodes.lock().held.iter().copied().collect()
    }
}
