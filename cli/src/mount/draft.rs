//! The changes to a file that the server does not have yet.
//!
//! The server can only replace a file, or add to its end. So a draft is either the whole new file in memory, or a
//! stream to the end of a file. A commit ends it, and the next write starts another.

use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use ofs_client::{CHUNK_BYTES, ErrorKind, Reader, Writer};

use super::edit::Edit;
use super::failure::{Failure, Result};
use super::labels::Labels;

/// The longest file that can be changed anywhere but at its end.
const MAX_REWRITE_BYTES: u64 = 64 << 20;
/// There are no holes: a gap is stored as zeros.
const MAX_GAP_BYTES: u64 = 1 << 30;
/// How long an append waits for another client's to end.
const BUSY_PATIENCE: Duration = Duration::from_secs(3);
const BUSY_PAUSE: Duration = Duration::from_millis(20);

pub struct Draft {
    pub body: Body,
    pub labels: Labels,
    pub started: Instant,
    /// The ETag of the file that it began as a copy of, to which another client may add meanwhile.
    pub copy_of: Option<String>,
}

pub enum Body {
    /// It becomes a stream if it grows past `limit`.
    Whole {
        bytes: Vec<u8>,
        limit: u64,
    },
    Stream(Box<Writer>),
}

impl Draft {
    pub fn whole(&self) -> Option<&[u8]> {
        match &self.body {
            Body::Whole { bytes, .. } => Some(bytes),
            Body::Stream(_) => None,
        }
    }
}

impl Edit<'_> {
    /// With no offset, the bytes go at the file's end.
    pub async fn write(&mut self, offset: Option<u64>, mut bytes: Bytes) -> Result<()> {
        self.mount.check(self.ino)?;
        let length = self.length()?;
        if offset.is_some_and(|offset| offset.saturating_sub(length) > MAX_GAP_BYTES) {
            return Err(Failure::TooCostly);
        }
        match offset {
            _ if self.has_draft() => {}
            Some(_) if length == 0 => self.start_empty()?,
            Some(offset) if offset < length => {}
            _ => self.start_at_end().await?,
        }
        let offset = offset.unwrap_or(self.length()?);
        if offset < self.length()? {
            let overwritten = self.whole().await?.get_mut(offset as usize..).unwrap_or_default();
            let count = overwritten.len().min(bytes.len());
            overwritten[..count].copy_from_slice(&bytes.split_to(count));
        }
        while let gap @ 1.. = offset.saturating_sub(self.length()?) {
            self.extend(vec![0; gap.min(CHUNK_BYTES as u64) as usize].into()).await?;
        }
        self.extend(bytes).await
    }

    pub async fn resize(&mut self, length: u64) -> Result<()> {
        self.mount.check(self.ino)?;
        if length > 0 && !self.has_draft() {
            let stored_length = self.reader().await?.status().length;
            self.status(|status| status.length = stored_length)?;
        }
        if length > self.length()? {
            return self.write(Some(length), Bytes::new()).await;
        }
        if let Some(Body::Whole { bytes, .. }) = self.body() {
            bytes.truncate(length as usize);
            return self.note_length(length);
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
                self.mount.nodes.lock().store(self.ino, status);
                Ok(())
            }
        }
    }

    /// Fetches a file that is open and about to lose its name, if it fits in memory.
    pub async fn bytes_for_open_handles(&mut self) -> Option<Vec<u8>> {
        let is_open = self.mount.nodes.lock().get(self.ino).ok()?.open_handles > 0;
        let is_in_memory = matches!(self.body(), Some(Body::Whole { .. }));
        if is_open && !is_in_memory { self.download().await.ok() } else { None }
    }

    /// Lets a file that has lost its name live on in memory, until it is closed.
    pub fn outlive_name(&mut self, kept: Option<Vec<u8>>) {
        let is_open = self.mount.nodes.lock().get(self.ino).is_ok_and(|node| node.open_handles > 0);
        let bytes = match self.draft.take().map(|draft| draft.body) {
            Some(Body::Whole { bytes, .. }) => Some(bytes),
            _ => kept,
        };
        if let Some(bytes) = bytes.filter(|_| is_open) {
            self.start(Body::Whole { bytes, limit: MAX_REWRITE_BYTES });
        }
    }

    fn start(&mut self, body: Body) {
        *self.draft = Some(Draft { body, labels: Labels::default(), started: Instant::now(), copy_of: None }.into());
    }

    fn start_empty(&mut self) -> Result<()> {
        self.mount.path(self.ino)?;
        self.start(Body::Whole { bytes: Vec::new(), limit: CHUNK_BYTES as u64 });
        self.note_length(0)
    }

    async fn start_at_end(&mut self) -> Result<()> {
        let (path, started) = (self.mount.path(self.ino)?, Instant::now());
        let writer = loop {
            match self.mount.fs.append(&path).await {
                Err(error) if error.kind() == ErrorKind::Busy && started.elapsed() < BUSY_PATIENCE => {
                    tokio::time::sleep(BUSY_PAUSE).await;
                }
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    let reader = self.reader().await?;
                    return self.start_as_copy(reader, u64::MAX).await;
                }
                opened => break opened.map_err(|error| self.mount.read_failure(self.ino, error))?,
            }
        };
        if self.status(|status| status.lineage != writer.status().lineage)? {
            self.mount.nodes.lock().detach(self.ino);
            return Err(Failure::Stale);
        }
        self.note_length(writer.length())?;
        self.start(Body::Stream(writer.into()));
        Ok(())
    }

    /// In a versioned bucket, the only way to append or truncate.
    async fn start_as_copy(&mut self, mut reader: Reader, length: u64) -> Result<()> {
        self.start_empty()?;
        self.draft.iter_mut().for_each(|draft| draft.copy_of = Some(reader.status().etag.clone()));
        while let left @ 1.. = length - self.length()? {
            let Some(mut bytes) = reader.next_chunk().await.map_err(|error| self.lose(error.into()))? else { break };
            bytes.truncate(left.min(CHUNK_BYTES as u64) as usize);
            self.extend(bytes).await?;
        }
        Ok(())
    }

    /// The whole file, in memory as the draft.
    async fn whole(&mut self) -> Result<&mut Vec<u8>> {
        if !matches!(self.body(), Some(Body::Whole { .. })) {
            let bytes = self.download().await?;
            self.note_length(bytes.len() as u64)?;
            self.start(Body::Whole { bytes, limit: MAX_REWRITE_BYTES });
        }
        let Some(Body::Whole { bytes, limit }) = self.body() else { unreachable!("it has just been made so") };
        *limit = MAX_REWRITE_BYTES;
        Ok(bytes)
    }

    async fn download(&mut self) -> Result<Vec<u8>> {
        let check = |length| if length > MAX_REWRITE_BYTES { Err(Failure::TooCostly) } else { Ok(()) };
        check(self.length()?)?;
        self.commit().await?;
        let mut reader = self.reader().await?;
        check(reader.status().length)?;
        Ok(reader.read_rest().await.map_err(|error| self.mount.read_failure(self.ino, error))?.into())
    }

    /// Of the stored file, with all that others have appended.
    async fn reader(&self) -> Result<Reader> {
        let mut reader = self.mount.fs.reader(&self.mount.path(self.ino)?, self.status(|status| status.clone())?)?;
        reader.refresh().await.map_err(|error| self.mount.read_failure(self.ino, error))?;
        Ok(reader)
    }

    async fn extend(&mut self, more: Bytes) -> Result<()> {
        let length = self.length()? + more.len() as u64;
        let mut draft = self.draft.take().ok_or(Failure::Stale)?;
        let extended = async {
            match &mut draft.body {
                Body::Stream(writer) => writer.write_bytes(more).await?,
                Body::Whole { bytes, limit } if length <= *limit => bytes.extend_from_slice(&more),
                Body::Whole { bytes, .. } => {
                    let mut writer = self
                        .mount
                        .fs
                        .create_hidden(&self.mount.path(self.ino)?, &self.options(draft.copy_of.clone())?)
                        .await?;
                    writer.write_bytes(std::mem::take(bytes).into()).await?;
                    writer.write_bytes(more).await?;
                    draft.body = Body::Stream(writer.into());
                }
            }
            Ok(())
        };
        extended.await.map_err(|failure| self.lose(failure))?;
        *self.draft = Some(draft);
        self.note_length(length)
    }

    fn note_length(&mut self, length: u64) -> Result<()> {
        if let Some(draft) = self.draft.as_mut() {
            draft.labels.modified = None;
        }
        self.status(|status| (status.length, status.modified) = (length, SystemTime::now()))
    }

    fn body(&mut self) -> Option<&mut Body> {
        self.draft.as_mut().map(|draft| &mut draft.body)
    }

    fn length(&self) -> Result<u64> {
        self.status(|status| status.length)
    }
}
