//! Gives back the space of whatever om says that a container no longer needs.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use o3_disk_io::{sync_all, sync_parent};
use o3_proto::{Error, Holding, LiveBlock, Result, Scheme};
use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};
use rustix::io::Errno;

use crate::record::{HEADER_BYTES, Header};
use crate::{Datanode, record_bytes};

impl Datanode {
    /// Punches out the dead blocks of a container, or removes it if this disk should hold no copy.
    pub fn sweep(&self, container: u64, holding: &Holding) -> Result<()> {
        self.fence(container, settled(holding));
        let Some(file) = self.open_existing(container)?.map(|container| container.buffered) else { return Ok(()) };
        if holding.record.is_none() {
            fs::remove_file(self.path(container))?;
            self.readers.remove(&container);
            return Ok(sync_parent(&self.path(container))?);
        }
        let mut punched = false;
        for gap in gaps(holding, file.metadata()?.len()) {
            if next_data(&file, gap.clone())?.is_some() {
                let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
                fallocate(&file, flags, gap.start, gap.end - gap.start)
                    .map_err(|errno| Error::from(io::Error::from(errno)).context("punching a hole"))?;
                punched = true;
            }
        }
        // Or else a power cut could bring the space back into use after om has forgotten the replica task.
        if punched {
            sync_all(&file).map_err(|error| self.gauge.fail(error))?;
        }
        Ok(())
    }

    /// The bytes that `sweep` would give back.
    pub fn garbage_bytes(&self, container: u64, holding: &Holding) -> Result<u64> {
        let Some(file) = self.open_existing(container)?.map(|container| container.buffered) else { return Ok(0) };
        let mut bytes = 0;
        for mut gap in gaps(holding, file.metadata()?.len()) {
            while let Some(data) = next_data(&file, gap.clone())? {
                bytes += data.end - data.start;
                gap.start = data.end;
            }
        }
        Ok(bytes)
    }

    /// Which shard a container's file has, going by its first record.
    pub fn shard_in(&self, container: u64) -> Result<Option<u32>> {
        let (file, mut header) = (File::open(self.path(container))?, [0; HEADER_BYTES]);
        let Some(data) = next_data(&file, 0..u64::MAX)? else { return Ok(None) };
        Ok(file.read_exact_at(&mut header, data.start).ok().and_then(|()| Some(Header::parse(&header)?.shard)))
    }
}

/// The offset from which blocks may still come, if any may.
fn settled(holding: &Holding) -> Option<u64> {
    holding.record.as_ref().filter(|record| !record.is_closed()).map(|record| record.settled)
}

/// The parts of a file that no live block uses, and no later one can.
fn gaps(holding: &Holding, file_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    let limit = settled(holding).unwrap_or(u64::MAX).min(file_bytes);
    let scheme = Scheme::of(holding.record.as_ref().and_then(|record| record.scheme));
    let end = move |block: &LiveBlock| block.offset + record_bytes(scheme.shard_bytes(block.length as usize));
    let ends = [0].into_iter().chain(holding.live.iter().map(end));
    let starts = holding.live.iter().map(|block| block.offset).chain([limit]);
    ends.zip(starts).map(move |(from, to)| from..to.min(limit)).filter(|gap| !gap.is_empty())
}

fn next_data(file: &File, within: Range<u64>) -> io::Result<Option<Range<u64>>> {
    match seek(file, SeekFrom::Data(within.start)) {
        Ok(start) if start < within.end => Ok(Some(start..seek(file, SeekFrom::Hole(start))?.min(within.end))),
        Ok(_) | Err(Errno::NXIO) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}
