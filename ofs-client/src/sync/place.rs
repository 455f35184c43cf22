//! A tree of keys, whether it is in a folder or in a bucket.

use std::fmt;
use std::future::ready;
use std::path::Path;
use std::time::{Duration, SystemTime};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::binding::Origin;
use super::checksum::Checksum;
use super::details::Details;
use super::local::Local;
use super::pairs::{Pair, Scopes};
use super::remote::Remote;
use super::{Result, Side, SyncError};
use crate::{FileSystem, FsPath};

/// The coarsest step of any filesystem's or store's clock.
pub const CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub enum Place {
    Local(Local),
    Remote(Remote),
}

/// A key as a listing shows it. That of a folder, or of the object that stands for one, ends in a slash.
#[derive(Clone, Debug)]
pub struct Entry {
    /// From the top of the tree.
    pub key: String,
    pub kind: Kind,
    pub size: u64,
    pub modified: SystemTime,
    /// Changes when the bytes do: an ETag without its quotes, or a file's inode and times.
    pub version: String,
    /// It changed so lately that it could again, and keep its times.
    pub is_fresh: bool,
    /// Absent if it takes a request to learn them.
    pub details: Option<Box<Details>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// An object, or a regular file.
    File,
    Folder {
        is_empty: bool,
    },
    /// A link, a device, a pipe or a socket.
    Special,
    /// Whatever is below this key is not listed, on purpose.
    Hidden,
    /// Whatever is at or below this key could not be listed, for this reason.
    Unreadable(String),
    /// Its real name is not UTF-8.
    Misnamed,
}

/// What a reply about a key says of it.
pub struct Description {
    pub details: Details,
    pub checksum: Option<Checksum>,
}

/// In the order of the keys' bytes.
pub type Listing = BoxStream<'static, Result<Entry>>;
pub type Pages = mpsc::Sender<Result<Vec<Entry>>>;

/// A listing that is made in the background, a little ahead of its reader.
pub fn listing() -> (Pages, Listing) {
    let (pages, mut receiver) = mpsc::channel::<Result<Vec<Entry>>>(1);
    let received = stream::poll_fn(move |context| receiver.poll_recv(context));
    // Only an empty page is the end, so that a lister that has died cannot pass for one that is done.
    let cut_short = stream::once(async { Err(SyncError::Local(std::io::Error::other("the listing was cut short"))) });
    let received = received.chain(cut_short).try_take_while(|page| std::future::ready(Ok(!page.is_empty())));
    (pages, received.map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed())
}

impl Entry {
    pub fn bare(key: String, kind: Kind) -> Self {
        let modified = SystemTime::UNIX_EPOCH;
        Self { key, kind, size: 0, modified, version: String::new(), is_fresh: false, details: None }
    }

    /// Neither a folder, which even a new filesystem has, nor the object that stands for one.
    fn is_file(&self) -> bool {
        self.kind == Kind::File && !is_directory(&self.key)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.kind, Kind::Folder { .. })
    }
}

pub fn is_directory(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}

impl Place {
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
    pub async fn survey(&self, with_health: bool) -> Result<()> {
        let Self::Remote(remote) = self else { return Ok(()) };
        remote.survey(with_health).await.map_err(|cause| cause.at(self))
    }

    pub fn origin(&self) -> Result<Origin> {
        match self {
            Self::Local(local) => local.origin().map_err(|cause| cause.at(self)),
            Self::Remote(remote) => Ok(remote.origin()),
        }
    }

    /// An extended attribute of the top. It is an error if that is missing.
    pub async fn attribute(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Local(local) => local.attribute(name),
            Self::Remote(remote) => remote.attribute(name).await,
        }
    }

    pub async fn set_attribute(&self, name: &str, value: &str) -> Result<()> {
        match self {
            Self::Local(local) => local.set_attribute(name, value),
            Self::Remote(remote) => remote.set_attribute(name, value).await,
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

    /// By name.
    pub async fn shares_a_file_with(&self, other: &Self) -> Result<bool> {
        let (this, other) = (self.for_reading(), other.for_reading());
        let pairs = Scopes::everything()?.pairs(&this, &other)?;
        pairs.try_any(|pair| ready(matches!(pair, Pair::Both(entry, _) if entry.is_file()))).await
    }

    fn for_reading(&self) -> Self {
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
    pub async fn settle(&self) -> Result<()> {
        match self {
            Self::Local(local) => local.settle().await,
            Self::Remote(_) => Ok(()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(local) => local.fmt(f),
            Self::Remote(remote) => remote.fmt(f),
        }
    }
}
