//! Reading a file.

mod window;

use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use futures::future::BoxFuture;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncSeek, ReadBuf};

use self::window::{RemoteFile, Window};
use crate::status::new_crc32c;
use crate::{CHUNK_BYTES, Error, ErrorKind, FileStatus, FileSystem, FsPath, Result};

/// Reads one file, up to the length that it had when it was opened or last refreshed.
///
/// It never gives bytes of two files: once the file has been replaced or truncated, reads fail with
/// [`ErrorKind::Changed`]. While reading goes on in order it fetches ahead, in parallel, and holds up to 24 MiB.
/// If the whole file is read in order, the read that reaches the end checks the file's CRC32C.
///
/// It is also an [`AsyncRead`] and an [`AsyncSeek`]. This follows a file as it grows:
///
/// ```no_run
/// # async fn example(fs: ofs_client::FileSystem) -> ofs_client::Result<()> {
/// let mut log = fs.open(&"/s3v/logs/today".parse()?).await?;
/// log.set_position(log.status().length.saturating_sub(1024));
/// loop {
///     while let Some(bytes) = log.next_chunk().await? {
///         print!("{}", String::from_utf8_lossy(&bytes));
///     }
///     tokio::time::sleep(std::time::Duration::from_secs(1)).await;
///     log.refresh().await?;
/// }
/// # }
/// ```
pub struct Reader {
    window: Arc<Window>,
    status: FileStatus,
    position: u64,
    /// Of the file's first bytes, as far as they have been read in order.
    crc32c: Box<crc_fast::Digest>,
    /// The read that `poll_read` waits for. The mutex only makes the reader `Sync`.
    pending: Mutex<Option<BoxFuture<'static, Result<Bytes>>>>,
}

impl FileSystem {
    /// Opens a file for reading.
    pub async fn open(&self, path: &FsPath) -> Result<Reader> {
        self.reader(path, self.status(path).await?)
    }

    /// Opens a file whose status is at hand, as from a listing. That takes no request.
    pub fn reader(&self, path: &FsPath, status: FileStatus) -> Result<Reader> {
        if status.is_directory() {
            return Err(Error::implied(StatusCode::NOT_FOUND, ErrorKind::IsDirectory, "it is a directory"));
        }
        let window = Window::new(RemoteFile { fs: self.clone(), path: path.clone(), lineage: status.lineage.clone() });
        Ok(Reader { window: Arc::new(window), status, position: 0, crc32c: new_crc32c(), pending: Mutex::new(None) })
    }

    /// Reads a whole file into memory, and checks its CRC32C.
    pub async fn read(&self, path: &FsPath) -> Result<Bytes> {
        self.open(path).await?.read_rest().await
    }
}

impl Reader {
    /// The path that it reads.
    pub fn path(&self) -> &FsPath {
        &self.window.file.path
    }

    /// The file as it was when opened or last refreshed.
    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    /// Where the next read starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Seeks. Past the end there is nothing to read.
    pub fn set_position(&mut self, position: u64) {
        *self.pending.get_mut() = None;
        self.position = position;
    }

    /// Learns of the bytes that have been appended.
    pub async fn refresh(&mut self) -> Result<()> {
        let status = self.window.file.fs.status(self.path()).await?;
        if status.lineage != self.status.lineage {
            let message = "the file was replaced or truncated";
            return Err(Error::implied(StatusCode::PRECONDITION_FAILED, ErrorKind::Changed, message));
        }
        self.status = status;
        Ok(())
    }

    /// Fetches up to `length` bytes from the start, for reads to come, and gives the file's length on the server.
    /// So one request both reads a small file and proves that a remembered status still holds.
    pub async fn preload(&self, length: usize) -> Result<u64> {
        let (bytes, length_now) = self.window.file.fetch(0..self.status.length.min(length as u64)).await?;
        self.window.start_with(bytes);
        Ok(length_now)
    }

    /// Reads `length` bytes, or fewer at the end, and leaves the position alone. Calls may overlap.
    pub async fn read_at(&self, offset: u64, length: usize) -> Result<Bytes> {
        let end = offset.saturating_add(length as u64).min(self.status.length);
        let (mut at, mut joined) = (offset, BytesMut::new());
        while at < end {
            let piece = self.window.read(at..end, self.status.length).await?;
            at += piece.len() as u64;
            if at == end && joined.is_empty() {
                return Ok(piece);
            }
            joined.extend_from_slice(&piece);
        }
        Ok(joined.freeze())
    }

    /// The next bytes, up to [`CHUNK_BYTES`] of them, or `None` at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let Some(reading) = self.start(CHUNK_BYTES) else { return Ok(None) };
        let bytes = reading.await?;
        self.advance(&bytes)?;
        Ok(Some(bytes))
    }

    /// All bytes from the position to the end.
    pub async fn read_rest(&mut self) -> Result<Bytes> {
        let mut rest = BytesMut::new();
        while let Some(bytes) = self.next_chunk().await? {
            rest.extend_from_slice(&bytes);
        }
        Ok(rest.freeze())
    }

    fn start(&self, most: usize) -> Option<BoxFuture<'static, Result<Bytes>>> {
        let (window, length) = (self.window.clone(), self.status.length);
        let range = self.position..length.min(self.position.saturating_add(most as u64));
        (!range.is_empty()).then(|| async move { window.read(range, length).await }.boxed())
    }

    fn advance(&mut self, bytes: &[u8]) -> Result<()> {
        let end = self.position + bytes.len() as u64;
        if self.crc32c.get_amount() == self.position {
            self.crc32c.update(bytes);
        }
        if end == self.status.length && self.crc32c.get_amount() == end {
            self.status.check_crc32c(&self.crc32c)?;
        }
        self.set_position(end);
        Ok(())
    }
}

impl AsyncRead for Reader {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.pending.get_mut().is_none() {
            *this.pending.get_mut() = this.start(buffer.remaining());
        }
        let Some(reading) = this.pending.get_mut() else { return Poll::Ready(Ok(())) };
        let outcome = ready!(reading.poll_unpin(cx));
        *this.pending.get_mut() = None;
        let mut bytes = outcome?;
        bytes.truncate(buffer.remaining());
        this.advance(&bytes)?;
        buffer.put_slice(&bytes);
        Poll::Ready(Ok(()))
    }
}

impl AsyncSeek for Reader {
    fn start_seek(mut self: Pin<&mut Self>, to: SeekFrom) -> io::Result<()> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.status.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.set_position(position.ok_or(io::ErrorKind::InvalidInput)?);
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position))
    }
}
