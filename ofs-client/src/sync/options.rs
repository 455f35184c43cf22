//! What a caller gives a sync, and what it hears from it.

use std::path::PathBuf;
use std::time::Duration;

use super::error::SyncError;
use crate::{Config, Endpoints, FsPath, Timeouts};

/// A server or a cluster, and the key that is for it alone.
#[derive(Clone, Debug)]
pub struct Store {
    /// Its nodes.
    pub endpoints: Endpoints,
    /// The key, and the certificates to trust.
    pub config: Config,
    /// How long to wait for it.
    pub timeouts: Timeouts,
    /// Its ETags may look like MD5s and not be.
    pub has_opaque_etags: bool,
    /// Its objects' tags are not read.
    pub ignores_tags: bool,
}

/// The source or the target.
#[derive(Clone, Debug)]
pub enum Side {
    /// A folder on this machine.
    Local(PathBuf),
    /// A bucket or a directory of Ozonide.
    Ozonide(Store, FsPath),
    /// `BUCKET` or `BUCKET/DIRECTORY` in any store, through plain S3.
    S3(Store, String),
}

/// What the target is to equal.
#[derive(Clone, Debug)]
pub enum Mode {
    /// The source as it is.
    Plain,
    /// A snapshot of the source. A target in Ozonide is marked as its mirror, which speeds up the next diff.
    Snapshot(String),
    /// The second snapshot, provided that it now equals the first.
    Diff(String, String),
    /// The source from now on, which is asked for changes this often.
    Follow(Duration),
}

/// How to go about it.
#[derive(Clone, Debug)]
pub struct Options {
    /// Delete what only the target has.
    pub delete: bool,
    /// Report what would be done, and change nothing.
    pub dry_run: bool,
    /// Where the target has no mark, look for drift only at the paths in the diff. In a plain sync, compare no
    /// times or modes, and ask for a key's details only if its source is newer.
    pub quick: bool,
    /// Take the source as it now is for the target's, even if it has been replaced, restored or emptied.
    pub rebind: bool,
    /// What copies may go without.
    pub waivers: Waivers,
    /// How many keys are worked on at once.
    pub jobs: usize,
    /// The folder in which each pair of source and target keeps its state between runs.
    pub state: PathBuf,
}

/// What the user lets copies go without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waivers {
    /// Tags are neither read nor compared.
    pub tags: bool,
    /// Nor are retentions and legal holds.
    pub locks: bool,
    /// A copy is encrypted only as the target's default says.
    pub encryption: bool,
    /// A private key may go where anyone can read it.
    pub privacy: bool,
}

/// What a sync reports as it goes. Keys are relative to the two trees.
#[derive(Debug)]
pub enum Event<'a> {
    /// So many more bytes are to be copied.
    Found(u64),
    /// So many more bytes have been.
    Moved(u64),
    /// A key, with its size, is now in the target.
    Copied(&'a str, u64),
    /// A key had the right bytes, and now has its source's time, mode, tags or lock.
    Updated(&'a str),
    /// The source had no checksum to compare a copy's bytes with.
    Unverified,
    /// A key was the same already.
    Unchanged,
    /// A key, or a directory with all that was in it, is gone from the target.
    Deleted(&'a str),
    /// A key or a directory has the second name.
    Renamed(&'a str, &'a str),
    /// A key could not be synced. The others go on.
    Failed(&'a str, SyncError),
    /// The target equals this snapshot.
    Reached(&'a str),
    /// Something that a person should know.
    Notice(String),
}
