//! A tree of keys, whether it is in a folder or in a bucket.

use std::fmt;
use std::future::ready;
use std::path::Path;

use futures::{StreamExt, TryStreamExt};

use super::details::Details;
use super::entry::{Entry, Listing};
use super::error::{Result, SyncError, unless_refused};
use super::local::Local;
use super::options::Side;
use super::remote::Remote;
use super::source_id::SourceId;
use crate::{FileSystem, FsPath, Snapshot};

#[derive(Clone)]
pub enum Tree {
    Local(Local),
    Remote(Remote),
}

impl Tree {
    pub fn new(side: Side, state: &Path) -> Result<Self> {
        Ok(match side {
            Side::Local(path) => Self::Local(Local::new(&path, state).map_err(|cause| cause.at(path.display()))?),
            Side::Ozonide(store, path) => Self::Remote(Remote::ozonide(store, path)?),
            Side::S3(store, path) => Self::Remote(Remote::s3(store, &path)?),
        })
    }

    pub fn into_target(self, source: &Self, is_dry_run: bool) -> Result<Self> {
        let name = self.to_string();
        let ready = match self {
            Self::Local(_) if is_dry_run => Ok(self),
            Self::Local(local) => local.into_target(source.as_local()).map(Self::Local),
            Self::Remote(ref remote) => remote.check_target().map(|()| self),
        };
        ready.map_err(|cause| cause.at(name))
    }

    /// The same for each snapshot of a tree.
    pub fn identity(&self) -> String {
        match self {
            Self::Local(local) => local.to_string(),
            Self::Remote(remote) => remote.identity(),
        }
    }

    /// Asks a store about its bucket.
    pub async fn refresh_info(&self, with_health: bool) -> Result<()> {
        let Self::Remote(remote) = self else { return Ok(()) };
        remote.refresh_info(with_health).await.map_err(|cause| cause.at(self))
    }

    pub fn source_id(&self) -> Result<SourceId> {
        match self {
            Self::Local(local) => local.source_id().map_err(|cause| cause.at(self)),
            Self::Remote(remote) => Ok(remote.source_id()),
        }
    }

    /// An extended attribute of the top. `None` if that is missing or may not be read.
    pub async fn xattr(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let found = match self {
            Self::Local(local) => local.xattr(name),
            Self::Remote(remote) => remote.xattr(name).await,
        };
        unless_refused(found).map(Option::flatten)
    }

    pub async fn set_xattr(&self, name: &str, value: &str) -> Result<()> {
        match self {
            Self::Local(local) => local.set_xattr(name, value),
            Self::Remote(remote) => remote.set_xattr(name, value).await,
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(one), Self::Local(other)) => one.overlaps(other),
            (Self::Remote(one), Self::Remote(other)) => one.overlaps(other),
            _ => false,
        }
    }

    fn as_local(&self) -> Option<&Local> {
        if let Self::Local(local) = self { Some(local) } else { None }
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }

    pub fn as_ozonide(&self) -> Option<(&FileSystem, &FsPath)> {
        match self {
            Self::Local(_) => None,
            Self::Remote(remote) => remote.as_ozonide(),
        }
    }

    pub fn with_snapshots(&self) -> Result<(&FileSystem, &FsPath)> {
        let unusable = || format!("to sync by snapshots, the source must be a live directory of Ozonide, not {self}");
        let is_live = matches!(self, Self::Remote(remote) if !remote.is_in_snapshot());
        self.as_ozonide().filter(|_| is_live).ok_or_else(|| SyncError::Unusable(unusable()))
    }

    pub async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let Some((fs, path)) = self.as_ozonide() else { return Ok(Vec::new()) };
        Ok(fs.snapshots(&path.bucket()?, false).await.map_err(|cause| SyncError::from(cause).at(self))?.snapshots)
    }

    pub async fn find_snapshot(&self, name: &str) -> Result<Snapshot> {
        let found = self.snapshots().await?.into_iter().find(|snapshot| snapshot.name == name);
        found.ok_or_else(|| SyncError::Missing(format!("{self} has no snapshot {name:?}")))
    }

    /// This tree in a snapshot.
    pub fn at(&self, snapshot: &str) -> Result<Self> {
        self.beside(self.with_snapshots()?.1.in_snapshot(snapshot)?)
    }

    /// The top of a snapshot, which exists for just as long as the snapshot does.
    pub fn top_of(&self, snapshot: &str) -> Result<Self> {
        self.beside(self.with_snapshots()?.1.bucket()?.in_snapshot(snapshot)?)
    }

    fn beside(&self, path: FsPath) -> Result<Self> {
        let Self::Remote(remote) = self else { return Ok(self.clone()) };
        remote.beside(path).map(Self::Remote)
    }

    /// What does not exist lists as empty, which must never be taken as a reason to delete.
    pub async fn check_exists(&self) -> Result<()> {
        let exists = match self {
            Self::Local(local) => local.exists(),
            Self::Remote(remote) => remote.exists().await.map_err(|cause| cause.at(self))?,
        };
        if exists { Ok(()) } else { Err(SyncError::Missing(format!("there is no directory {self}"))) }
    }

    /// All that is below a directory, after its own entry unless it is the top.
    pub fn list(&self, directory: &str) -> Listing {
        let entries = match self {
            Self::Local(local) => local.list(directory),
            Self::Remote(remote) => remote.list(directory),
        };
        let name = self.to_string();
        entries.map_err(move |cause| cause.at(format!("cannot list {name}"))).boxed()
    }

    pub async fn has_files(&self) -> Result<bool> {
        self.for_reading().list("").try_any(|entry| ready(entry.is_file())).await
    }

    pub fn for_reading(&self) -> Self {
        self.as_local().map_or_else(|| self.clone(), |local| Self::Local(local.for_reading()))
    }

    pub async fn details(&self, entry: &Entry) -> Result<Details> {
        match (self, &entry.details) {
            (Self::Remote(remote), None) => remote.details(entry).await,
            (_, details) => Ok(details.as_deref().cloned().unwrap_or_default()),
        }
    }

    pub async fn find(&self, key: &str) -> Result<Option<Entry>> {
        match self {
            _ if key.is_empty() || self.check_fits(key, 0).is_err() && self.is_local() => Ok(None),
            Self::Local(local) => local.find(key).await,
            Self::Remote(remote) => remote.find(key).await,
        }
    }

    /// Whether it could ever hold this key.
    pub fn check_fits(&self, key: &str, size: u64) -> Result<()> {
        match self {
            Self::Local(_) => Local::check_fits(key, size),
            Self::Remote(remote) => remote.check_fits(key),
        }
    }

    /// Deletes one key. A folder goes only if it is empty.
    pub async fn delete(&self, key: &str) -> Result<()> {
        match self {
            Self::Local(local) => local.delete(key).await,
            Self::Remote(remote) => remote.delete(key).await,
        }
    }

    /// Waits until all changes would outlast a power cut.
    pub async fn flush(&self) -> Result<()> {
        match self {
            Self::Local(local) => local.flush().await,
            Self::Remote(_) => Ok(()),
        }
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(local) => local.fmt(f),
            Self::Remote(remote) => remote.fmt(f),
        }
    }
}
