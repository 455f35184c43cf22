//! Reads the part of a record that has a range of its block, and verifies it.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;

use bytes::Bytes;
use o3_proto::limits::MAX_BLOCK_BYTES;
use o3_proto::{ErrorKind, ReadBlock, Result};
use rustix::io::{ReadWriteFlags, preadv2};

use crate::record::{CHUNK_BYTES, HEADER_BYTES, Header};

/// Where a byte of the block is in its container.
pub fn file_offset(request: ReadBlock, byte: u32) -> u64 {
    request.block.unwrap_or_default().offset + HEADER_BYTES as u64 + u64::from(byte)
}

/// The bytes that must be read to verify a range.
pub fn chunks_of(request: ReadBlock) -> Result<Range<usize>> {
    let (start, end, length) = (request.start as usize, request.end as usize, request.block_length as usize);
    if start >= end || end > length || length > MAX_BLOCK_BYTES {
        let why = format!("a block of {length} bytes has no range {start}..{end}");
        return Err(ErrorKind::InvalidArgument.because(why));
    }
    Ok(start - start % CHUNK_BYTES..end.next_multiple_of(CHUNK_BYTES).min(length))
}

pub fn read_cached(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let length = buffer.len();
    let read = preadv2(file, &mut [IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT)?;
    if read == length { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
}

/// Reads a record's header, and after it the block's bytes from the chunk at `first` on.
pub fn fill(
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
pub fn verify(excerpt: &Bytes, first: usize, request: ReadBlock) -> Result<Bytes> {
    let (id, chunks) = (request.block.unwrap_or_default(), chunks_of(request)?);
    let within = |range: Range<usize>| HEADER_BYTES + range.start - first..HEADER_BYTES + range.end - first;
    let header = Header::expect(excerpt, id, request.shard, request.block_length as usize)?;
    header.verify(chunks.clone(), &excerpt[within(chunks)])?;
    Ok(excerpt.slice(within(request.start as usize..request.end as usize)))
}
