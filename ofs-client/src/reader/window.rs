//! Reading ahead: the ranges of one file that have been asked for.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::client::Message;
use crate::{CHUNK_BYTES, Error, FileSystem, FsPath, Result};

const MIN_FETCH_BYTES: u64 = 64 << 10;
const MAX_FETCH_BYTES: u64 = CHUNK_BYTES as u64;
const FETCHES_AHEAD: u64 = 3;
/// The kernel's reads can overtake one another, so this much of what has been passed is kept.
const BYTES_BEHIND: u64 = 1 << 20;

/// One lineage of a file, whose bytes never change.
#[derive(Clone)]
pub struct RemoteFile {
    pub fs: FileSystem,
    pub path: FsPath,
    pub lineage: String,
}

impl RemoteFile {
    /// Gives all of the range, and the file's length now.
    pub async fn fetch(&self, range: Range<u64>) -> Result<(Bytes, u64)> {
        let wanted = range.end - range.start;
        let open = Message::query("OPEN", &self.path).with("lineage", &self.lineage);
        let after = move |received| {
            open.clone().with("offset", range.start + received).with("length", wanted.saturating_sub(received))
        };
        let (head, bytes) = self.fs.send(after(0).resumable(after)).await?.into_parts();
        match head.headers.get("x-o3-length").and_then(|length| length.to_str().ok()?.parse().ok()) {
            Some(length) if bytes.len() as u64 == wanted => Ok((bytes, length)),
            _ => Err(Error::BadReply(format!("it has {} bytes of the file, and not {wanted}", bytes.len()))),
        }
    }
}

/// Its request stops when the last clone goes.
#[derive(Clone)]
struct Fetch {
    range: Range<u64>,
    bytes: Shared<BoxFuture<'static, Result<Bytes>>>,
}

#[derive(Default)]
struct Run {
    /// Each begins where the one before it ends.
    fetches: VecDeque<Fetch>,
    /// Where reading last jumped to.
    start: u64,
}

/// Reads further ahead the longer reading has gone on in order, and after a jump not at all.
pub struct Window {
    pub file: RemoteFile,
    run: Mutex<Run>,
}

impl Window {
    pub fn new(file: RemoteFile) -> Self {
        Self { file, run: Mutex::default() }
    }

    pub fn start_with(&self, first: Bytes) {
        let fetch = Fetch { range: 0..first.len() as u64, bytes: std::future::ready(Ok(first)).boxed().shared() };
        *self.run.lock() = Run { fetches: [fetch].into(), start: 0 };
    }

    /// The first bytes of a range that is not empty and lies within `file_length`: at least one, and never a copy.
    pub async fn read(&self, range: Range<u64>, file_length: u64) -> Result<Bytes> {
        let Fetch { range: fetched, bytes } = self.plan(&range, file_length);
        // Forgetting a failure lets the caller try again.
        let bytes = bytes.await.inspect_err(|_| self.run.lock().fetches.clear())?;
        Ok(bytes.slice((range.start - fetched.start) as usize..(range.end.min(fetched.end) - fetched.start) as usize))
    }

    fn plan(&self, wanted: &Range<u64>, file_length: u64) -> Fetch {
        let run = &mut *self.run.lock();
        let covered = run.fetches.front().zip(run.fetches.back()).map(|(a, b)| a.range.start..=b.range.end);
        if !covered.is_some_and(|covered| covered.contains(&wanted.start)) {
            *run = Run { fetches: VecDeque::new(), start: wanted.start };
        }
        let passed = wanted.start - run.start;
        let size = passed.max(wanted.end - wanted.start).clamp(MIN_FETCH_BYTES, MAX_FETCH_BYTES);
        let horizon = file_length.min(wanted.start + 1 + (2 * passed).min(FETCHES_AHEAD * size));
        let mut next = run.fetches.back().map_or(wanted.start, |last| last.range.end);
        while next < horizon {
            // A fetch that ends where the server's blocks do reads no block twice.
            let end = file_length.min(next + size).min((next + 1).next_multiple_of(MAX_FETCH_BYTES));
            run.fetches.push_back(self.spawn(next..end));
            next = end;
        }
        run.fetches.retain(|fetch| fetch.range.end + BYTES_BEHIND > wanted.start);
        run.fetches.iter().find(|fetch| fetch.range.contains(&wanted.start)).expect("it was just planned").clone()
    }

    fn spawn(&self, range: Range<u64>) -> Fetch {
        let (file, asked) = (self.file.clone(), range.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move { Ok(file.fetch(asked).await?.0) }));
        Fetch { range, bytes: task.map(|joined| joined.map_err(Error::lost_task)?).boxed().shared() }
    }
}
