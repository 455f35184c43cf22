//! A container's file, open for writing and for reading past the page cache.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use o3_disk_io::{aligned_buffer, open_direct, sync_data};
use o3_proto::{BlockId, LiveBlock, Result, Scheme};
use parking_lot::Mutex;
use rustix::io::Errno;

use crate::record::{HEADER_BYTES, Header, unreadable};
use crate::{Gauge, Record, record_bytes};

/// Smaller records go through the page cache, so that one sync writes many together.
pub const MIN_DIRECT_BYTES: usize = 128 << 10;

pub struct ContainerFile {
    id: u64,
    pub(crate) buffered: File,
    direct: File,
    gauge: Arc<Gauge>,
    writes: AtomicU64,
    /// How many writes are synced. One thread syncs at a time, because the kernel tells only one of a failure.
    synced: Mutex<u64>,
}

impl ContainerFile {
    pub(crate) fn open(id: u64, path: &Path, gauge: &Arc<Gauge>) -> Result<Option<Self>> {
        let (buffered, direct) =
            match File::options().write(true).open(path).and_then(|file| Ok((file, open_direct(path)?))) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                files => files?,
            };
        // An earlier process may have left writes that it never synced.
        Ok(Some(Self { id, buffered, direct, gauge: gauge.clone(), writes: 1.into(), synced: Mutex::new(0) }))
    }

    /// Writes a record in its place, over whatever is there.
    pub fn write(&self, record: &Record) -> Result<()> {
        self.gauge.check_room()?;
        let file = if record.bytes().len() >= MIN_DIRECT_BYTES { &self.direct } else { &self.buffered };
        match file.write_all_at(record.bytes(), record.id.offset) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => return Err(self.gauge.fail(error)),
            written => written?,
        }
        self.writes.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    /// Makes all earlier writes durable, unless another thread's sync has.
    pub fn sync(&self) -> Result<()> {
        let needed = self.writes.load(Ordering::SeqCst);
        let mut synced = self.synced.lock();
        self.gauge.check_in_service()?;
        if *synced < needed {
            let covered = self.writes.load(Ordering::SeqCst);
            sync_data(&self.buffered).map_err(|error| self.gauge.fail(error))?;
            *synced = covered;
        }
        Ok(())
    }

    /// Checks a shard of a block as the disk has it.
    pub fn verify(&self, block: LiveBlock, scheme: Scheme, shard: u32) -> Result<()> {
        let id = BlockId { container: self.id, offset: block.offset };
        let length = scheme.shard_bytes(block.length as usize);
        let mut record = aligned_buffer(record_bytes(length) as usize);
        record.resize(record_bytes(length) as usize, 0);
        self.direct.read_exact_at(&mut record, id.offset).map_err(|error| unreadable(id, error))?;
        Header::expect(&record, id, shard, length)?.verify(0..length, &record[HEADER_BYTES..][..length])
    }
}
