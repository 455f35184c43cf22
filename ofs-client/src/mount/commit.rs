//! Locking an inode for a change, and storing its dirty data.

use tokio::sync::OwnedRwLockWriteGuard;

use super::failure::{Failure, Result};
use super::inode::{AttributeUpdate, Data, Dirty, Ino, Inode};
use super::state::MountState;
use crate::CreateOptions;

/// The sole right to change an inode. It is pinned while this lasts, and then for as long as it is dirty.
pub struct LockedInode<'a> {
    pub mount: &'a MountState,
    pub ino: Ino,
    pub dirty: OwnedRwLockWriteGuard<Option<Box<Dirty>>>,
}

pub async fn lock_inode(mount: &MountState, ino: Ino) -> Result<LockedInode<'_>> {
    let lock = mount.inodes.lock().get(ino)?.dirty.clone();
    let dirty = lock.write_owned().await;
    mount.inodes.lock().pinned.insert(ino);
    Ok(LockedInode { mount, ino, dirty })
}

impl Drop for LockedInode<'_> {
    fn drop(&mut self) {
        let mut inodes = self.mount.inodes.lock();
        inodes.mark_changed(self.ino);
        if self.dirty.is_none() {
            inodes.pinned.remove(&self.ino);
            inodes.forget(self.ino, 0);
        }
    }
}

impl LockedInode<'_> {
    pub fn is_dirty(&self) -> bool {
        self.dirty.is_some()
    }

    /// Changes attributes with the dirty data if there is any, or else at once.
    pub async fn set_attributes(&mut self, attributes: AttributeUpdate) -> Result<()> {
        self.mount.check_not_failed(self.ino)?;
        match self.dirty.as_mut() {
            Some(dirty) => dirty.attributes.merge(&attributes),
            None => attributes.send(&self.mount.fs, &self.mount.path(self.ino)?).await?,
        }
        self.inode(|inode| attributes.apply(&mut inode.status))
    }

    /// Stores the dirty data, if there is any.
    pub async fn commit(&mut self) -> Result<()> {
        self.mount.check_not_failed(self.ino)?;
        let (is_unlinked, open_handles) = self.inode(|inode| (inode.dentry.is_none(), inode.open_handles))?;
        if is_unlinked {
            self.dirty.take_if(|dirty| open_handles == 0 || dirty.buffer().is_none());
            return Ok(());
        }
        let Some(dirty) = self.dirty.take() else { return Ok(()) };
        let Dirty { data, attributes, copy_of, .. } = *dirty;
        let stored = async {
            let path = self.mount.path(self.ino)?;
            let status = match data {
                Data::Buffer { bytes, .. } => {
                    let options = CreateOptions { modified: attributes.modified, ..self.options(copy_of)? };
                    self.mount.fs.write(&path, bytes.into(), &options).await?
                }
                Data::Stream(writer) => writer.close().await?,
            };
            let attributes = attributes.missing_from(&status);
            self.mount.inodes.lock().store(self.ino, status);
            Ok(attributes)
        };
        let attributes = stored.await.map_err(|failure| self.discard(failure))?;
        // The errno alone would suggest that the bytes are lost.
        self.set_attributes(attributes).await.inspect_err(|failure| {
            if let Ok(path) = self.mount.path(self.ino) {
                (self.mount.warn)(&format!("{path} is stored, but without its mode, owner or times: {failure}"));
            }
        })
    }

    /// Drops the dirty data. The name goes back to whatever the server has.
    pub fn discard(&mut self, failure: Failure) -> Failure {
        *self.dirty = None;
        let mut inodes = self.mount.inodes.lock();
        if let Ok(path) = inodes.path(self.ino) {
            (self.mount.warn)(&format!("cannot store {path}: {failure}"));
        }
        inodes.detach(self.ino);
        if let Ok(inode) = inodes.get_mut(self.ino) {
            inode.failure = Some(failure.clone().into());
        }
        failure
    }

    /// A file that replaces this one keeps its mode and owner.
    pub fn options(&self, if_etag: Option<String>) -> Result<CreateOptions> {
        let given = |name: &String| (!name.is_empty()).then(|| name.clone());
        self.inode(|Inode { status, .. }| CreateOptions {
            overwrite: true,
            needs_parent: true,
            mode: Some(status.mode),
            owner: given(&status.owner),
            group: given(&status.group),
            if_etag,
            ..CreateOptions::default()
        })
    }

    pub fn inode<T>(&self, with: impl FnOnce(&mut Inode) -> T) -> Result<T> {
        Ok(with(self.mount.inodes.lock().get_mut(self.ino)?))
    }
}
