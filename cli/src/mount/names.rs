//! Making, removing and renaming entries.

use std::time::Instant;

use ofs_client::{CreateOptions, Delete, ErrorKind, FsPath};

use super::Mount;
use super::edit::Edit;
use super::failure::{Failure, Result};
use super::lookup::Entry;
use super::nodes::Ino;

/// A parent, and a name in it.
pub type Name<'a> = (Ino, &'a str);

impl Mount {
    pub async fn make_directory(&self, (parent, name): Name<'_>, options: CreateOptions) -> Result<Entry> {
        let _tree = self.tree.read().await;
        let (path, as_of) = (self.nodes.lock().path_to_change(parent, name)?, Instant::now());
        let status = self.fs.create_directory(&path, &options).await.inspect_err(|_| self.doubt((parent, name)))?;
        let nodes = &mut *self.nodes.lock();
        let ino = nodes.create(parent, name, status);
        nodes.listings.insert(ino, Vec::new(), as_of);
        self.entry(nodes, ino)
    }

    pub async fn remove(&self, (parent, name): Name<'_>, what: Delete) -> Result<()> {
        let _tree = self.tree.read().await;
        let path = self.nodes.lock().path_to_change(parent, name)?;
        let mut victim = self.victim((parent, name)).await?;
        let was_draft = victim.as_ref().is_some_and(Edit::has_draft);
        let kept = keep(&mut victim).await;
        let existed = self.fs.delete(&path, what).await.inspect_err(|_| self.doubt((parent, name)))?;
        self.nodes.lock().remove(parent, name);
        if let Some(victim) = &mut victim {
            victim.outlive_name(kept);
        }
        if existed || was_draft { Ok(()) } else { Err(Failure::NotFound) }
    }

    pub async fn rename(&self, from: Name<'_>, to: Name<'_>, overwrite: bool) -> Result<()> {
        let (ino, is_directory) = {
            let nodes = self.nodes.lock();
            let ino = nodes.child(from.0, from.1).ok_or(Failure::Stale)?;
            nodes.check_changeable(ino)?;
            (ino, nodes.get(ino)?.status.is_directory())
        };
        if !is_directory {
            let _tree = self.tree.read().await;
            return self.move_node(ino, to, overwrite).await;
        }
        let _tree = self.tree.write().await;
        // A hidden writer would put its file at the old path.
        self.commit_below(&self.path(ino)?).await;
        let moved = self.move_node(ino, to, overwrite).await;
        moved.map_err(|failure| if failure.is(ErrorKind::Unsupported) { Failure::NeedsCopy } else { failure })
    }

    async fn move_node(&self, ino: Ino, to: Name<'_>, overwrite: bool) -> Result<()> {
        let mut source = self.edit(ino).await?;
        source.commit().await?;
        let (from_path, to_path) = (self.path(ino)?, self.nodes.lock().path_to_change(to.0, to.1)?);
        let mut victim = self.victim(to).await?;
        let kept = keep(&mut victim).await;
        if let Err(error) = self.fs.rename(&from_path, &to_path, overwrite).await {
            self.nodes.lock().expire(ino);
            self.doubt(to);
            return Err(error.into());
        }
        self.nodes.lock().rename(ino, to.0, to.1);
        if let Some(victim) = &mut victim {
            victim.outlive_name(kept);
        }
        self.follow_into_new_version(ino, &to_path).await
    }

    /// In a versioned bucket a rename starts a new lineage. An open file goes on with it, since the bytes are the same.
    async fn follow_into_new_version(&self, ino: Ino, path: &FsPath) -> Result<()> {
        if self.nodes.lock().get(ino)?.open_handles == 0 {
            return Ok(());
        }
        // The rename has succeeded, whatever comes of this.
        let Ok(new) = self.fs.status(path).await else { return Ok(()) };
        let mut nodes = self.nodes.lock();
        let old = &nodes.get(ino)?.status;
        if (&new.etag, new.length, new.crc32c) == (&old.etag, old.length, old.crc32c) {
            nodes.store(ino, new);
        }
        Ok(())
    }

    /// The node that is about to lose a name, if the kernel knows one.
    async fn victim(&self, (parent, name): Name<'_>) -> Result<Option<Edit<'_>>> {
        let Some(ino) = self.nodes.lock().child(parent, name) else { return Ok(None) };
        if self.nodes.lock().held_in(ino).next().is_some() {
            return Err(Failure::NotEmpty);
        }
        self.edit(ino).await.map(Some)
    }

    /// A refusal may mean that the server has something other than what this mount remembers.
    pub fn doubt(&self, (parent, name): Name<'_>) {
        let mut nodes = self.nodes.lock();
        nodes.listings.doubt(parent, name);
        if let Some(ino) = nodes.child(parent, name) {
            nodes.expire(ino);
        }
    }
}

async fn keep(victim: &mut Option<Edit<'_>>) -> Option<Vec<u8>> {
    victim.as_mut()?.bytes_for_open_handles().await
}
