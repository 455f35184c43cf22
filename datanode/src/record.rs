//! A block, or a shard of one, as it is stored: a header that names it and has its checksums, its bytes, and zeros up to a page.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use crc_fast::crc32_iscsi;
use o3_disk_io::{PAGE_BYTES, aligned_buffer, huge_pages};
use o3_proto::limits::MAX_BLOCK_BYTES;
use o3_proto::{BlockId, Error, ErrorKind, Result};

pub(crate) const HEADER_BYTES: usize = 256;
/// Each has its own checksum, so a range read verifies little more than it wants.
pub const CHUNK_BYTES: usize = 64 << 10;
const MAGIC: [u8; 4] = *b"O3B1";
const CHECKSUMS_AT: usize = 32;

/// The disk space of a block of this length.
pub fn record_bytes(length: usize) -> u64 {
    (HEADER_BYTES + length).next_multiple_of(PAGE_BYTES) as u64
}

/// Gathers a block's bytes where direct I/O can write them from.
pub struct RecordBuffer {
    bytes: BytesMut,
}

impl RecordBuffer {
    pub fn new(capacity: usize) -> Self {
        assert!(capacity <= MAX_BLOCK_BYTES, "a header has checksums for one block");
        huge_pages::resume();
        let mut bytes = aligned_buffer(HEADER_BYTES + capacity);
        bytes.resize(HEADER_BYTES, 0);
        Self { bytes }
    }

    pub fn length(&self) -> usize {
        self.bytes.len() - HEADER_BYTES
    }

    /// Past its capacity the buffer would no longer be aligned.
    pub fn extend(&mut self, data: &[u8]) {
        let first_open = self.length() / CHUNK_BYTES;
        self.bytes.extend_from_slice(data);
        // While they are still in the processor's cache.
        (first_open..self.length() / CHUNK_BYTES).for_each(|chunk| self.note_checksum(chunk));
    }

    fn note_checksum(&mut self, chunk: usize) {
        let (header, data) = self.bytes.split_at_mut(HEADER_BYTES);
        let bytes = &data[chunk * CHUNK_BYTES..data.len().min((chunk + 1) * CHUNK_BYTES)];
        (&mut header[CHECKSUMS_AT + 4 * chunk..]).put_u32_le(crc32_iscsi(bytes));
    }

    pub(crate) fn last(&self, count: usize) -> &[u8] {
        &self.bytes[self.bytes.len() - count..]
    }

    /// They must be in a chunk that is not yet whole.
    pub fn last_mut(&mut self, count: usize) -> &mut [u8] {
        debug_assert!(count <= self.length() % CHUNK_BYTES);
        let start = self.bytes.len() - count;
        &mut self.bytes[start..]
    }

    pub fn finish(mut self, id: BlockId, shard: u32) -> Record {
        let length = self.length();
        if !length.is_multiple_of(CHUNK_BYTES) {
            self.note_checksum(length / CHUNK_BYTES);
        }
        let header = &mut self.bytes[..HEADER_BYTES];
        let mut fields = &mut header[..];
        fields.put_slice(&MAGIC);
        fields.put_u32_le(length as u32);
        fields.put_u64_le(id.container);
        fields.put_u64_le(id.offset);
        // The Raft group.
        fields.put_u32_le(0);
        fields.put_u32_le(shard);
        let (covered, crc) = header.split_at_mut(HEADER_BYTES - 4);
        crc.copy_from_slice(&crc32_iscsi(covered).to_le_bytes());
        self.bytes.resize(record_bytes(length) as usize, 0);
        Record { id, length, bytes: self.bytes.freeze() }
    }
}

/// A whole record, in aligned memory, whose checksums hold.
#[derive(Clone)]
pub struct Record {
    pub id: BlockId,
    length: usize,
    bytes: Bytes,
}

impl Record {
    pub fn of(id: BlockId, shard: u32, data: &[u8]) -> Self {
        let mut buffer = RecordBuffer::new(data.len());
        buffer.extend(data);
        buffer.finish(id, shard)
    }

    /// Checks a record that came from another node, and copies it to aligned memory.
    pub fn parse(received: &[u8]) -> Result<Self> {
        let header =
            Header::parse(received).ok_or_else(|| ErrorKind::Damaged.because("a block arrived with a bad header"))?;
        let data = received.get(HEADER_BYTES..HEADER_BYTES + header.length);
        let record = data
            .map(|data| Self::of(header.id, header.shard, data))
            .filter(|record| record.bytes[..HEADER_BYTES] == *header.bytes);
        record.ok_or_else(|| damaged(header.id, "arrived with bad bytes"))
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn data(&self) -> Bytes {
        self.bytes.slice(HEADER_BYTES..HEADER_BYTES + self.length)
    }
}

pub(crate) struct Header<'a> {
    id: BlockId,
    pub shard: u32,
    length: usize,
    bytes: &'a [u8],
}

impl<'a> Header<'a> {
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let bytes = record.get(..HEADER_BYTES)?;
        let (covered, crc) = bytes.split_last_chunk::<4>()?;
        let mut fields = covered.strip_prefix(&MAGIC).filter(|_| crc32_iscsi(covered).to_le_bytes() == *crc)?;
        let length = fields.get_u32_le() as usize;
        let id = BlockId { container: fields.get_u64_le(), offset: fields.get_u64_le() };
        let (_group, shard) = (fields.get_u32_le(), fields.get_u32_le());
        (length <= MAX_BLOCK_BYTES).then_some(Self { id, shard, length, bytes })
    }

    /// The header at the start of `record`, if it is that of this very shard of this very block.
    pub fn expect(record: &'a [u8], id: BlockId, shard: u32, length: usize) -> Result<Self> {
        let header =
            Self::parse(record).filter(|header| (header.id, header.shard, header.length) == (id, shard, length));
        header.ok_or_else(|| damaged(id, "is missing, or has a bad header"))
    }

    /// Checks the block's bytes in a range of whole chunks.
    pub fn verify(&self, range: Range<usize>, data: &[u8]) -> Result<()> {
        let mut checksums = &self.bytes[CHECKSUMS_AT + 4 * (range.start / CHUNK_BYTES)..];
        let sound = data.len() == range.len()
            && data.chunks(CHUNK_BYTES).all(|chunk| crc32_iscsi(chunk) == checksums.get_u32_le());
        if sound { Ok(()) } else { Err(damaged(self.id, "fails its checksum")) }
    }
}

pub(crate) fn damaged(id: BlockId, how: impl std::fmt::Display) -> Error {
    ErrorKind::Damaged.because(format!("the block at byte {} of container {} {how}", id.offset, id.container))
}

pub(crate) fn unreadable(id: BlockId, error: std::io::Error) -> Error {
    damaged(id, format_args!("cannot be read: {error}"))
}
