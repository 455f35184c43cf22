//! Making, removing and renaming entries.

use std::time::Instant;

use fuser::Errno;

use super::commit::{LockedInode, lock_inode};
use super::failure::{Failure, Result, STALE};
use super::inode::{Ino, Name};
use super::state::{Entry, MountState};
use super::writeback::commit_below;
use crate::{CreateOptions, Delete, ErrorKind, FsPath};

pub async fn mkdir(mount: &MountState, (parent, name): Name<'_>, options: CreateOptions) -> Result<Entry> {
    let _paths = mount.rename_lock.read().await;
    let (path, as_of) = (mount.inodes.lock().path_to_change(parent, name)?, Instant::now());
    let status =
        mount.fs.create_directory(&path, &options).await.inspect_err(|_| mount.invalidate_name((parent, name)))?;
    let inodes = &mut *mount.inodes.lock();
    let ino = inodes.create(parent, name, status);
    inodes.listings.insert(ino, Vec::new(), as_of);
    mount.entry(inodes, ino)
}

pub async fn remove(mount: &MountState, (parent, name): Name<'_>, what: Delete) -> Result<()> {
    let _paths = mount.rename_lock.read().await;
    let path = mount.inodes.lock().path_to_change(parent, name)?;
    let mut victim = victim(mount, (parent, name)).await?;
    let was_dirty = victim.as_ref().is_some_and(LockedInode::is_dirty);
    let kept = bytes_to_keep(&mut victim).await;
    let existed = mount.fs.delete(&path, what).await.inspect_err(|_| mount.invalidate_name((parent, name)))?;
    mount.inodes.lock().remove(parent, name);
    if let Some(victim) = &mut victim {
        victim.orphan(kept);
    }
    if existed || was_dirty { Ok(()) } else { Err(Errno::ENOENT.into()) }
}

pub async fn rename(mount: &MountState, from: Name<'_>, to: Name<'_>, overwrite: bool) -> Result<()> {
    let (ino, is_directory) = {
        let inodes = mount.inodes.lock();
        let ino = inodes.child(from.0, from.1).ok_or(STALE)?;
        inodes.check_changeable(ino)?;
        (ino, inodes.get(ino)?.status.is_directory())
    };
    if !is_directory {
        let _paths = mount.rename_lock.read().await;
        return move_inode(mount, ino, to, overwrite).await;
    }
    let _paths = mount.rename_lock.write().await;
    // A hidden writer would put its file at the old path.
    commit_below(mount, &mount.path(ino)?).await;
    match move_inode(mount, ino, to, overwrite).await {
        // Only a copy could do it, which is what `mv` then does.
        Err(Failure::Server(error)) if error.kind() == ErrorKind::Unsupported => Err(Errno::EXDEV.into()),
        moved => moved,
    }
}

async fn move_inode(mount: &MountState, ino: Ino, to: Name<'_>, overwrite: bool) -> Result<()> {
    let mut source = lock_inode(mount, ino).await?;
    source.commit().await?;
    let (from_path, to_path) = (mount.path(ino)?, mount.inodes.lock().path_to_change(to.0, to.1)?);
    let mut victim = victim(mount, to).await?;
    let kept = bytes_to_keep(&mut victim).await;
    if let Err(error) = mount.fs.rename(&from_path, &to_path, overwrite).await {
        mount.inodes.lock().invalidate(ino);
        mount.invalidate_name(to);
        return Err(error.into());
    }
    mount.inodes.lock().rename(ino, to.0, to.1);
    if let Some(victim) = &mut victim {
        victim.orphan(kept);
    }
    follow_into_new_version(mount, ino, &to_path).await
}

/// In a versioned bucket a rename starts a new lineage. An open file goes on with it, since the bytes are the same.
async fn follow_into_new_version(mount: &MountState, ino: Ino, path: &FsPath) -> Result<()> {
    if mount.inodes.lock().get(ino)?.open_handles == 0 {
        return Ok(());
    }
    // The rename has succeeded, whatever comes of this.
    let Ok(new) = mount.fs.status(path).await else { return Ok(()) };
    let mut inodes = mount.inodes.lock();
    let old = &inodes.get(ino)?.status;
    if (&new.etag, new.length, new.crc32c) == (&old.etag, old.length, old.crc32c) {
        inodes.store(ino, new);
    }
    Ok(())
}

/// The inode that is about to lose a name, if the kernel knows one.
async fn victim<'a>(mount: &'a MountState, (parent, name): Name<'_>) -> Result<Option<LockedInode<'a>>> {
    let Some(ino) = mount.inodes.lock().child(parent, name) else { return Ok(None) };
    if mount.inodes.lock().pinned_in(ino).next().is_some() {
        return Err(Errno::ENOTEMPTY.into());
    }
    lock_inode(mount, ino).await.map(Some)
}

async fn bytes_to_keep(victim: &mut Option<LockedInode<'_>>) -> Option<Vec<u8>> {
    victim.as_mut()?.bytes_for_open_handles().await
}
