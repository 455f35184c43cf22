//! What a transfer writes: files, here or on the server, that get their names only when they are whole.

use std::fmt;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::NamedTempFile;

use crate::sync::error::{Result, SyncError, blocking, unless_missing};
use crate::{CreateOptions, FileSystem, FsPath, LOCAL_WRITE_BYTES, Original, Upload};

/// Where a copy goes.
#[derive(Clone, Debug)]
pub enum Destination {
    /// See [`Destination::local`].
    Local(LocalPath),
    /// A path on the server.
    Remote(FsPath),
}

#[derive(Clone, Debug)]
pub struct LocalPath {
    /// What the user named, which may be or pass through a link.
    given: PathBuf,
    /// What the server named, which may not.
    below: FsPath,
}

pub enum Output {
    Local(Download),
    Remote(Box<Upload>),
}

pub struct Download {
    file: NamedTempFile,
    path: PathBuf,
    replaces: bool,
}

impl Destination {
    /// A path on this machine. No link below it is followed.
    pub fn local(given: PathBuf) -> Self {
        // `create_dir_all` cannot make `new/.`.
        Self::Local(LocalPath { given: given.components().collect(), below: FsPath::default() })
    }

    /// Whether a directory is there now.
    pub async fn is_directory(&self, fs: &FileSystem) -> Result<bool> {
        Ok(match self {
            Self::Local(path) => path.whole().is_dir(),
            Self::Remote(path) => fs.is_directory(path).await?,
        })
    }

    /// Adds names with slashes between them, if there are any.
    pub fn join(&self, names: &str) -> Result<Self> {
        Ok(match self {
            _ if names.is_empty() => self.clone(),
            Self::Local(path) => Self::Local(LocalPath { given: path.given.clone(), below: path.below.join(names)? }),
            Self::Remote(path) => Self::Remote(path.join(names)?),
        })
    }

    pub(super) async fn create_directory(&self, fs: &FileSystem) -> Result<()> {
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

    pub(super) async fn create(&self, fs: &FileSystem, overwrite: bool, copy_of: Option<Original>) -> Result<Output> {
        Ok(match self.clone() {
            Self::Local(path) => Output::Local(blocking(move || path.create(overwrite)).await?),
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
                Err(error) if error.kind() == ErrorKind::AlreadyExists && is_folder() => {}
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    return Err(SyncError::taken("a file or a link is where a folder of its path should be"));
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
        let old = match unless_missing(fs::symlink_metadata(&path))? {
            Some(old) if !old.is_file() => return Err(SyncError::taken("it exists, and is not a regular file")),
            Some(_) if !overwrite => return Err(SyncError::taken("it exists; --force replaces it")),
            old => old.map(|old| old.permissions().mode() & 0o777),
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
    pub async fn write(self, bytes: Bytes) -> Result<Self> {
        match self {
            Self::Local(download) => blocking(move || download.write(&bytes)).await.map(Self::Local),
            Self::Remote(mut upload) => Ok(upload.write_bytes(bytes).await.map(|()| Self::Remote(upload))?),
        }
    }

    pub async fn finish(self) -> Result<()> {
        match self {
            Self::Local(download) => blocking(|| download.finish()).await,
            Self::Remote(upload) => Ok(upload.finish().await.map(drop)?),
        }
    }
}
