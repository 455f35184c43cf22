//! Writes the audit log from a thread of its own, so that no request waits for its disk.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use o3_proto::{Error, Result};
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::audit::gap;

/// As much again may be in the writer's hands.
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// Lets lines gather, so that a busy server makes few writes.
const PAUSE: Duration = Duration::from_millis(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct AuditLog {
    path: PathBuf,
    queue: Mutex<Queue>,
    news: Condvar,
    closed: Notify,
    pub is_failing: AtomicBool,
    pub lost_lines: AtomicU64,
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    /// Those that came after `lines`.
    lost_lines: u64,
    is_closing: bool,
}

impl AuditLog {
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        let log = Arc::new(Self { path: path.into(), ..Self::default() });
        log.file().map_err(|error| Error::from(error).context(format!("opening the audit log {}", path.display())))?;
        let writer = log.clone();
        std::thread::Builder::new().name("audit".into()).spawn(move || writer.write_until_closed())?;
        Ok(log)
    }

    pub fn add(&self, line: &[u8]) {
        let mut queue = self.queue.lock();
        if queue.lost_lines > 0 || queue.lines.len() + line.len() > MAX_QUEUED_BYTES {
            queue.lost_lines += 1;
            self.lost_lines.fetch_add(1, Relaxed);
        } else {
            queue.lines.extend_from_slice(line);
        }
        self.news.notify_one();
    }

    pub async fn close(&self) {
        self.queue.lock().is_closing = true;
        self.news.notify_one();
        if tokio::time::timeout(TIME_TO_CLOSE, self.closed.notified()).await.is_err() {
            tracing::error!("stopping without the last lines of the audit log {}", self.path.display());
        }
    }

    /// It is opened anew for each write, and so follows any rotation.
    fn file(&self) -> io::Result<File> {
        OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path)
    }

    fn write_until_closed(&self) {
        while let Some(mut lines) = self.next_lines() {
            while let Err(error) = self.write(&mut lines) {
                if !self.is_failing.swap(true, Relaxed) {
                    tracing::error!("cannot write the audit log {}: {error}", self.path.display());
                }
                std::thread::sleep(PAUSE_AFTER_FAILURE);
            }
            if self.is_failing.swap(false, Relaxed) {
                tracing::info!("the audit log {} is being written again", self.path.display());
            }
            std::thread::sleep(PAUSE);
        }
        self.closed.notify_one();
    }

    fn next_lines(&self) -> Option<Vec<u8>> {
        let mut queue = self.queue.lock();
        self.news.wait_while(&mut queue, |queue| queue.lines.is_empty() && queue.lost_lines == 0 && !queue.is_closing);
        let (mut lines, lost_lines) = (std::mem::take(&mut queue.lines), std::mem::take(&mut queue.lost_lines));
        drop(queue);
        if lost_lines > 0 {
            tracing::error!(lost_lines, "the audit log {} has lost lines", self.path.display());
            lines.extend(gap(lost_lines));
        }
        (!lines.is_empty()).then_some(lines)
    }

    /// After a failure the file ends with a whole line, and `lines` has the rest.
    fn write(&self, lines: &mut Vec<u8>) -> io::Result<()> {
        let mut file = self.file()?;
        let length = file.metadata()?.len();
        let Err(error) = file.write_all(lines) else { return Ok(()) };
        let written = (file.metadata()?.len().saturating_sub(length) as usize).min(lines.len());
        let whole = memchr::memrchr(b'\n', &lines[..written]).map_or(0, |end| end + 1);
        if whole < written {
            file.set_len(length + whole as u64)?;
        }
        lines.drain(..whole);
        Err(error)
    }
}
