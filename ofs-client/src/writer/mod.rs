//! Writing a file from start to end.

mod lease;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use futures::FutureExt;
use http::Method;
use tokio::io::AsyncWrite;
use tokio_util::task::AbortOnDropHandle;

use self::lease::Lease;
use crate::client::Message;
use crate::{CHUNK_BYTES, CreateOptions, Error, FileStatus, FileSystem, FsPath, Result};

const PARALLEL_WRITES: usize = 4;

/// The one writer of a file. It uploads in parallel, holds up to 20 MiB, and renews its lease in the background.
///
/// After one failure, all calls fail. A writer that is dropped leaves the file with at least what was flushed.
/// It is also an [`AsyncWrite`], whose `shutdown` closes the file.
///
/// ```no_run
/// # async fn example(fs: ofs_client::FileSystem) -> ofs_client::Result<()> {
/// let path = "/s3v/logs/today".parse()?;
/// let mut log = fs.create(&path, &Default::default()).await?;
/// log.write_bytes("started\n".into()).await?;
/// log.flush().await?;
/// assert_eq!(fs.read(&path).await?, "started\n");
/// log.close().await?;
/// # Ok(())
/// # }
/// ```
pub struct Writer {
    lease: Lease,
    opened: FileStatus,
    /// Where the buffer's bytes belong.
    offset: u64,
    buffer: BytesMut,
    in_flight: VecDeque<AbortOnDropHandle<Result<()>>>,
    closing: Option<AbortOnDropHandle<Result<FileStatus>>>,
    /// How the writer ended.
    outcome: Option<Result<FileStatus>>,
}

impl FileSystem {
    /// Makes an empty file, which others see at once and can read as it grows. In a bucket that has ever been
    /// versioned, they see it only when it is closed.
    pub async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Writer> {
        self.new_file(path, options, false).await
    }

    /// Starts a file that appears, or replaces the old one, only when it is closed.
    pub async fn create_hidden(&self, path: &FsPath, options: &CreateOptions) -> Result<Writer> {
        self.new_file(path, options, true).await
    }

    /// Opens a file, to write at its end.
    pub async fn append(&self, path: &FsPath) -> Result<Writer> {
        self.writer(path, Message::change(Method::PUT, "OPENWRITER", path).with("mode", "append")).await
    }

    async fn new_file(&self, path: &FsPath, options: &CreateOptions, hidden: bool) -> Result<Writer> {
        let mode = if options.overwrite { "overwrite" } else { "create" };
        self.writer(path, options.message("OPENWRITER", path).with("mode", mode).with("hidden", hidden)).await
    }

    async fn writer(&self, path: &FsPath, message: Message) -> Result<Writer> {
        let (lease, opened) = Lease::take(self, path, message).await?;
        let (offset, buffer, in_flight) = (opened.length, BytesMut::new(), VecDeque::new());
        Ok(Writer { lease, opened, offset, buffer, in_flight, closing: None, outcome: None })
    }
}

impl Writer {
    /// The file as it was when opened.
    pub fn status(&self) -> &FileStatus {
        &self.opened
    }

    /// The file's length, with the bytes that are still on their way.
    pub fn length(&self) -> u64 {
        self.offset + self.buffer.len() as u64
    }

    /// Adds bytes. It waits only while the most requests that it allows itself are unanswered.
    pub async fn write_bytes(&mut self, mut bytes: Bytes) -> Result<()> {
        while !bytes.is_empty() {
            poll_fn(|cx| self.poll_room(cx)).await?;
            if self.buffer.is_empty() && bytes.len() >= CHUNK_BYTES {
                self.send(bytes.split_to(CHUNK_BYTES));
            } else {
                let taken = self.take(&bytes);
                bytes.advance(taken);
            }
        }
        Ok(())
    }

    /// Returns when all that was written is on disk and, unless the file is hidden, can be read by others.
    pub async fn flush(&mut self) -> Result<()> {
        poll_fn(|cx| self.poll_stored(cx)).await
    }

    /// Stores the rest, and frees the file for another writer.
    pub async fn close(mut self) -> Result<FileStatus> {
        poll_fn(|cx| self.poll_closed(cx)).await
    }

    /// Stops without storing the rest. Nothing is left of a hidden file.
    pub async fn abandon(mut self) -> Result<()> {
        self.in_flight.clear();
        self.lease.abandon().await
    }

    fn take(&mut self, bytes: &[u8]) -> usize {
        let taken = bytes.len().min(CHUNK_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        if self.buffer.len() == CHUNK_BYTES {
            let full = std::mem::replace(&mut self.buffer, BytesMut::with_capacity(CHUNK_BYTES));
            self.send(full.freeze());
        }
        taken
    }

    fn send(&mut self, bytes: Bytes) {
        let offset = self.offset;
        self.offset += bytes.len() as u64;
        self.in_flight.push_back(AbortOnDropHandle::new(tokio::spawn(self.lease.holder.clone().write(offset, bytes))));
    }

    /// Waits until at most this many requests are unanswered, and notes the failure of any that has ended.
    fn poll_answers(&mut self, cx: &mut Context<'_>, most: usize) -> Poll<Result<()>> {
        match &self.outcome {
            Some(Err(error)) => return Poll::Ready(Err(error.clone())),
            None if self.closing.is_none() => {}
            _ => return Poll::Ready(Err(Error::Config("the writer has been closed".into()))),
        }
        while let Some(Poll::Ready(joined)) = self.in_flight.front_mut().map(|oldest| oldest.poll_unpin(cx)) {
            self.in_flight.pop_front();
            if let Err(error) = joined.map_err(Error::lost_task).flatten() {
                self.in_flight.clear();
                self.outcome = Some(Err(error.clone()));
                return Poll::Ready(Err(error));
            }
        }
        if self.in_flight.len() > most { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.poll_answers(cx, PARALLEL_WRITES - 1)
    }

    fn poll_stored(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if !self.buffer.is_empty() {
            ready!(self.poll_room(cx))?;
            let rest = self.buffer.split().freeze();
            self.send(rest);
        }
        self.poll_answers(cx, 0)
    }

    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<Result<FileStatus>> {
        loop {
            if let Some(outcome) = &self.outcome {
                return Poll::Ready(outcome.clone());
            }
            if let Some(closing) = &mut self.closing {
                let outcome = ready!(closing.poll_unpin(cx)).map_err(Error::lost_task).flatten();
                self.outcome = Some(outcome.inspect(|_| self.lease.end()));
            } else {
                ready!(self.poll_answers(cx, 0))?;
                let close = self.lease.holder.clone().close(self.offset, self.buffer.split().freeze());
                self.closing = Some(AbortOnDropHandle::new(tokio::spawn(close)));
            }
        }
    }
}

impl AsyncWrite for Writer {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_room(cx))?;
        Poll::Ready(Ok(self.take(bytes)))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_stored(cx).map_err(Into::into)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_closed(cx).map_ok(drop).map_err(Into::into)
    }
}
