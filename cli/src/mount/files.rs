//! Opening, reading, writing and closing files.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use fuser::INodeNo;
use ofs_client::{CreateOptions, Error, ErrorKind, FileStatus, Reader};
use parking_lot::Mutex;

use super::Mount;
use super::failure::{Failure, Result};
use super::lookup::Entry;
use super::names::Name;
use super::nodes::Ino;

/// A file up to this long comes with the request that opens it.
const PRELOAD_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
    pub truncates: bool,
    pub is_exclusive: bool,
}

pub struct OpenFile {
    writes: bool,
    reader: Mutex<Option<Arc<Reader>>>,
}

impl Mount {
    pub async fn open(&self, ino: Ino, access: Access) -> Result<u64> {
        let _tree = self.tree.read().await;
        let file = OpenFile { writes: access.writes || access.truncates, reader: Mutex::default() };
        if file.writes {
            self.nodes.lock().check_changeable(ino)?;
        }
        if access.truncates {
            self.path(ino)?;
            self.edit(ino).await?.resize(0).await?;
        } else {
            self.confirm(ino, &file, access.reads).await?;
        }
        self.add_handle(ino, file)
    }

    /// Asks the server whether the node is still the file of that name, so that an open sees each earlier close.
    async fn confirm(&self, ino: Ino, file: &OpenFile, reads: bool) -> Result<()> {
        self.path(ino)?;
        let lock = self.nodes.lock().get(ino)?.draft.clone();
        let draft = lock.read().await;
        if draft.is_some() {
            return Ok(());
        }
        let reader = self.reader(ino, file)?;
        let length = reader.status().length;
        let wanted = if reads && length <= PRELOAD_BYTES { length as usize } else { 0 };
        let stored_length = reader.preload(wanted).await.map_err(|error| self.read_failure(ino, error))?;
        if stored_length != length {
            // A write may come before the kernel asks again, and must not start from the old length.
            self.nodes.lock().get_mut(ino)?.status.length = stored_length;
            self.nodes.lock().expire(ino);
            // With a negative offset the kernel drops only the attributes, and so waits for no page.
            let _ = self.notifier.get().map(|kernel| kernel.inval_inode(INodeNo(ino), -1, 0));
        }
        Ok(())
    }

    pub async fn create(
        &self,
        (parent, name): Name<'_>,
        options: CreateOptions,
        access: Access,
    ) -> Result<(Entry, u64)> {
        let _tree = self.tree.read().await;
        let path = self.nodes.lock().path_to_change(parent, name)?;
        // If it does not matter whether the file exists, the server need not hear of it until it is closed.
        let can_wait = access.truncates && !access.is_exclusive;
        let status = if can_wait {
            unborn(options)
        } else {
            let created = self.fs.write(&path, Bytes::new(), &options).await;
            created.inspect_err(|_| self.doubt((parent, name))).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists if !access.is_exclusive => Failure::Stale,
                _ => error.into(),
            })?
        };
        let ino = {
            let mut nodes = self.nodes.lock();
            let ino = nodes.create(parent, name, status);
            nodes.held.insert(ino);
            ino
        };
        let mut edit = self.edit(ino).await?;
        if can_wait {
            edit.resize(0).await?;
        }
        drop(edit);
        let handle = self.add_handle(ino, OpenFile { writes: true, reader: Mutex::default() })?;
        Ok((self.entry(&self.nodes.lock(), ino)?, handle))
    }

    fn add_handle(&self, ino: Ino, file: OpenFile) -> Result<u64> {
        self.nodes.lock().get_mut(ino)?.open_handles += 1;
        Ok(self.files.insert(file))
    }

    pub async fn read(&self, ino: Ino, handle: u64, offset: u64, length: usize) -> Result<Bytes> {
        let _tree = self.tree.read().await;
        let (file, lock) = (self.files.get(handle)?, self.nodes.lock().get(ino)?.draft.clone());
        loop {
            let draft = lock.read().await;
            self.check(ino)?;
            let Some(unstored) = &*draft else {
                let reader = self.reader(ino, &file)?;
                return reader.read_at(offset, length).await.map_err(|error| self.read_failure(ino, error));
            };
            if let Some(whole) = unstored.whole() {
                let rest = whole.get(offset as usize..).unwrap_or_default();
                return Ok(Bytes::copy_from_slice(&rest[..length.min(rest.len())]));
            }
            drop(draft);
            self.edit(ino).await?.commit().await?;
        }
    }

    /// The handle's reader, or a new one if the file has since been moved or written to.
    fn reader(&self, ino: Ino, file: &OpenFile) -> Result<Arc<Reader>> {
        let (nodes, mut reader) = (self.nodes.lock(), file.reader.lock());
        let (status, path) = (&nodes.get(ino)?.status, nodes.path(ino));
        let is_current = |reader: &&Arc<Reader>| {
            // A file with no name any more can still be read as far as it has been fetched.
            (&reader.status().lineage, reader.status().length) == (&status.lineage, status.length)
                && path.as_ref().ok().is_none_or(|path| path == reader.path())
        };
        match reader.as_ref().filter(is_current) {
            Some(current) => Ok(current.clone()),
            None => Ok(reader.insert(self.fs.reader(&path?, status.clone())?.into()).clone()),
        }
    }

    pub fn read_failure(&self, ino: Ino, error: Error) -> Failure {
        if !matches!(error.kind(), ErrorKind::Changed | ErrorKind::NotFound | ErrorKind::IsDirectory) {
            return error.into();
        }
        self.nodes.lock().detach(ino);
        Failure::Stale
    }

    /// With no offset, the bytes go at the file's end.
    pub async fn write(&self, ino: Ino, offset: Option<u64>, bytes: Bytes) -> Result<()> {
        let _tree = self.tree.read().await;
        self.edit(ino).await?.write(offset, bytes).await
    }

    /// For each `close` of a descriptor. Others may share the handle, so writing can go on.
    pub async fn flush(&self, ino: Ino, handle: u64) -> Result<()> {
        if self.files.get(handle)?.writes { self.sync(ino).await } else { Ok(()) }
    }

    pub async fn sync(&self, ino: Ino) -> Result<()> {
        let _tree = self.tree.read().await;
        self.edit(ino).await?.commit().await
    }

    /// For the last `close`. Nobody hears the outcome, but only a mapping can have been written to since the flush.
    pub async fn release(&self, ino: Ino, handle: u64) -> Result<()> {
        let file = self.files.remove(handle)?;
        let is_held = {
            let mut nodes = self.nodes.lock();
            nodes.get_mut(ino)?.open_handles -= 1;
            nodes.held.contains(&ino)
        };
        let is_last = self.nodes.lock().get(ino)?.open_handles == 0;
        if is_held && (file.writes || is_last) { self.sync(ino).await } else { Ok(()) }
    }
}

fn unborn(options: CreateOptions) -> FileStatus {
    let mut status = FileStatus::default();
    (status.modified, status.accessed) = (SystemTime::now(), SystemTime::now());
    status.mode = options.mode.unwrap_or_default();
    (status.owner, status.group) = (options.owner.unwrap_or_default(), options.group.unwrap_or_default());
    status
}
