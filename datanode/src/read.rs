//! Reads and verifies a range of a block: at once if it is in the page cache, and on another thread if not.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use o3_proto::limits::MAX_BLOCK_BYTES;
use o3_proto::{ErrorKind, ReadBlock, Result};
use rustix::fs::{Advice, fadvise};
use rustix::io::{ReadWriteFlags, preadv2};

use crate::Datanode;
use crate::buffers::ReadBuffer;
use crate::record::{CHUNK_BYTES, HEADER_BYTES, Header, damaged};

impl Datanode {
    /// Fails as `Damaged` if this disk has no sound copy of the range. The caller will soon want `more_bytes` after it.
    pub async fn read(&self, request: ReadBlock, more_bytes: u64) -> Result<Bytes> {
        let ReadBlock { block_length, start, end, .. } = request;
        if start >= end || end > block_length || block_length as usize > MAX_BLOCK_BYTES {
            return Err(ErrorKind::InvalidArgument
                .because(format!("a block of {block_length} bytes has no range {start}..{end}")));
        }
        let id = request.block.unwrap_or_default();
        let file = self.readers.get_or_insert_with(&id.container, || self.open_for_reading(id.container));
        let file = file.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => damaged(id, "is missing"),
            _ => error.into(),
        })?;
        if let Ok(verified) = read_range(request, |buffer, offset| read_cached(&file, buffer, offset)) {
            return verified;
        }
        let from_disk = move || {
            let wanted = NonZeroU64::new(u64::from(end - start) + more_bytes + HEADER_BYTES as u64);
            let _ = fadvise(&file, id.offset + u64::from(start), wanted, Advice::WillNeed);
            let verified = read_range(request, |buffer, offset| file.read_exact_at(buffer, offset));
            verified.map_err(|error| damaged(id, format!("cannot be read: {error}")))?
        };
        tokio::task::spawn_blocking(from_disk).await.map_err(io::Error::from)?
    }

    /// A range with no check at all, for a caller that has its own. Gives nothing unless it is at hand in memory.
    pub fn peek(&self, request: ReadBlock) -> Option<Bytes> {
        let id = request.block?;
        let file = self.readers.get(&id.container)?;
        let mut buffer = vec![0; request.end.checked_sub(request.start)? as usize];
        read_cached(&file, &mut buffer, id.offset + HEADER_BYTES as u64 + u64::from(request.start)).ok()?;
        Some(buffer.into())
    }

    fn open_for_reading(&self, container: u64) -> io::Result<Arc<File>> {
        let file = File::open(self.path(container))?;
        // What follows a block is another object's, or a hole that is about to be written.
        fadvise(&file, 0, None, Advice::Random)?;
        Ok(Arc::new(file))
    }
}

fn read_cached(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let length = buffer.len();
    let read = preadv2(file, &mut [IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT)?;
    if read == length { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
}

fn read_range(request: ReadBlock, read_at: impl Fn(&mut [u8], u64) -> io::Result<()>) -> io::Result<Result<Bytes>> {
    let (id, length) = (request.block.unwrap_or_default(), request.block_length as usize);
    let (start, end) = (request.start as usize, request.end as usize);
    let chunks = start - start % CHUNK_BYTES..end.next_multiple_of(CHUNK_BYTES).min(length);
    let mut buffer = ReadBuffer::new(HEADER_BYTES + chunks.len());
    let record = buffer.as_mut();
    if chunks.start == 0 {
        read_at(record, id.offset)?;
    } else {
        let (header, data) = record.split_at_mut(HEADER_BYTES);
        read_at(data, id.offset + (HEADER_BYTES + chunks.start) as u64)?;
        read_at(header, id.offset)?;
    }
    let verified = Header::expect(record, id, request.shard, length)
        .and_then(|header| header.verify(chunks.clone(), &record[HEADER_BYTES..]));
    Ok(verified.map(|()| buffer.freeze().slice(HEADER_BYTES + start - chunks.start..HEADER_BYTES + end - chunks.start)))
}
