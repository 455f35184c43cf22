//! One key of a tree, and listings of them.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::checksum::Checksum;
use super::details::Details;
use super::error::{Result, SyncError};

/// The coarsest step of any filesystem's or store's clock.
pub const CLOCK_STEP: Duration = Duration::from_secs(2);
/// Up to this size a key is one request. A larger one is read in pieces of it, and uploaded in parts.
pub const CHUNK_BYTES: u64 = 8 << 20;
/// Of one file, this many are being read, and as many written.
pub const CHUNKS_AT_ONCE: usize = 3;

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
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File && !is_directory(&self.key)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.kind, Kind::Folder { .. })
    }
}

pub fn is_directory(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}

pub fn ranges(size: u64, step: u64) -> impl Iterator<Item = Range<u64>> {
    (0..size.div_ceil(step)).map(move |index| index * step..size.min((index + 1) * step))
}
