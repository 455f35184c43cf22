//! Starts on a large range before it is wanted.
//!
//! Filling the page cache costs many times what a direct read does, and most large blocks are read only once. So the
//! first read of a range goes past the cache, and leaves just its last page there. A read that finds that page fills the rest.

use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use o3_disk_io::{PAGE_BYTES, huge_pages, open_direct};
use o3_proto::ReadBlock;
use o3_proto::limits::MAX_BLOCK_BYTES;
use rustix::fs::{Advice, fadvise};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;

use crate::buffers::{Buffer, Pool};
use crate::container::MIN_DIRECT_BYTES;
use crate::excerpt::{chunks_of, file_offset, fill, read_cached, verify};
use crate::{Datanode, record_bytes};

/// For all disks together. A range that finds no room goes through the page cache.
static ROOM: Semaphore = Semaphore::const_new(ROOM_BYTES);
pub(crate) const ROOM_BYTES: usize = 64 << 20;
static BUFFERS: Pool = Pool::new(MAX_BLOCK_BYTES + PAGE_BYTES, PAGE_BYTES, 8);

/// A range that is being read past the page cache.
pub struct Fetch {
    request: ReadBlock,
    /// Where its first chunk starts.
    first: usize,
    excerpt: Shared<BoxFuture<'static, Option<Bytes>>>,
}

/// The room stays taken until the last of the bytes has been sent.
struct Held {
    buffer: Buffer,
    _room: SemaphorePermit<'static>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        self.buffer.as_ref()
    }
}

impl Datanode {
    /// What it gives is for `read`, which also meets any failure.
    pub fn read_ahead(&self, request: ReadBlock) -> Option<Fetch> {
        let chunks = chunks_of(request).ok().filter(|chunks| chunks.len() >= MIN_DIRECT_BYTES)?;
        let container = request.block?.container;
        let file = self.reader(container).ok()?;
        let at = move |byte: usize| file_offset(request, byte as u32);
        let (start, middle, last) = (at(chunks.start), at(chunks.start.midpoint(chunks.end)), at(chunks.end - 1));
        let length = record_bytes(chunks.len()) as usize;
        let room = match read_cached(&file, &mut [0], last) {
            // With more than its last page there, it has been filled already.
            Ok(()) if read_cached(&file, &mut [0], middle).is_ok() => return None,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                ROOM.try_acquire_many(BUFFERS.bytes_taken(length) as u32).ok()
            }
            _ => None,
        };
        let Some(room) = room else {
            spawn_blocking(move || fadvise(&file, start, NonZeroU64::new(last + 1 - start), Advice::WillNeed));
            return None;
        };
        let (path, first) = (self.path(container), chunks.start);
        let reading = spawn_blocking(move || {
            huge_pages::resume();
            let (direct, mut buffer) = (open_direct(&path)?, BUFFERS.take(length));
            let read_pages = |pages: &mut [u8], offset| direct.read_exact_at(pages, offset);
            fill(buffer.as_mut(), request, first, read_pages, |header, offset| file.read_exact_at(header, offset))?;
            // Not every kernel fetches a page that it was only asked about.
            let _ = fadvise(&file, last, NonZeroU64::new(1), Advice::WillNeed);
            io::Result::Ok(Bytes::from_owner(Held { buffer, _room: room }))
        });
        Some(Fetch { request, first, excerpt: reading.map(|read| read.ok()?.ok()).boxed().shared() })
    }
}

impl Fetch {
    pub(crate) fn covers(&self, wanted: ReadBlock) -> bool {
        let ReadBlock { start, end, .. } = self.request;
        ReadBlock { start, end, ..wanted } == self.request && start <= wanted.start && wanted.end <= end
    }

    pub(crate) async fn read(&self, wanted: ReadBlock) -> Option<Bytes> {
        verify(&self.excerpt.clone().await?, self.first, wanted).ok()
    }
}
