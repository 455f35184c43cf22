//! A block that is being filled. If it is to be encrypted, each segment is, in place, as soon as it is whole.

use o3_datanode::RecordBuffer;
use o3_proto::{Piece, PieceEncryption};

use crate::encryption::{Cipher, PieceKey, SEGMENT_BYTES};

pub struct Filling {
    buffer: RecordBuffer,
    encrypting: Option<(PieceEncryption, PieceKey)>,
    /// These two count the upload's bytes, and no tags.
    length: usize,
    capacity: usize,
}

impl Filling {
    pub fn new(capacity: usize, cipher: &Cipher) -> Self {
        let buffer = RecordBuffer::new(cipher.stored_length(capacity));
        Self { buffer, encrypting: cipher.new_piece(), length: 0, capacity }
    }

    pub fn is_full(&self) -> bool {
        self.length == self.capacity
    }

    /// Takes some bytes from the front of `data`.
    pub fn fill_from(&mut self, data: &mut &[u8]) {
        let mut room = self.capacity - self.length;
        if self.encrypting.is_some() {
            room = room.min(SEGMENT_BYTES - self.length % SEGMENT_BYTES);
        }
        let (taken, rest) = data.split_at(room.min(data.len()));
        self.buffer.extend(taken);
        self.length += taken.len();
        *data = rest;
        if !taken.is_empty() && self.length.is_multiple_of(SEGMENT_BYTES) {
            self.encrypt_last(SEGMENT_BYTES);
        }
    }

    /// The piece says all but where the block is.
    pub fn finish(mut self) -> (RecordBuffer, Piece) {
        if !self.length.is_multiple_of(SEGMENT_BYTES) {
            self.encrypt_last(self.length % SEGMENT_BYTES);
        }
        let encryption = self.encrypting.map(|(encryption, _)| encryption);
        let block_length = if encryption.is_some() { self.buffer.length() as u32 } else { 0 };
        (self.buffer, Piece { length: self.length as u64, block_length, encryption, ..Piece::default() })
    }

    fn encrypt_last(&mut self, bytes: usize) {
        if let Some((_, key)) = &self.encrypting {
            let tag = key.encrypt_segment((self.length - bytes) / SEGMENT_BYTES, self.buffer.last_mut(bytes));
            self.buffer.extend(tag.as_ref());
        }
    }
}
