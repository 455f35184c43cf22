//! What a transfer writes: files, here or on the server, that get their names only when they are whole.

use std::fmt;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use ofs_client::{CreateOptions, FileSystem, FsPath, LOCAL_WRITE_BYTES, Location, Original, Upload};
use tempfile::NamedTempFile;

use super::source::Source;
use super::{Spelled, blocking};
use crate::fs::Fault;

#[derive(Clone)]
pub enum Destination {
    Local(LocalPath),
    Remote(FsPath),
}

#[derive(Clone)]
pub struct LocalPath {
    /// What the user named, which may be or pass through a link.
    given: PathBuf,
    /// What the server named, which may not.
    below: FsPath,
}

pub enum Output {
    /// The file is away only while a thread writes to it.
    Local(Option<Download>),
    Remote(Box<Upload>),
}

pub struct Download {
    file: NamedTempFile,
    path: PathBuf,
    replaces: bool,
}

impl Destination {
    pub fn local(given: PathBuf) -> Self {
        // `create_dir_all` cannot make `new/.`.
        Self::Local(LocalPath { given: given.components().collect(), below: FsPath::default() })
    }

    pub fn remote(location: Location) -> Self {
        Self::Remote(location.path)
    }

    pub async fn is_directory(&self, fs: &FileSystem) -> Result<bool> {
        Ok(match self {
            Self::Local(path) => path.whole().is_dir(),
            Self::Remote(path) => fs.is_directory(path).await?,
        })
    }

    /// Where the copy of one of the command's sources goes.
    pub fn place_of(&self, source: &Spelled<Source>, goes_inside: bool) -> Result<Self> {
        let name = if goes_inside && !source.ends_in_dot { source.place.name()? } else { None };
        let place = self.join(name.unwrap_or_default())?;
        if let (Source::Remote(from), Self::Remote(to)) = (&source.place, &place) {
            ensure!(!to.is_within(from), Fault::Usage("it cannot be copied onto or into itself"));
        }
        Ok(place)
    }

    pub fn join(&self, names: &str) -> Result<Self> {
        Ok(match self {
            _ if names.is_empty() => self.clone(),
            Self::Local(path) => Self::Local(LocalPath { given: path.given.clone(), below: path.below.join(names)? }),
            Self::Remote(path) => Self::Remote(path.join(names)?),
        })
    }

    pub async fn create_directory(&self, fs: &FileSystem) -> Result<()> {
        match self.clone() {
            Self::Local(path) => blocking(move || path.make_folders(&path.below).map(drop)).await,
            // A mistyped bucket's name must not make a bucket.
            Self::Remote(path) => {
                let bucket = std::iter::successors(Some(path.clone()), FsPath::parent).find(|above| !above.is_key());
                fs.status(&bucket.unwrap_or_default()).await?;
                Ok(fs.create_directory(&path, &CreateOptions::overwriting()).await.map(drop)?)
            }
        }
    }

    pub async fn create(&self, fs: &FileSystem, overwrite: bool, copy_of: Option<Original>) -> Result<Output> {
        Ok(match self.clone() {
            Self::Local(path) => Output::Local(Some(blocking(move || path.create(overwrite)).await?)),
            Self::Remote(path) => {
                Output::Remote(fs.upload(&path, &CreateOptions { overwrite, copy_of, ..Default::default() }).into())
            }
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.whole().display().fmt(f),
            Self::Remote(path) => path.fmt(f),
        }
    }
}

impl LocalPath {
    fn whole(&self) -> PathBuf {
        self.below.names().fold(self.given.clone(), |path, name| path.join(name))
    }

    /// Follows no link below the given folder, since one could lead out of it.
    fn make_folders(&self, below: &FsPath) -> Result<PathBuf> {
        let mut folder = self.given.clone();
        if !folder.is_dir() {
            fs::create_dir_all(&folder)?;
        }
        for name in below.names() {
            folder.push(name);
            let is_folder = || fs::symlink_metadata(&folder).is_ok_and(|found| found.is_dir());
            // Another job may make it in between.
            match if is_folder() { Ok(()) } else { fs::create_dir(&folder) } {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    ensure!(is_folder(), Fault::InTheWay("a file or a link is where a folder of its path should be"));
                }
                made => made?,
            }
        }
        Ok(folder)
    }

    fn create(&self, overwrite: bool) -> Result<Download> {
        let path = self.whole();
        let folder = match self.below.parent() {
            Some(parent) => self.make_folders(&parent)?,
            None => {
                let parent = path.parent().unwrap_or(Path::new(""));
                fs::create_dir_all(parent)?;
                parent.into()
            }
        };
        let old = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(old) if !old.is_file() => bail!(Fault::InTheWay("it exists, and is not a regular file")),
            Ok(_) if !overwrite => bail!(Fault::InTheWay("it exists; --force replaces it")),
            old => Some(old?.permissions().mode() & 0o777),
        };
        let mut builder = tempfile::Builder::new();
        builder.prefix(".o3-").suffix(".part").permissions(Permissions::from_mode(old.unwrap_or(0o666)));
        let file = builder.tempfile_in(folder)?;
        if let Some(mode) = old {
            // The umask has had its say.
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(Download { file, path, replaces: old.is_some() })
    }
}

impl Download {
    fn write(mut self, bytes: &[u8]) -> Result<Self> {
        bytes.chunks(LOCAL_WRITE_BYTES).try_for_each(|piece| self.file.as_file_mut().write_all(piece))?;
        Ok(self)
    }

    fn finish(self) -> Result<()> {
        let renamed = if self.replaces {
            // Or a power cut could leave neither the old bytes nor the new.
            self.file.as_file().sync_data()?;
            self.file.persist(self.path)
        } else {
            self.file.persist_noclobber(self.path)
        };
        renamed.map(drop).map_err(|failure| failure.error.into())
    }
}

impl Output {
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        match self {
            Self::Remote(upload) => upload.write_bytes(bytes).await?,
            Self::Local(slot) => {
                let download = slot.take().context(FAILED_BEFORE)?;
                *slot = Some(blocking(move || download.write(&bytes)).await?);
            }
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        match self {
            Self::Remote(upload) => Ok(upload.finish().await.map(drop)?),
            Self::Local(download) => blocking(|| download.context(FAILED_BEFORE)?.finish()).await,
        }
    }
}

const FAILED_BEFORE: &str = "an earlier write failed";
