//! Uploads, downloads and copies of files. [`Source::walk`] finds them, and [`Transfer::copy`] copies each.

mod destination;
mod source;

use tokio::sync::Semaphore;

pub use self::destination::Destination;
pub use self::source::{Entry, Source};
use crate::sync::error::{Result, SyncError};
use crate::{CHUNK_BYTES, FileSystem, Original, Protection};

/// Each of these has several requests of its own in flight, and their memory.
const LARGE_FILES_AT_ONCE: usize = 4;

/// Copies any number of files at once, in bounded memory.
pub struct Transfer {
    fs: FileSystem,
    overwrite: bool,
    waived: Vec<Protection>,
    large_files: Semaphore,
}

impl Transfer {
    /// `waived` is what a copy within the server may go without.
    pub fn new(fs: FileSystem, overwrite: bool, waived: Vec<Protection>) -> Self {
        Self { fs, overwrite, waived, large_files: Semaphore::new(LARGE_FILES_AT_ONCE) }
    }

    /// Copies an item of a walk whose top goes to `top`. `progress` hears of each chunk's bytes, and gives the file up
    /// by saying false. Returns the copy and its length, or `None` for a directory or a file that was given up.
    pub async fn copy(
        &self,
        from: &Source,
        entry: Entry,
        top: &Destination,
        progress: impl Fn(u64) -> bool,
    ) -> Result<Option<(Destination, u64)>> {
        let (to, is_large) = (top.join(&entry.names)?, entry.length.is_none_or(|bytes| bytes >= CHUNK_BYTES as u64));
        let cannot_write = |cause: SyncError| cause.at(format_args!("cannot write {to}"));
        if entry.is_directory {
            return to.create_directory(&self.fs).await.map(|()| None).map_err(cannot_write);
        }
        let _turn = if is_large { self.large_files.acquire().await.ok() } else { None };

        // Only a file on the server has protection for a copy to keep.
        let original = match (from, &entry.status) {
            (Source::Remote(path), Some(status)) => {
                Some(Original { path: path.clone(), lineage: status.lineage.clone(), waived: self.waived.clone() })
            }
            _ => None,
        };
        let mut input = from.open(&self.fs, entry).await?;
        let mut output = to.create(&self.fs, self.overwrite, original).await.map_err(cannot_write)?;
        let mut length = 0;
        while let Some(bytes) = input.next_chunk().await? {
            let count = bytes.len() as u64;
            output = output.write(bytes).await.map_err(cannot_write)?;
            length += count;
            if !progress(count) {
                return Ok(None);
            }
        }
        output.finish().await.map_err(cannot_write)?;
        Ok(Some((to, length)))
    }
}
