//! One rule for idle and slow clients, at the cost of one slow timer a connection and none a request.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const CHECK_EVERY: Duration = Duration::from_secs(5);
/// How long a client may take to send a request's head, or to move `MIN_PROGRESS_BYTES` of a body either way.
const PATIENCE: Duration = Duration::from_secs(60);
const MIN_PROGRESS_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Watchdog {
    /// Whether it is the client that waits for the server.
    server_busy: AtomicBool,
    progress_bytes: AtomicU64,
    is_hanging_up: AtomicBool,
}

impl Watchdog {
    pub fn set_server_busy(&self, busy: bool) {
        self.server_busy.store(busy, Relaxed);
    }

    /// Gives the client its full time again.
    pub fn restart(&self) {
        self.count_bytes(MIN_PROGRESS_BYTES);
    }

    pub fn count_bytes(&self, bytes: usize) {
        self.progress_bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// Whether the client has done its part since `mark`, which is then moved up.
    pub fn has_moved(&self, mark: &mut u64) -> bool {
        let progress_bytes = self.progress_bytes.load(Relaxed);
        let has_moved = self.server_busy.load(Relaxed) || progress_bytes - *mark >= MIN_PROGRESS_BYTES as u64;
        if has_moved {
            *mark = progress_bytes;
        }
        has_moved
    }

    pub fn hang_up_once_flushed(&self) {
        self.is_hanging_up.store(true, Relaxed);
    }

    /// Counts what is written to the stream. What is read counts only as a body, or a dripped head would never expire.
    pub fn watch<S>(&self, stream: S) -> Watched<'_, S> {
        Watched { stream, watchdog: self }
    }

    /// Returns once the client has kept the server waiting for too long.
    pub async fn client_stalled(&self) {
        let (mut waited, mut mark) = (Duration::ZERO, 0);
        while waited < PATIENCE {
            tokio::time::sleep(CHECK_EVERY).await;
            waited += CHECK_EVERY;
            if self.has_moved(&mut mark) {
                waited = Duration::ZERO;
            }
        }
    }
}

pub struct Watched<'a, S> {
    stream: S,
    watchdog: &'a Watchdog,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, slices))?;
        self.watchdog.count_bytes(written);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.watchdog.is_hanging_up.load(Relaxed) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
