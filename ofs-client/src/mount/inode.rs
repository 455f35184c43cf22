//! A file or a directory that the kernel knows, with the changes that the server does not have yet.
//!
//! A file's inode stands for one lineage, so the kernel's cache of it never mixes two files. When another client puts a
//! new file under its name, the inode is detached, and the name gets a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::RwLock;

use super::attributes::AttributeUpdate;
use super::failure::Failure;
use crate::{FileStatus, Writer};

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
