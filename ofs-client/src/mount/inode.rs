//! A file or a directory that the kernel knows, with the changes that the server does not have yet.
//!
//! A file's inode stands for one lineage, so the kernel's cache of it never mixes two files. When another client puts a
//! new file under its name, the inode is detached, and the name gets a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use tokio::sync::RwLock;

use super::failure::Failure;
use crate::{FileStatus, FileSystem, FsPath, Result, Writer};

pub type Ino = u64;
pub const ROOT: Ino = 1;
/// A parent, and a name in it.
pub type Name<'a> = (Ino, &'a str);

pub struct Inode {
    /// The parent and the name. The root has none, nor has a detached inode.
    pub dentry: Option<(Ino, String)>,
    /// As programs see it, with its dirty data.
    pub status: FileStatus,
    pub dirty: Arc<RwLock<Option<Box<Dirty>>>>,
    /// Why its dirty data was lost.
    pub failure: Option<Box<Failure>>,
    pub open_handles: u32,
    /// A reply to a request that was sent before this may be older than `status`.
    pub as_of: Instant,
    pub expires: Instant,
    /// The kernel counts the replies that name an inode, and gives the count back when it forgets it.
    pub lookups: u64,
    pub children: HashMap<String, Ino>,
}

/// The server can only replace a file, or add to its end. So dirty data is either the whole new file in memory, or a
/// stream to the end of a file. A commit makes the inode clean again.
pub struct Dirty {
    pub data: Data,
    pub attributes: AttributeUpdate,
    pub started: Instant,
    /// The ETag of the file that it began as a copy of, to which another client may add meanwhile.
    pub copy_of: Option<String>,
}

pub enum Data {
    /// It becomes a stream if it grows past `limit`.
    Buffer {
        bytes: Vec<u8>,
        limit: u64,
    },
    Stream(Box<Writer>),
}

impl Dirty {
    pub fn buffer(&self) -> Option<&[u8]> {
        match &self.data {
            Data::Buffer { bytes, .. } => Some(bytes),
            Data::Stream(_) => None,
        }
    }
}

/// A change to a file's mode, owner or times, which may have to wait for the file's bytes.
#[derive(Default)]
pub struct AttributeUpdate {
    pub mode: Option<u16>,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub modified: Option<SystemTime>,
    pub accessed: Option<SystemTime>,
}

impl AttributeUpdate {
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
