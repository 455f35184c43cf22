//! Reuses the buffers of large reads. A new one would have to be zeroed first, which is 6% of a download's cost.

use bytes::Bytes;
use parking_lot::Mutex;

pub(crate) struct Pool {
    buffer_bytes: usize,
    alignment: usize,
    max_spares: usize,
    spares: Mutex<Vec<Vec<u8>>>,
}

impl Pool {
    pub const fn new(buffer_bytes: usize, alignment: usize, max_spares: usize) -> Self {
        Self { buffer_bytes: buffer_bytes + alignment, alignment, max_spares, spares: Mutex::new(Vec::new()) }
    }

    /// The memory that a buffer of this length holds.
    pub fn bytes_taken(&self, length: usize) -> usize {
        let needed = length + self.alignment;
        if needed < self.buffer_bytes / 2 { needed } else { needed.max(self.buffer_bytes) }
    }

    pub fn take(&'static self, length: usize) -> Buffer {
        let size = self.bytes_taken(length);
        let spare = if size == self.buffer_bytes { self.spares.lock().pop() } else { None };
        let bytes = spare.unwrap_or_else(|| vec![0; size]);
        Buffer { pool: self, start: bytes.as_ptr().align_offset(self.alignment), length, bytes }
    }
}

/// It may hold what was read before, so all of it must be written before any is used.
pub(crate) struct Buffer {
    pool: &'static Pool,
    bytes: Vec<u8>,
    start: usize,
    length: usize,
}

impl Buffer {
    /// One that is not for reuse can then be decrypted in place.
    pub fn freeze(mut self) -> Bytes {
        if self.is_reusable() {
            return Bytes::from_owner(self);
        }
        Bytes::from(std::mem::take(&mut self.bytes)).slice(self.start..self.start + self.length)
    }

    fn is_reusable(&self) -> bool {
        self.bytes.len() == self.pool.buffer_bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.is_reusable()
            && let mut spares = self.pool.spares.lock()
            && spares.len() < self.pool.max_spares
        {
            spares.push(std::mem::take(&mut self.bytes));
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[self.start..][..self.length]
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..][..self.length]
    }
}
