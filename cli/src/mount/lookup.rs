//! From names to nodes, and from nodes to their attributes.

use std::time::{Duration, Instant};

use fuser::FileAttr;
use futures::{StreamExt, TryStreamExt};
use ofs_client::{FileStatus, FsPath};

use super::Mount;
use super::failure::{Failure, Result};
use super::listings::MAX_ENTRIES;
use super::nodes::{Ino, Nodes, ROOT};

/// A node for the kernel, and how long it may rely on that.
pub struct Entry {
    pub attributes: FileAttr,
    pub time_to_live: Duration,
}

impl Mount {
    pub fn entry(&self, nodes: &Nodes, ino: Ino) -> Result<Entry> {
        Ok(Entry { attributes: self.attributes(ino, nodes.get(ino)?), time_to_live: nodes.time_to_live(ino) })
    }

    pub async fn lookup(&self, parent: Ino, name: &str) -> Result<Entry> {
        let _tree = self.tree.read().await;
        {
            let nodes = &mut *self.nodes.lock();
            if let Some(ino) = nodes.child(parent, name).filter(|&ino| nodes.is_fresh(ino)) {
                nodes.count_lookup(ino)?;
                return self.entry(nodes, ino);
            }
        }
        let (found, as_of) = self.find(parent, name).await?;
        let nodes = &mut *self.nodes.lock();
        let ino = nodes.learn(parent, name, found, as_of)?;
        self.entry(nodes, ino)
    }

    pub async fn getattr(&self, ino: Ino) -> Result<Entry> {
        let _tree = self.tree.read().await;
        let (is_fresh, place) = {
            let nodes = self.nodes.lock();
            (nodes.is_fresh(ino), nodes.get(ino)?.place.clone())
        };
        let asked = match place {
            _ if is_fresh => None,
            Some((parent, name)) => Some(self.find(parent, &name).await?),
            None if ino == ROOT => Some(self.ask(self.path(ROOT)?).await?),
            None => None,
        };
        let nodes = &mut *self.nodes.lock();
        let is_current = asked.is_none_or(|(found, as_of)| nodes.update(ino, found.as_ref(), as_of));
        let node = nodes.get(ino)?;
        let has_name = is_current && (ino == ROOT || node.place.is_some());
        let lives_on_unnamed = node.open_handles > 0 && node.failure.is_none();
        if has_name || lives_on_unnamed { self.entry(nodes, ino) } else { Err(Failure::Stale) }
    }

    pub fn path(&self, ino: Ino) -> Result<FsPath> {
        self.nodes.lock().path(ino)
    }

    /// What the server has under a name, and as of when.
    async fn find(&self, parent: Ino, name: &str) -> Result<(Option<FileStatus>, Instant)> {
        let listed = || self.nodes.lock().listings.find(parent, name).map(|(found, as_of)| (found.cloned(), as_of));
        if let Some(listed) = listed() {
            return Ok(listed);
        }
        let directory = self.path(parent)?;
        if self.is_worth_listing(parent)? {
            let as_of = Instant::now();
            // A caller who may not list can still ask for one name.
            if let Ok(entries) = self.fs.list(&directory).take(MAX_ENTRIES).try_collect().await {
                self.nodes.lock().listings.insert(parent, entries, as_of);
            }
        }
        match listed() {
            Some(listed) => Ok(listed),
            None => self.ask(directory.join(name)?).await,
        }
    }

    fn is_worth_listing(&self, directory: Ino) -> Result<bool> {
        let mut nodes = self.nodes.lock();
        let children = nodes.get(directory)?.status.children;
        Ok(nodes.listings.is_worth_fetching(directory, children))
    }

    async fn ask(&self, path: FsPath) -> Result<(Option<FileStatus>, Instant)> {
        let as_of = Instant::now();
        Ok((self.fs.find(&path).await?, as_of))
    }
}
