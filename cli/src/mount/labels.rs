//! Modes, owners and times, between the server's labels and the kernel's attributes.
//!
//! A label of digits is a local user's or group's number. Any other shows as whoever mounted.

use std::time::{Duration, SystemTime};

use fuser::{FileAttr, FileType, INodeNo};
use ofs_client::{CreateOptions, FileStatus, FileSystem, FsPath};

use super::Mount;
use super::failure::{Failure, Result};
use super::lookup::Entry;
use super::nodes::{Ino, Node, ROOT};

const STORED_MODE_BITS: u32 = 0o1777;
const SET_ID_BITS: u32 = 0o6000;
/// Programs size their buffers by it.
const PREFERRED_IO_BYTES: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

/// What `chmod`, `chown`, `utimensat` or `truncate` asks for.
pub struct Changes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub modified: Option<SystemTime>,
    pub accessed: Option<SystemTime>,
    pub length: Option<u64>,
    /// A descriptor is open, whose `close` will store the change.
    pub can_wait: bool,
}

/// Labels to be changed.
#[derive(Default)]
pub struct Labels {
    mode: Option<u16>,
    owner: Option<String>,
    group: Option<String>,
    pub modified: Option<SystemTime>,
    accessed: Option<SystemTime>,
}

impl Labels {
    pub fn merge(&mut self, later: &Self) {
        self.mode = later.mode.or(self.mode);
        self.owner = later.owner.clone().or(self.owner.take());
        self.group = later.group.clone().or(self.group.take());
        self.modified = later.modified.or(self.modified);
        self.accessed = later.accessed.or(self.accessed);
    }

    pub fn missing_from(self, status: &FileStatus) -> Self {
        Self {
            mode: self.mode.filter(|mode| *mode != status.mode),
            owner: self.owner.filter(|owner| *owner != status.owner),
            group: self.group.filter(|group| *group != status.group),
            modified: self.modified.filter(|modified| *modified != status.modified),
            accessed: self.accessed.filter(|accessed| *accessed != status.accessed),
        }
    }

    pub fn apply(self, status: &mut FileStatus) {
        status.mode = self.mode.unwrap_or(status.mode);
        status.owner = self.owner.unwrap_or_else(|| status.owner.clone());
        status.group = self.group.unwrap_or_else(|| status.group.clone());
        status.modified = self.modified.unwrap_or(status.modified);
        status.accessed = self.accessed.unwrap_or(status.accessed);
    }

    pub async fn send(&self, fs: &FileSystem, path: &FsPath) -> Result<()> {
        if let Some(mode) = self.mode {
            fs.set_mode(path, mode).await?;
        }
        if self.owner.is_some() || self.group.is_some() {
            fs.set_owner(path, self.owner.as_deref(), self.group.as_deref()).await?;
        }
        if self.modified.is_some() || self.accessed.is_some() {
            fs.set_times(path, self.modified, self.accessed).await?;
        }
        Ok(())
    }
}

impl Mount {
    pub fn attributes(&self, ino: Ino, node: &Node) -> FileAttr {
        let (status, User { uid, gid }) = (&node.status, self.user_of(&node.status));
        FileAttr {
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
            nlink: (node.place.is_some() || ino == ROOT).into(),
            uid,
            gid,
            rdev: 0,
            blksize: PREFERRED_IO_BYTES,
            flags: 0,
        }
    }

    pub fn options_for_new(&self, maker: User, mode: u32) -> CreateOptions {
        CreateOptions {
            needs_parent: true,
            mode: Some((mode & STORED_MODE_BITS) as u16),
            owner: label_if_new(Some(maker.uid), self.mounter.uid),
            group: label_if_new(Some(maker.gid), self.mounter.gid),
            ..CreateOptions::default()
        }
    }

    pub async fn change(&self, ino: Ino, changes: Changes) -> Result<Entry> {
        self.nodes.lock().check_changeable(ino)?;
        if changes.mode.is_some_and(|mode| mode & SET_ID_BITS != 0) {
            return Err(Failure::CannotBeStored);
        }
        let (modified, accessed) = (as_stored(changes.modified)?, as_stored(changes.accessed)?);
        let _tree = self.tree.read().await;
        let mut edit = self.edit(ino).await?;
        if let Some(length) = changes.length {
            edit.resize(length).await?;
            if !changes.can_wait {
                edit.commit().await?;
            }
        }
        let user = self.user_of(&self.nodes.lock().get(ino)?.status);
        edit.relabel(Labels {
            mode: changes.mode.map(|mode| (mode & STORED_MODE_BITS) as u16),
            owner: label_if_new(changes.uid, user.uid),
            group: label_if_new(changes.gid, user.gid),
            modified,
            accessed,
        })
        .await?;
        drop(edit);
        self.entry(&self.nodes.lock(), ino)
    }

    fn user_of(&self, status: &FileStatus) -> User {
        let number = |label: &str| label.parse().ok().filter(|&number| number != u32::MAX);
        User {
            uid: number(&status.owner).unwrap_or(self.mounter.uid),
            gid: number(&status.group).unwrap_or(self.mounter.gid),
        }
    }
}

/// The server keeps milliseconds since 1970.
fn as_stored(time: Option<SystemTime>) -> Result<Option<SystemTime>> {
    let Some(time) = time else { return Ok(None) };
    let millis = time.duration_since(SystemTime::UNIX_EPOCH).ok().and_then(|since| since.as_millis().try_into().ok());
    Ok(Some(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.ok_or(Failure::InvalidArgument)?)))
}

fn label_if_new(wanted: Option<u32>, shown: u32) -> Option<String> {
    wanted.filter(|&wanted| wanted != shown).map(|wanted| wanted.to_string())
}
