//! Opening, reading, writing and closing files.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use fuser::{FopenFlags, INodeNo, OpenAccMode, OpenFlags};
use nix::libc::{O_EXCL, O_TRUNC};

use super::commit::lock_inode;
use super::failure::{Result, STALE};
use super::handles::OpenFile;
use super::inode::{Ino, Name};
use super::state::{Entry, MountState};
use super::writeback::fsync;
use crate::{CreateOptions, ErrorKind, FileStatus, Reader};

/// A file up to this long comes with the request that opens it.
const PRELOAD_BYTES: u64 = 256 << 10;

pub async fn open(mount: &MountState, ino: Ino, flags: OpenFlags) -> Result<(u64, FopenFlags)> {
    let _paths = mount.rename_lock.read().await;
    let truncates = flags.0 & O_TRUNC != 0;
    let file = OpenFile { writes: truncates || flags.acc_mode() != OpenAccMode::O_RDONLY, ..OpenFile::default() };
    if file.writes {
        mount.inodes.lock().check_changeable(ino)?;
    }
    if truncates {
        mount.path(ino)?;
        lock_inode(mount, ino).await?.resize(0).await?;
    } else {
        revalidate(mount, ino, &file, flags.acc_mode() != OpenAccMode::O_WRONLY).await?;
    }
    // An inode's bytes change only through this mount, or at their end.
    let mut reply = FopenFlags::FOPEN_KEEP_CACHE;
    reply.set(FopenFlags::FOPEN_NOFLUSH, !file.writes);
    Ok((add_handle(mount, ino, file)?, reply))
}

/// Asks the server whether the inode is still the file of that name, so that an open sees each earlier close.
async fn revalidate(mount: &MountState, ino: Ino, file: &OpenFile, reads: bool) -> Result<()> {
    mount.path(ino)?;
    let lock = mount.inodes.lock().get(ino)?.dirty.clone();
    let dirty = lock.read().await;
    if dirty.is_some() {
        return Ok(());
    }
    let reader = reader(mount, ino, file)?;
    let length = reader.status().length;
    let wanted = if reads && length <= PRELOAD_BYTES { length as usize } else { 0 };
    let stored_length = reader.preload(wanted).await.map_err(|error| mount.read_failure(ino, error))?;
    if stored_length != length {
        // A write may come before the kernel asks again, and must not start from the old length.
        mount.inodes.lock().get_mut(ino)?.status.length = stored_length;
        mount.inodes.lock().invalidate(ino);
        // With a negative offset the kernel drops only the attributes, and so waits for no page.
        let _ = mount.notifier.get().map(|kernel| kernel.inval_inode(INodeNo(ino), -1, 0));
    }
    Ok(())
}

pub async fn create(
    mount: &MountState,
    (parent, name): Name<'_>,
    options: CreateOptions,
    flags: i32,
) -> Result<(Entry, u64)> {
    let _paths = mount.rename_lock.read().await;
    let path = mount.inodes.lock().path_to_change(parent, name)?;
    // If it does not matter whether the file exists, the server need not hear of it until it is closed.
    let can_wait = flags & O_TRUNC != 0 && flags & O_EXCL == 0;
    let status = if can_wait {
        let (owner, group) = (options.owner.unwrap_or_default(), options.group.unwrap_or_default());
        let (mode, now) = (options.mode.unwrap_or_default(), SystemTime::now());
        FileStatus { mode, owner, group, modified: now, accessed: now, ..FileStatus::default() }
    } else {
        let created = mount.fs.write(&path, Bytes::new(), &options).await;
        created.inspect_err(|_| mount.invalidate_name((parent, name))).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if flags & O_EXCL == 0 => STALE,
            _ => error.into(),
        })?
    };
    let ino = {
        let mut inodes = mount.inodes.lock();
        let ino = inodes.create(parent, name, status);
        inodes.pinned.insert(ino);
        ino
    };
    let mut locked = lock_inode(mount, ino).await?;
    if can_wait {
        locked.resize(0).await?;
    }
    drop(locked);
    let handle = add_handle(mount, ino, OpenFile { writes: true, ..OpenFile::default() })?;
    Ok((mount.entry(&mount.inodes.lock(), ino)?, handle))
}

fn add_handle(mount: &MountState, ino: Ino, file: OpenFile) -> Result<u64> {
    mount.inodes.lock().get_mut(ino)?.open_handles += 1;
    Ok(mount.files.insert(file))
}

pub async fn read(mount: &MountState, ino: Ino, handle: u64, offset: u64, length: usize) -> Result<Bytes> {
    let _paths = mount.rename_lock.read().await;
    let (file, lock) = (mount.files.get(handle)?, mount.inodes.lock().get(ino)?.dirty.clone());
    loop {
        let dirty = lock.read().await;
        mount.check_not_failed(ino)?;
        let Some(unstored) = &*dirty else {
            let reader = reader(mount, ino, &file)?;
            return reader.read_at(offset, length).await.map_err(|error| mount.read_failure(ino, error));
        };
        if let Some(whole) = unstored.buffer() {
            let rest = whole.get(offset as usize..).unwrap_or_default();
            return Ok(Bytes::copy_from_slice(&rest[..length.min(rest.len())]));
        }
        drop(dirty);
        lock_inode(mount, ino).await?.commit().await?;
    }
}

/// The handle's reader, or a new one if the file has since been moved or written to.
fn reader(mount: &MountState, ino: Ino, file: &OpenFile) -> Result<Arc<Reader>> {
    let (inodes, mut reader) = (mount.inodes.lock(), file.reader.lock());
    let (status, path) = (&inodes.get(ino)?.status, inodes.path(ino));
    let is_current = |reader: &&Arc<Reader>| {
        // A file with no name any more can still be read as far as it has been fetched.
        (&reader.status().lineage, reader.status().length) == (&status.lineage, status.length)
            && path.as_ref().ok().is_none_or(|path| path == reader.path())
    };
    match reader.as_ref().filter(is_current) {
        Some(current) => Ok(current.clone()),
        None => Ok(reader.insert(mount.fs.reader(&path?, status.clone())?.into()).clone()),
    }
}

/// With no offset, the bytes go at the file's end.
pub async fn write(mount: &MountState, ino: Ino, offset: Option<u64>, bytes: Bytes) -> Result<()> {
    let _paths = mount.rename_lock.read().await;
    lock_inode(mount, ino).await?.write(offset, bytes).await
}

/// For each `close` of a descriptor. Others may share the handle, so writing can go on.
pub async fn flush(mount: &MountState, ino: Ino, handle: u64) -> Result<()> {
    if mount.files.get(handle)?.writes { fsync(mount, ino).await } else { Ok(()) }
}

/// For the last `close`. Nobody hears the outcome, but only a mapping can have been written to since the flush.
pub async fn release(mount: &MountState, ino: Ino, handle: u64) -> Result<()> {
    let file = mount.files.remove(handle)?;
    let must_commit = {
        let mut inodes = mount.inodes.lock();
        inodes.get_mut(ino)?.open_handles -= 1;
        inodes.pinned.contains(&ino) && (file.writes || inodes.get(ino)?.open_handles == 0)
    };
    if must_commit { fsync(mount, ino).await } else { Ok(()) }
}
