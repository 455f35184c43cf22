//! Reads and verifies a range of a block: at once if it is in the page cache, and on another thread if not.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use o3_proto::limits::MAX_BLOCK_BYTES;
use o3_proto::{ErrorKind, ReadBlock, Result};
use rustix::fs::{Advice, fadvise};
use rustix::io::{ReadWriteFlags, preadv2};

use crate::buffers::Pool;
use crate::record::{CHUNK_BYTES, HEADER_BYTES, Header, damaged};
use crate::{Datanode, Fetch};

/// Small enough to stay in the processor's cache between the read, the checksum and the socket.
pub const READ_STEP_BYTES: usize = 256 << 10;

static BUFFERS: Pool = Pool::new(HEADER_BYTES + READ_STEP_BYTES, 1, 32);

impl Datanode {
    /// Fails as `Damaged` if this disk has no sound copy of the range. It looks first in what `read_ahead` gave.
    pub async fn read(&self, request: ReadBlock, fetches: &[Fetch]) -> Result<Bytes> {
        let id = request.block.unwrap_or_default();
        let chunks = chunks_of(request)?;
        if let Some(fetch) = fetches.iter().find(|fetch| fetch.covers(request))
            && let Some(verified) = fetch.read(request).await
        {
            return Ok(verified);
        }
        let file = self.reader(id.container).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => damaged(id, "is missing"),
            _ => error.into(),
        })?;
        if let Ok(verified) = read_range(request, chunks.clone(), |buffer, offset| read_cached(&file, buffer, offset)) {
            return verified;
        }
        let from_disk = move || {
            let verified = read_range(request, chunks, |buffer, offset| file.read_exact_at(buffer, offset));
            verified.map_err(|error| damaged(id, format!("cannot be read: {error}")))?
        };
        tokio::task::spawn_blocking(from_disk).await.map_err(io::Error::from)?
    }

    /// Whether a range is there and sound. It fails if the disk returns an error, which says nothing of the bytes.
    pub fn is_sound(&self, request: ReadBlock) -> Result<bool> {
        let chunks = chunks_of(request)?;
        let read = |file: Arc<File>| read_range(request, chunks, |buffer, offset| file.read_exact_at(buffer, offset));
        match self.reader(request.block.unwrap_or_default().container).and_then(read) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => Ok(false),
            verified => Ok(verified?.is_ok()),
        }
    }

    /// A range with no check at all, for a caller that has its own. Gives nothing unless it is in the page cache.
    pub fn peek(&self, request: ReadBlock, fetches: &[Fetch]) -> Option<Bytes> {
        let id = request.block.filter(|_| !fetches.iter().any(|fetch| fetch.covers(request)))?;
        let file = self.readers.get(&id.container)?;
        let mut buffer = vec![0; request.end.checked_sub(request.start)? as usize];
        read_cached(&file, &mut buffer, file_offset(request, request.start)).ok()?;
        Some(buffer.into())
    }

    pub(crate) fn reader(&self, container: u64) -> io::Result<Arc<File>> {
        self.readers.get_or_insert_with(&container, || {
            let file = File::open(self.path(container))?;
            // What follows a block is another object's, or a hole that is about to be written.
            fadvise(&file, 0, None, Advice::Random)?;
            Ok(Arc::new(file))
        })
    }
}

/// Where a byte of the block is in its container.
pub(crate) fn file_offset(request: ReadBlock, byte: u32) -> u64 {
    request.block.unwrap_or_default().offset + HEADER_BYTES as u64 + u64::from(byte)
}

/// The bytes that must be read to verify a range.
pub(crate) fn chunks_of(request: ReadBlock) -> Result<Range<usize>> {
    let (start, end, length) = (request.start as usize, request.end as usize, request.block_length as usize);
    if start >= end || end > length || length > MAX_BLOCK_BYTES {
        return Err(
            ErrorKind::InvalidArgument.because(format!("a block of {length} bytes has no range {start}..{end}"))
        );
    }
    Ok(start - start % CHUNK_BYTES..end.next_multiple_of(CHUNK_BYTES).min(length))
}

pub(crate) fn read_cached(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let length = buffer.len();
    let read = preadv2(file, &mut [IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT)?;
    if read == length { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
}

fn read_range(
    request: ReadBlock,
    chunks: Range<usize>,
    read_at: impl Fn(&mut [u8], u64) -> io::Result<()>,
) -> io::Result<Result<Bytes>> {
    let mut buffer = BUFFERS.take(HEADER_BYTES + chunks.len());
    fill(buffer.as_mut(), request, chunks.start, &read_at, &read_at)?;
    Ok(verify(&buffer.freeze(), chunks.start, request))
}

/// Reads a record's header, and after it the block's bytes from the chunk at `first` on.
pub(crate) fn fill(
    excerpt: &mut [u8],
    request: ReadBlock,
    first: usize,
    read_pages: impl Fn(&mut [u8], u64) -> io::Result<()>,
    read_header: impl Fn(&mut [u8], u64) -> io::Result<()>,
) -> io::Result<()> {
    let record_offset = request.block.unwrap_or_default().offset;
    read_pages(excerpt, record_offset + first as u64)?;
    if first > 0 { read_header(&mut excerpt[..HEADER_BYTES], record_offset) } else { Ok(()) }
}

/// Takes a range out of what `fill` read.
pub(crate) fn verify(excerpt: &Bytes, first: usize, request: ReadBlock) -> Result<Bytes> {
    let (id, chunks) = (request.block.unwrap_or_default(), chunks_of(request)?);
    let within = |range: Range<usize>| HEADER_BYTES + range.start - first..HEADER_BYTES + range.end - first;
    let header = Header::expect(excerpt, id, request.shard, request.block_length as usize)?;
    header.verify(chunks.clone(), &excerpt[within(chunks)])?;
    Ok(excerpt.slice(within(request.start as usize..request.end as usize)))
}
