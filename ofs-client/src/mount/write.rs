//! Writes and truncations, which make a locked inode dirty.

use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use fuser::Errno;

use super::commit::LockedInode;
use super::failure::{Failure, Result, STALE};
use super::inode::{AttributeUpdate, Data, Dirty};
use crate::{CHUNK_BYTES, ErrorKind, Reader};

/// The longest file that can be changed anywhere but at its end.
const MAX_REWRITE_BYTES: u64 = 64 << 20;
/// There are no holes: a gap is stored as zeros.
const MAX_GAP_BYTES: u64 = 1 << 30;
/// A change that is past one of those two limits.
const TOO_COSTLY: Failure = Failure::Local(Errno::EOPNOTSUPP);
/// How long an append waits for another client's to end.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
const BUSY_PAUSE: Duration = Duration::from_millis(20);

impl LockedInode<'_> {
    /// With no offset, the bytes go at the file's end.
    pub async fn write(&mut self, offset: Option<u64>, mut bytes: Bytes) -> Result<()> {
        self.mount.check_not_failed(self.ino)?;
        let length = self.length()?;
        if offset.is_some_and(|offset| offset.saturating_sub(length) > MAX_GAP_BYTES) {
            return Err(TOO_COSTLY);
        }
        match offset {
            _ if self.is_dirty() => {}
            Some(_) if length == 0 => self.start_empty()?,
            Some(offset) if offset < length => {}
            _ => self.start_at_end().await?,
        }
        let offset = offset.unwrap_or(self.length()?);
        if offset < self.length()? {
            let overwritten = self.buffer().await?.get_mut(offset as usize..).unwrap_or_default();
            let count = overwritten.len().min(bytes.len());
            overwritten[..count].copy_from_slice(&bytes.split_to(count));
        }
        while let gap @ 1.. = offset.saturating_sub(self.length()?) {
            self.extend(vec![0; gap.min(CHUNK_BYTES as u64) as usize].into()).await?;
        }
        self.extend(bytes).await
    }

    pub async fn resize(&mut self, length: u64) -> Result<()> {
        self.mount.check_not_failed(self.ino)?;
        if length > 0 && !self.is_dirty() {
            let stored_length = self.reader().await?.status().length;
            self.inode(|inode| inode.status.length = stored_length)?;
        }
        if length > self.length()? {
            return self.write(Some(length), Bytes::new()).await;
        }
        if let Some(Data::Buffer { bytes, .. }) = self.data() {
            bytes.truncate(length as usize);
            return self.set_length(length);
        }
        self.commit().await?;
        if length == 0 {
            return self.start_empty();
        }
        let (fs, path) = (&self.mount.fs, self.mount.path(self.ino)?);
        // This makes sure that the name is still this file's.
        let reader = self.reader().await?;
        match fs.truncate(&path, length).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => self.start_as_copy(reader, length).await,
            truncated => {
                truncated?;
                let status = fs.status(&path).await?;
                self.mount.inodes.lock().store(self.ino, status);
                Ok(())
            }
        }
    }

    /// Fetches a file that is open and about to lose its name, if it fits in memory.
    pub async fn bytes_for_open_handles(&mut self) -> Option<Vec<u8>> {
        let is_open = self.inode(|inode| inode.open_handles > 0).ok()?;
        let is_in_memory = matches!(self.data(), Some(Data::Buffer { .. }));
        if is_open && !is_in_memory { self.download().await.ok() } else { None }
    }

    /// Lets a file that has lost its name live on in memory, until it is closed.
    pub fn orphan(&mut self, kept: Option<Vec<u8>>) {
        let is_open = self.inode(|inode| inode.open_handles > 0).unwrap_or(false);
        let bytes = match self.dirty.take().map(|dirty| dirty.data) {
            Some(Data::Buffer { bytes, .. }) => Some(bytes),
            _ => kept,
        };
        if let Some(bytes) = bytes.filter(|_| is_open) {
            self.start(Data::Buffer { bytes, limit: MAX_REWRITE_BYTES });
        }
    }

    fn start(&mut self, data: Data) {
        *self.dirty =
            Some(Dirty { data, attributes: AttributeUpdate::default(), started: Instant::now(), copy_of: None }.into());
    }

    fn start_empty(&mut self) -> Result<()> {
        self.mount.path(self.ino)?;
        self.start(Data::Buffer { bytes: Vec::new(), limit: CHUNK_BYTES as u64 });
        self.set_length(0)
    }

    async fn start_at_end(&mut self) -> Result<()> {
        let (path, started) = (self.mount.path(self.ino)?, Instant::now());
        let writer = loop {
            match self.mount.fs.append(&path).await {
                Err(error) if error.kind() == ErrorKind::Busy && started.elapsed() < BUSY_TIMEOUT => {
                    tokio::time::sleep(BUSY_PAUSE).await;
                }
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    let reader = self.reader().await?;
                    return self.start_as_copy(reader, u64::MAX).await;
                }
                opened => break opened.map_err(|error| self.mount.read_failure(self.ino, error))?,
            }
        };
        if self.inode(|inode| inode.status.lineage != writer.status().lineage)? {
            self.mount.inodes.lock().detach(self.ino);
            return Err(STALE);
        }
        self.set_length(writer.length())?;
        self.start(Data::Stream(writer.into()));
        Ok(())
    }

    /// In a versioned bucket, the only way to append or truncate.
    async fn start_as_copy(&mut self, mut reader: Reader, length: u64) -> Result<()> {
        self.start_empty()?;
        self.dirty.iter_mut().for_each(|dirty| dirty.copy_of = Some(reader.status().etag.clone()));
        while let left @ 1.. = length - self.length()? {
            let Some(mut bytes) = reader.next_chunk().await.map_err(|error| self.discard(error.into()))? else { break };
            bytes.truncate(left.min(CHUNK_BYTES as u64) as usize);
            self.extend(bytes).await?;
        }
        Ok(())
    }

    /// The whole file, in memory as the dirty data.
    async fn buffer(&mut self) -> Result<&mut Vec<u8>> {
        if !matches!(self.data(), Some(Data::Buffer { .. })) {
            let bytes = self.download().await?;
            self.set_length(bytes.len() as u64)?;
            self.start(Data::Buffer { bytes, limit: MAX_REWRITE_BYTES });
        }
        let Some(Data::Buffer { bytes, limit }) = self.data() else { unreachable!("it has just been made so") };
        *limit = MAX_REWRITE_BYTES;
        Ok(bytes)
    }

    async fn download(&mut self) -> Result<Vec<u8>> {
        let check = |length| if length > MAX_REWRITE_BYTES { Err(TOO_COSTLY) } else { Ok(()) };
        check(self.length()?)?;
        self.commit().await?;
        let mut reader = self.reader().await?;
        check(reader.status().length)?;
        Ok(reader.read_rest().await.map_err(|error| self.mount.read_failure(self.ino, error))?.into())
    }

    /// Of the stored file, with all that others have appended.
    async fn reader(&self) -> Result<Reader> {
        let mut reader =
            self.mount.fs.reader(&self.mount.path(self.ino)?, self.inode(|inode| inode.status.clone())?)?;
        reader.refresh().await.map_err(|error| self.mount.read_failure(self.ino, error))?;
        Ok(reader)
    }

    async fn extend(&mut self, more: Bytes) -> Result<()> {
        let length = self.length()? + more.len() as u64;
        let mut dirty = self.dirty.take().ok_or(STALE)?;
        let extended = async {
            match &mut dirty.data {
                Data::Stream(writer) => writer.write_bytes(more).await?,
                Data::Buffer { bytes, limit } if length <= *limit => bytes.extend_from_slice(&more),
                Data::Buffer { bytes, .. } => {
                    let (path, options) = (self.mount.path(self.ino)?, self.options(dirty.copy_of.clone())?);
                    let mut writer = self.mount.fs.create_hidden(&path, &options).await?;
                    writer.write_bytes(std::mem::take(bytes).into()).await?;
                    writer.write_bytes(more).await?;
                    dirty.data = Data::Stream(writer.into());
                }
            }
            Ok(())
        };
        extended.await.map_err(|failure| self.discard(failure))?;
        *self.dirty = Some(dirty);
        self.set_length(length)
    }

    fn set_length(&mut self, length: u64) -> Result<()> {
        if let Some(dirty) = self.dirty.as_mut() {
            dirty.attributes.modified = None;
        }
        self.inode(|inode| (inode.status.length, inode.status.modified) = (length, SystemTime::now()))
    }

    fn data(&mut self) -> Option<&mut Data> {
        self.dirty.as_mut().map(|dirty| &mut dirty.data)
    }

    fn length(&self) -> Result<u64> {
        self.inode(|inode| inode.status.length)
    }
}
