//! A block that is being filled. If it is to be encrypted, each segment is, in place, as soon as it is whole.

use o3_datanode::RecordBuffer;
use o3_proto::piece::Source;
use o3_proto::{BlockId, Piece, Seal};

use crate::encryption::{Cipher, PieceKey, SEGMENT_BYTES};

pub struct Filling {
    buffer: RecordBuffer,
    sealing: Option<(Seal, PieceKey)>,
    /// These two count the upload's bytes, and no tags.
    length: usize,
    capacity: usize,
}

/// What a block's piece says, but for where the block is.
pub struct Shape {
    pub length: usize,
    stored_length: usize,
    seal: Option<Seal>,
}

impl Filling {
    pub fn new(capacity: usize, cipher: &Cipher) -> Self {
        let buffer = RecordBuffer::new(cipher.stored_length(capacity));
        Self { buffer, sealing: cipher.new_piece(), length: 0, capacity }
    }

    pub fn is_full(&self) -> bool {
        self.length == self.capacity
    }

    /// Takes some bytes from the front of `data`.
    pub fn fill_from(&mut self, data: &mut &[u8]) {
        let mut room = self.capacity - self.length;
        if self.sealing.is_some() {
            room = room.min(SEGMENT_BYTES - self.length % SEGMENT_BYTES);
        }
        let (taken, rest) = data.split_at(room.min(data.len()));
        self.buffer.extend(taken);
        self.length += taken.len();
        *data = rest;
        if !taken.is_empty() && self.length.is_multiple_of(SEGMENT_BYTES) {
            self.seal_last(SEGMENT_BYTES);
        }
    }

    pub fn finish(mut self) -> (RecordBuffer, Shape) {
        if !self.length.is_multiple_of(SEGMENT_BYTES) {
            self.seal_last(self.length % SEGMENT_BYTES);
        }
        let seal = self.sealing.map(|(seal, _)| seal);
        let shape = Shape { length: self.length, stored_length: self.buffer.length(), seal };
        (self.buffer, shape)
    }

    fn seal_last(&mut self, bytes: usize) {
        if let Some((_, key)) = &self.sealing {
            let tag = key.seal_segment((self.length - bytes) / SEGMENT_BYTES, self.buffer.last_mut(bytes));
            self.buffer.extend(tag.as_ref());
        }
    }
}

impl Shape {
    pub fn plain(length: usize) -> Self {
        Self { length, stored_length: length, seal: None }
    }

    pub fn at(&self, block: BlockId) -> Piece {
        let block_length = if self.seal.is_some() { self.stored_length as u32 } else { 0 };
        Piece { block_length, seal: self.seal.clone(), ..Piece::new(self.length as u64, Source::Block(block)) }
    }
}
