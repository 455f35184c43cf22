//! An ephemeral server's folder, and those that killed servers have left.
//!
//! A folder is taken for a leftover only if it has the prefix, holds a mark with its own name, belongs to this user, and
//! is locked by no process. So a folder that a person made, copied or renamed is never removed.

use std::env;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use rustix::fs::statvfs;
use rustix::process::geteuid;

const PREFIX: &str = "o3-ephemeral-";
const MARK: &str = "ephemeral";
const DATA: &str = "data";
const DISCARDED_DATA: &str = "discarded";
/// An empty store takes 5 MiB. Without room for that, its log would wait for some without end.
const MIN_FREE: ByteSize = ByteSize::mib(16);

pub struct TemporaryFolder {
    path: PathBuf,
    _lock: File,
}

impl TemporaryFolder {
    /// Clears the leftovers first, which may be what fills the disk. Also returns the bytes that are free then.
    pub fn create() -> Result<(Self, u64)> {
        let parent = env::var_os("TMPDIR").filter(|folder| !folder.is_empty()).unwrap_or_else(|| "/tmp".into());
        let parent = path::absolute(parent)?;
        clear_leftovers(&parent);
        let create = || {
            let disk = statvfs(&parent).map_err(io::Error::from)?;
            let free = ByteSize(disk.f_bavail * disk.f_frsize);
            ensure!(free >= MIN_FREE, "its disk has {free} free, and the server needs {MIN_FREE}");
            Ok((Self::create_in(&parent)?, free.as_u64()))
        };
        create().with_context(|| {
            format!("cannot keep temporary data in {} (TMPDIR names another folder)", parent.display())
        })
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        // Locked before it is marked, so that it never looks like a leftover.
        let lock = File::open(&folder)?;
        lock.lock()?;
        fs::write(folder.path().join(MARK), name_of(folder.path()))?;
        Ok(Self { path: folder.keep(), _lock: lock })
    }

    fn abandoned(path: PathBuf) -> Option<Self> {
        let is_own_folder = |it: fs::Metadata| it.is_dir() && it.uid() == geteuid().as_raw();
        let is_ours =
            has_prefix(&path) && path.symlink_metadata().is_ok_and(is_own_folder) && is_temporary_folder(&path);
        let lock = is_ours.then(|| File::open(&path))?.ok()?;
        lock.try_lock().ok().map(|()| Self { path, _lock: lock })
    }

    pub fn data(&self) -> PathBuf {
        self.path.join(DATA)
    }

    /// The mark goes last, so that a removal that is cut short is finished by the next server.
    pub fn remove(self) -> Result<()> {
        let discarded = self.path.join(DISCARDED_DATA);
        let remove = || {
            // Once it is renamed, a store that still runs can add no file to it.
            done_if_absent(fs::rename(self.data(), &discarded))?;
            done_if_absent(fs::remove_dir_all(&discarded))?;
            done_if_absent(fs::remove_dir_all(&self.path))
        };
        remove().with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

/// Whether an ephemeral server made this folder, under this name.
pub fn is_temporary_folder(path: &Path) -> bool {
    let (mark, name) = (|| path.join(MARK), name_of(path));
    has_prefix(path)
        && mark().metadata().is_ok_and(|it| it.is_file() && it.len() == name.len() as u64)
        && fs::read(mark()).is_ok_and(|text| text == name)
}

fn has_prefix(path: &Path) -> bool {
    name_of(path).starts_with(PREFIX.as_bytes())
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

fn clear_leftovers(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for leftover in entries.filter_map(|entry| TemporaryFolder::abandoned(entry.path())) {
        if let Err(error) = leftover.remove() {
            tracing::warn!("{error:#}");
        }
    }
}

fn done_if_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
