//! What all operations of a mount share.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use fuser::{FileAttr, FileType, INodeNo, Notifier};
use parking_lot::Mutex;

use super::failure::{Failure, Result, STALE};
use super::handles::{DirectoryPage, Handles, OpenFile};
use super::inode::{Ino, Name, ROOT};
use super::inode_table::InodeTable;
use crate::{Error, ErrorKind, FileStatus, FileSystem, FsPath};

/// Programs size their buffers by it.
const PREFERRED_IO_BYTES: u32 = 1 << 20;

/// Locks are taken in this order: `rename_lock`, an inode's `dirty`, `inodes`.
pub struct MountState {
    pub fs: FileSystem,
    /// Whoever relies on a path holds it for reading. Renaming a directory, which changes paths, holds it for writing.
    pub rename_lock: tokio::sync::RwLock<()>,
    pub inodes: Mutex<InodeTable>,
    pub files: Handles<OpenFile>,
    pub directories: Handles<tokio::sync::Mutex<Option<DirectoryPage>>>,
    pub mounter: User,
    pub notifier: OnceLock<Notifier>,
    pub warn: fn(&str),
}

#[derive(Clone, Copy)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

/// An inode for the kernel, and how long it may rely on that.
pub struct Entry {
    pub attributes: FileAttr,
    pub time_to_live: Duration,
}

impl MountState {
    pub fn path(&self, ino: Ino) -> Result<FsPath> {
        self.inodes.lock().path(ino)
    }

    pub fn entry(&self, inodes: &InodeTable, ino: Ino) -> Result<Entry> {
        let inode = inodes.get(ino)?;
        let (status, User { uid, gid }) = (&inode.status, self.user_of(&inode.status));
        let attributes = FileAttr {
            ino: INodeNo(ino),
            size: status.length,
            blocks: status.length.div_ceil(512),
            atime: if status.accessed == SystemTime::UNIX_EPOCH { status.modified } else { status.accessed },
            mtime: status.modified,
            ctime: status.modified,
            crtime: status.modified,
            kind: if status.is_directory() { FileType::Directory } else { FileType::RegularFile },
            perm: status.mode,
            // For a directory, 1 says that its subdirectories are not counted.
            nlink: (inode.dentry.is_some() || ino == ROOT).into(),
            uid,
            gid,
            rdev: 0,
            blksize: PREFERRED_IO_BYTES,
            flags: 0,
        };
        Ok(Entry { attributes, time_to_live: inodes.time_to_live(ino) })
    }

    /// An owner or a group that is all digits is a local number. Any other shows as whoever mounted.
    pub fn user_of(&self, status: &FileStatus) -> User {
        let number = |name: &str| name.parse().ok().filter(|&number| number != u32::MAX);
        User {
            uid: number(&status.owner).unwrap_or(self.mounter.uid),
            gid: number(&status.group).unwrap_or(self.mounter.gid),
        }
    }

    /// Once dirty data is lost, all that is done with the file through its old handles fails in the same way.
    pub fn check_not_failed(&self, ino: Ino) -> Result<()> {
        self.inodes.lock().get(ino)?.failure.as_deref().cloned().map_or(Ok(()), Err)
    }

    pub fn read_failure(&self, ino: Ino, error: Error) -> Failure {
        if !matches!(error.kind(), ErrorKind::Changed | ErrorKind::NotFound | ErrorKind::IsDirectory) {
            return error.into();
        }
        self.inodes.lock().detach(ino);
        STALE
    }

    /// A refusal may mean that the server has something other than what this mount remembers.
    pub fn invalidate_name(&self, (parent, name): Name<'_>) {
        let mut inodes = self.inodes.lock();
        inodes.listings.invalidate(parent, name);
        if let Some(ino) = inodes.child(parent, name) {
            inodes.invalidate(ino);
        }
    }
}
