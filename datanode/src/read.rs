//! Reads and verifies a range of a block: at once if it is in the page cache, and on another thread if not.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use o3_proto::{ReadBlock, Result};

use crate::buffers::Pool;
use crate::excerpt::{chunks_of, file_offset, fill, read_cached, verify};
use crate::record::{HEADER_BYTES, damaged, unreadable};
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
        let from_disk = move || read_range(request, chunks, |buffer, offset| file.read_exact_at(buffer, offset));
        tokio::task::spawn_blocking(from_disk).await.map_err(io::Error::from)?.map_err(|error| unreadable(id, error))?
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
