//! A local folder. Each name is opened from the folder above it and never through a link, so no key leads outside.
//!
//! This file opens names, with the help of `case`. `walk`, `attributes` and `partial` build on it.

mod attributes;
mod case;
mod partial;
mod walk;

use std::fmt;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, fstat, mkdirat, openat, statat, unlinkat};
use rustix::io::Errno;

use self::case::{CaseGuard, in_the_way};
pub use self::partial::PartialFile;
use super::details::{Attributes, Details};
use super::entry::{CLOCK_STEP, Entry, Kind, is_directory};
use super::error::{Result, SyncError, blocking, unless_missing};
use crate::FsPath;

const MAX_NAME_BYTES: usize = 255;
/// Around the hash that names an unfinished download.
const PARTIAL_PREFIX: &str = ".o3-sync-";
const PARTIAL_SUFFIX: &str = ".part";
const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

#[derive(Clone)]
pub struct Local {
    path: Arc<Path>,
    /// Absent if the folder does not exist.
    top: Option<Arc<File>>,
    /// The key of the state folder, if that is inside.
    state_key: Option<Arc<str>>,
    is_target: bool,
    case: Arc<CaseGuard>,
}

/// The absolute path, with no links in the part of it that exists.
fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(_), Some((parent, name))) => Ok(resolve(parent)?.join(name)),
        (resolved, _) => Ok(resolved?),
    }
}

impl Local {
    pub fn new(path: &Path, state: &Path) -> Result<Self> {
        let path = resolve(path)?;
        let state_key = resolve(state)?.strip_prefix(&path).ok().map(|inside| format!("{}/", inside.display()).into());
        let top = unless_missing(open_top(&path))?;
        Ok(Self { top, path: path.into(), state_key, is_target: false, case: Arc::default() })
    }

    /// If it has to be made, it is no more open than a source folder.
    pub fn into_target(self, source: Option<&Self>) -> Result<Self> {
        let mode = source
            .and_then(|source| source.top.as_ref())
            .map_or(Ok(0o777), |top| top.metadata().map(|it| it.mode()))?;
        self.path.parent().map(fs::create_dir_all).transpose()?;
        DirBuilder::new().recursive(true).mode((mode & 0o777) | 0o700).create(&self.path)?;
        let top = open_top(&self.path)?;
        // Not every filesystem can lock a folder.
        if let Err(TryLockError::WouldBlock) = top.try_lock() {
            return Err(SyncError::Unusable("another sync is writing to it".into()));
        }
        Ok(Self { top: Some(top), is_target: true, ..self })
    }

    /// One whose listings remove no unfinished downloads.
    pub fn for_reading(&self) -> Self {
        Self { is_target: false, ..self.clone() }
    }

    pub fn exists(&self) -> bool {
        self.top.is_some() && self.path.is_dir()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }

    pub fn check_fits(key: &str, size: u64) -> Result<()> {
        let path = key.strip_suffix('/').unwrap_or(key);
        Err(SyncError::Unfit(match FsPath::default().join(path) {
            Err(_) => "a folder cannot hold a name that is empty, \".\" or \"..\"",
            Ok(_) if key.contains('\0') => "a folder cannot hold a name with a null byte",
            Ok(_) if size > 0 && is_directory(key) => "it has bytes, and a slash at its end like a folder",
            Ok(path) if path.names().any(|name| name.len() > MAX_NAME_BYTES) => {
                "a folder cannot hold a name of over 255 bytes"
            }
            Ok(path) if path.names().any(is_partial) => "its name is that of an unfinished download",
            Ok(_) => return Ok(()),
        }))
    }

    /// The folder that holds a key, and the key's name there.
    fn parent<'k>(&self, key: &'k str, makes: bool) -> Result<(OwnedFd, &'k str)> {
        Self::check_fits(key, 0)?;
        let mut names = key.strip_suffix('/').unwrap_or(key).split('/');
        let last = names.next_back().unwrap_or_default();
        let mut folder = OwnedFd::from(self.top.as_ref().ok_or(Errno::NOENT)?.try_clone()?);
        for name in names {
            folder = self.enter(&folder, name, makes.then_some(0o777))?;
        }
        Ok((folder, last))
    }

    /// With a mode, it makes a folder that is missing.
    fn enter(&self, folder: &OwnedFd, name: &str, mode: Option<u32>) -> Result<OwnedFd> {
        let open = || {
            let flags = NO_LINK | OFlags::DIRECTORY | OFlags::PATH;
            let opened = openat(folder, name, flags, Mode::empty()).map_err(in_the_way)?;
            if self.is_target { self.case.check_case(folder, name).map(|()| opened) } else { Ok(opened) }
        };
        match (open(), mode) {
            (Err(SyncError::Local(cause)), Some(mode)) if cause.kind() == std::io::ErrorKind::NotFound => {
                match mkdirat(folder, name, Mode::from_raw_mode(mode)) {
                    Ok(()) | Err(Errno::EXIST) => open(),
                    Err(other) => Err(in_the_way(other)),
                }
            }
            (opened, _) => opened,
        }
    }

    /// What is at a key, if it is a folder just when the key is a folder's.
    fn locate<'k>(&self, key: &'k str) -> Result<Option<(OwnedFd, &'k str, Stat)>> {
        let Some((folder, name)) = if_there(self.parent(key, false))? else { return Ok(None) };
        let stat = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(Into::into);
        let stat = if_there(stat.and_then(|stat| self.case.check_case(&folder, name).map(|()| stat)))?;
        Ok(stat.filter(|stat| is_folder(stat) == is_directory(key)).map(|stat| (folder, name, stat)))
    }

    async fn with_key<T: Send + 'static>(
        &self,
        key: &str,
        call: impl FnOnce(&Self, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (local, key) = (self.clone(), key.to_owned());
        blocking(move || call(&local, &key)).await
    }

    pub async fn find(&self, key: &str) -> Result<Option<Entry>> {
        self.with_key(key, |local, key| Ok(local.locate(key)?.map(|(_, _, stat)| entry(key.into(), &stat)))).await
    }

    /// Whether a file has the name of a folder that the key needs, a folder the name of its file, or either a name
    /// that differs only in case.
    pub async fn is_blocked(&self, key: &str) -> Result<bool> {
        self.with_key(key, |local, key| match local.parent(key, false) {
            Err(SyncError::InTheWay) => Ok(true),
            parent => Ok(if_there(parent)?.is_some_and(|(folder, name)| {
                statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|stat| {
                    is_folder(&stat) != is_directory(key) || local.case.check_free_of_twin(&folder, name).is_err()
                })
            })),
        })
        .await
    }

    /// Some of a file's bytes, provided that it is still as it was listed.
    pub async fn read(&self, listed: &Entry, range: Range<u64>) -> Result<Bytes> {
        let version = listed.version.clone();
        self.with_key(&listed.key, move |local, key| {
            let (folder, name) = if_there(local.parent(key, false))?.ok_or(SyncError::Changed)?;
            let mut file = File::from(match openat(folder, name, NO_LINK | OFlags::NONBLOCK, Mode::empty()) {
                Err(Errno::NOENT | Errno::LOOP) => return Err(SyncError::Changed),
                opened => opened?,
            });
            let length = range.end - range.start;
            let mut bytes = Vec::with_capacity(length as usize);
            file.seek(SeekFrom::Start(range.start))?;
            (&file).take(length).read_to_end(&mut bytes)?;
            let stat = fstat(&file)?;
            let is_same = bytes.len() as u64 == length && version_of(&stat) == version;
            if is_same { Ok(bytes.into()) } else { Err(SyncError::Changed) }
        })
        .await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.with_key(key, |local, key| {
            let Some((folder, name, stat)) = local.locate(key)? else { return Ok(()) };
            match unlinkat(folder, name, if is_folder(&stat) { AtFlags::REMOVEDIR } else { AtFlags::empty() }) {
                // It holds what no listing shows.
                Err(Errno::NOTEMPTY) => Ok(()),
                outcome => Ok(outcome?),
            }
        })
        .await
    }

    /// Renames a file or a folder, if it is there.
    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let to = to.to_owned();
        self.with_key(from, move |local, from| {
            let Some((folder, name, _)) = local.locate(from)? else { return Ok(()) };
            let (new_folder, new_name) = local.parent(&to, true)?;
            let is_beside =
                from.rfind(name).map(|start| &from[..start]) == to.rfind(new_name).map(|start| &to[..start]);
            if is_beside && name.to_lowercase() == new_name.to_lowercase() {
                return local.case.change_case(&folder, name, new_name);
            }
            local.case.rename(&folder, name, &new_folder, new_name)
        })
        .await
    }

    pub async fn flush(&self) -> Result<()> {
        let top = self.top.clone();
        blocking(move || Ok(top.map_or(Ok(()), rustix::fs::syncfs)?)).await
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

fn open_top(path: &Path) -> std::io::Result<Arc<File>> {
    Ok(Arc::new(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into()))
}

fn is_partial(name: &str) -> bool {
    let hash = name.strip_prefix(PARTIAL_PREFIX).and_then(|rest| rest.strip_suffix(PARTIAL_SUFFIX));
    hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn if_there<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(SyncError::InTheWay | SyncError::Unfit(_)) => Ok(None),
        Err(SyncError::Local(cause)) => unless_missing(Err(cause)),
        outcome => outcome.map(Some),
    }
}

/// Whether every user may read a file, or enter a folder.
fn is_public(mode: u32) -> bool {
    mode & if FileType::from_raw_mode(mode) == FileType::Directory { 0o001 } else { 0o004 } != 0
}

fn is_folder(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::Directory
}

/// No program can set the time of the last change, so an edit shows even if it keeps the size and the mtime.
fn version_of(stat: &Stat) -> String {
    let Stat { st_ino, st_size, st_mtime, st_mtime_nsec, st_ctime, st_ctime_nsec, .. } = stat;
    format!("{st_ino} {st_size} {st_mtime}.{st_mtime_nsec} {st_ctime}.{st_ctime_nsec}")
}

fn entry(key: String, stat: &Stat) -> Entry {
    let time = |seconds: i64, nanos| SystemTime::UNIX_EPOCH + Duration::new(seconds.clamp(0, 1 << 40) as u64, nanos);
    let modified = time(stat.st_mtime, stat.st_mtime_nsec as u32);
    let details = |modified| {
        let attributes = Attributes { modified, mode: Some(stat.st_mode & 0o777) };
        Some(Box::new(Details { attributes, is_public: is_public(stat.st_mode), ..Details::default() }))
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => Entry { details: details(None), ..Entry::bare(key, Kind::Folder { is_empty: false }) },
        FileType::RegularFile => Entry {
            key,
            kind: Kind::File,
            size: stat.st_size as u64,
            modified,
            details: details(Some(modified)),
            version: version_of(stat),
            is_fresh: time(stat.st_ctime, stat.st_ctime_nsec as u32) + CLOCK_STEP > SystemTime::now(),
        },
        _ => Entry::bare(key, Kind::Special),
    }
}
