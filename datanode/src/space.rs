//! Watches a disk's free space, and whether it has failed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use o3_disk_io::skips_syncs;
use o3_proto::{Error, ErrorKind, Result, Space};
use rustix::fs::{FallocateFlags, fallocate, statvfs};

/// Given up if something else fills the disk, so that the log has room to record deletes.
const BALLAST_BYTES: u64 = 32 << 20;

pub struct Gauge {
    folder: PathBuf,
    reserve_bytes: Option<u64>,
    failure: OnceLock<Error>,
}

impl Gauge {
    /// By default the reserve is 5% of the disk, from 128 MiB to 10 GiB.
    pub fn new(folder: &Path, reserve_bytes: Option<u64>) -> Self {
        Self { folder: folder.into(), reserve_bytes, failure: OnceLock::new() }
    }

    /// Also gives up the ballast, or takes it again, as the space demands.
    pub fn measure(&self) -> Space {
        let Ok((total_bytes, available, reserve)) = self.sizes() else {
            return Space { failed: true, ..Space::default() };
        };
        let ballast = self.folder.join("ballast");
        // Neither failure matters: the ballast only helps.
        if available < BALLAST_BYTES / 4 {
            let _ = fs::remove_file(ballast);
        } else if available > reserve + 2 * BALLAST_BYTES
            && !skips_syncs()
            && let Ok(file) = File::create_new(ballast)
        {
            let _ = fallocate(file, FallocateFlags::empty(), 0, BALLAST_BYTES);
        }
        let (free_bytes, critical) = (available.saturating_sub(reserve), available < reserve / 2);
        Space { total_bytes, free_bytes, failed: self.failure.get().is_some(), critical }
    }

    /// Fails once the disk is down to its reserve, or out of service.
    pub(crate) fn check_room(&self) -> Result<()> {
        self.check_in_service()?;
        let (_, available, reserve) = self.sizes()?;
        if available > reserve {
            return Ok(());
        }
        Err(ErrorKind::DiskFull.because(format!("the disk is full: only its reserve of {} MiB is left", reserve >> 20)))
    }

    pub fn check_in_service(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// After a failed write or sync nobody knows what is on the disk, and a later sync would wrongly succeed.
    pub fn fail(&self, cause: io::Error) -> Error {
        let failure = self.failure.get_or_init(|| {
            tracing::error!("a write in {} failed, and the disk takes no more writes: {cause}", self.folder.display());
            ErrorKind::Internal.because(format!("the disk is out of service after a failed write: {cause}"))
        });
        failure.clone()
    }

    /// The disk's size, its available bytes and the reserve.
    fn sizes(&self) -> io::Result<(u64, u64, u64)> {
        let disk = statvfs(&self.folder)?;
        let total = disk.f_blocks * disk.f_frsize;
        let reserve = self.reserve_bytes.unwrap_or((total / 20).clamp(128 << 20, 10 << 30));
        Ok((total, disk.f_bavail * disk.f_frsize, reserve))
    }
}
