//! Reuses the buffers of large reads. A new one would have to be zeroed first, which is 6% of a download's cost.

use bytes::Bytes;
use parking_lot::Mutex;

use crate::record::HEADER_BYTES;

/// Small enough to stay in the processor's cache between the read, the checksum and the socket.
pub const READ_STEP_BYTES: usize = 256 << 10;
const SPARE_BYTES: usize = HEADER_BYTES + READ_STEP_BYTES;
const MAX_SPARES: usize = 32;

static SPARES: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// It may hold what was read before, so all of it must be written before any is used.
pub(crate) struct ReadBuffer {
    bytes: Vec<u8>,
    length: usize,
}

impl ReadBuffer {
    pub fn new(length: usize) -> Self {
        let bytes = match (SPARE_BYTES / 2..=SPARE_BYTES).contains(&length) {
            true => { SPARES.lock().pop() }.unwrap_or_else(|| vec![0; SPARE_BYTES]),
            false => vec![0; length],
        };
        Self { bytes, length }
    }

    /// One that is not for reuse can then be decrypted in place.
    pub fn freeze(mut self) -> Bytes {
        if self.is_reusable() { Bytes::from_owner(self) } else { std::mem::take(&mut self.bytes).into() }
    }

    fn is_reusable(&self) -> bool {
        self.bytes.len() == SPARE_BYTES
    }
}

impl Drop for ReadBuffer {
    fn drop(&mut self) {
        if self.is_reusable()
            && let mut spares = SPARES.lock()
            && spares.len() < MAX_SPARES
        {
            spares.push(std::mem::take(&mut self.bytes));
        }
    }
}

impl AsRef<[u8]> for ReadBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl AsMut<[u8]> for ReadBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.length]
    }
}
