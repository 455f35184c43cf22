//! Open files and directories, and the numbers by which the kernel names them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use fuser::Errno;
use parking_lot::Mutex;

use super::failure::Result;
use crate::{FileStatus, Reader};

#[derive(Default)]
pub struct OpenFile {
    pub writes: bool,
    pub reader: Mutex<Option<Arc<Reader>>>,
}

/// The page that `readdir` has reached.
pub struct DirectoryPage {
    /// The number of its first entry, among all the directory's.
    pub first: u64,
    pub entries: Vec<FileStatus>,
    pub as_of: Instant,
    pub cursor: Option<String>,
    /// Dirty files come first, since the server may not have them. So later pages leave them out.
    pub listed_first: HashSet<String>,
}

#[derive(Default)]
pub struct Handles<T> {
    open: Mutex<HashMap<u64, Arc<T>>>,
    last: AtomicU64,
}

impl<T> Handles<T> {
    pub fn insert(&self, value: T) -> u64 {
        let handle = self.last.fetch_add(1, Ordering::Relaxed) + 1;
        self.open.lock().insert(handle, Arc::new(value));
        handle
    }

    pub fn get(&self, handle: u64) -> Result<Arc<T>> {
        self.open.lock().get(&handle).cloned().ok_or(Errno::EBADF.into())
    }

    pub fn remove(&self, handle: u64) -> Result<Arc<T>> {
        self.open.lock().remove(&handle).ok_or(Errno::EBADF.into())
    }
}
