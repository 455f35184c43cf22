//! Changing one node at a time, and storing its draft.

use ofs_client::{CreateOptions, FileStatus};
use tokio::sync::OwnedRwLockWriteGuard;

use super::Mount;
use super::draft::{Body, Draft};
use super::failure::{Failure, Result};
use super::labels::Labels;
use super::nodes::Ino;
use crate::output;

/// The sole right to change a node. The node is held for as long as this lasts, and then for as long as it has a draft.
pub struct Edit<'a> {
    pub mount: &'a Mount,
    pub ino: Ino,
    pub draft: OwnedRwLockWriteGuard<Option<Box<Draft>>>,
}

impl Mount {
    pub async fn edit(&self, ino: Ino) -> Result<Edit<'_>> {
        let lock = self.nodes.lock().get(ino)?.draft.clone();
        let draft = lock.write_owned().await;
        self.nodes.lock().held.insert(ino);
        Ok(Edit { mount: self, ino, draft })
    }

    /// Once a draft is lost, all that is done with the file through its old handles fails in the same way.
    pub fn check(&self, ino: Ino) -> Result<()> {
        self.nodes.lock().get(ino)?.failure.as_deref().cloned().map_or(Ok(()), Err)
    }
}

impl Drop for Edit<'_> {
    fn drop(&mut self) {
        let mut nodes = self.mount.nodes.lock();
        nodes.note_change(self.ino);
        if self.draft.is_none() {
            nodes.held.remove(&self.ino);
            nodes.forget(self.ino, 0);
        }
    }
}

impl Edit<'_> {
    pub fn has_draft(&self) -> bool {
        self.draft.is_some()
    }

    /// Changes labels with the draft if there is one, or else at once.
    pub async fn relabel(&mut self, labels: Labels) -> Result<()> {
        self.mount.check(self.ino)?;
        match self.draft.as_mut() {
            Some(draft) => draft.labels.merge(&labels),
            None => labels.send(&self.mount.fs, &self.mount.path(self.ino)?).await?,
        }
        self.status(|status| labels.apply(status))
    }

    /// Stores the draft, if there is one.
    pub async fn commit(&mut self) -> Result<()> {
        self.mount.check(self.ino)?;
        let (is_unlinked, open_handles) = {
            let nodes = self.mount.nodes.lock();
            let node = nodes.get(self.ino)?;
            (node.place.is_none(), node.open_handles)
        };
        if is_unlinked {
            self.draft.take_if(|draft| open_handles == 0 || draft.whole().is_none());
            return Ok(());
        }
        let Some(draft) = self.draft.take() else { return Ok(()) };
        let Draft { body, labels, copy_of, .. } = *draft;
        let stored = async {
            let path = self.mount.path(self.ino)?;
            let status = match body {
                Body::Whole { bytes, .. } => {
                    let options = CreateOptions { modified: labels.modified, ..self.options(copy_of)? };
                    self.mount.fs.write(&path, bytes.into(), &options).await?
                }
                Body::Stream(writer) => writer.close().await?,
            };
            let labels = labels.missing_from(&status);
            self.mount.nodes.lock().store(self.ino, status);
            Ok(labels)
        };
        let labels = stored.await.map_err(|failure| self.lose(failure))?;
        // The errno alone would suggest that the bytes are lost.
        self.relabel(labels).await.inspect_err(|failure| {
            if let Ok(path) = self.mount.path(self.ino) {
                let remark = format!("{path} is stored, but without its mode, owner or times: {}", failure.explain());
                output::remark(&output::printable(&remark));
            }
        })
    }

    /// Drops the draft. The name goes back to whatever the server has.
    pub fn lose(&mut self, failure: Failure) -> Failure {
        *self.draft = None;
        let mut nodes = self.mount.nodes.lock();
        if let Ok(path) = nodes.path(self.ino) {
            output::remark(&output::printable(&format!("cannot store {path}: {}", failure.explain())));
        }
        nodes.detach(self.ino);
        if let Ok(node) = nodes.get_mut(self.ino) {
            node.failure = Some(failure.clone().into());
        }
        failure
    }

    /// A file that replaces this one keeps its labels.
    pub fn options(&self, if_etag: Option<String>) -> Result<CreateOptions> {
        let given = |label: &String| (!label.is_empty()).then(|| label.clone());
        self.status(|status| CreateOptions {
            overwrite: true,
            needs_parent: true,
            mode: Some(status.mode),
            owner: given(&status.owner),
            group: given(&status.group),
            if_etag,
            ..CreateOptions::default()
        })
    }

    pub fn status<T>(&self, with: impl FnOnce(&mut FileStatus) -> T) -> Result<T> {
        Ok(with(&mut self.mount.nodes.lock().get_mut(self.ino)?.status))
    }
}
