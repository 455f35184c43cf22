//! Makes one tree equal another, where each is a local folder, a directory of Ozonide, or a prefix in any S3 bucket.
//!
//! A plain sync walks both trees side by side in the order of their keys (`pairs`), copies what it cannot show to be
//! the same (`compare`, `copy`), and deletes last (`mirror`). A sync by a diff visits only what changed (`diff`).
//! Neither takes a replaced source at its word (`binding`), or makes a copy that is less protected (`protection`).

mod backlog;
mod binding;
mod candidate;
mod checksum;
mod compare;
mod copy;
mod details;
mod diff;
mod error;
mod follow;
mod ledger;
mod local;
mod mirror;
mod pairs;
mod place;
mod probe;
mod protection;
mod remote;
mod sorter;
mod state;
mod update;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::Semaphore;

use self::backlog::Backlog;
use self::binding::Origin;
use self::error::Result;
pub use self::error::SyncError;
use self::ledger::Ledger;
use self::place::Place;
use self::probe::Probe;
pub use self::protection::Waivers;
use self::state::State;
use crate::{Config, Endpoints, FsPath, Timeouts};

/// After so many failures in a row, the fault is not with the keys.
const MAX_FAILURES_IN_A_ROW: u32 = 200;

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
    /// Tell what would be done, and change nothing.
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
    /// The folder in which each pair of source and target keeps its notes between runs.
    pub state: PathBuf,
}

/// What a sync tells as it goes. Keys are relative to the two trees.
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

/// One source and one target. While it lives, no other sync of the two can start on this machine.
pub struct Syncer<'a> {
    source: Place,
    target: Place,
    mode: Mode,
    options: Options,
    state: State,
    tell: &'a dyn Fn(Event),
    /// Bounds the bytes of all files that are on their way, in KiB.
    memory: Semaphore,
    /// Those that another try may mend, which a key that the target cannot hold is not.
    failures: Cell<u64>,
    failures_in_a_row: Cell<u32>,
    backlog: Backlog,
    probe: Cell<Probe>,
    /// What the target is bound to, and whether to record that on the target.
    origin: RefCell<Option<(Origin, bool)>>,
    /// Why no key of the target may be replaced.
    doubt_of_source: RefCell<Option<String>>,
    has_told_of_tags: Cell<bool>,
}

impl<'a> Syncer<'a> {
    /// Checks both sides, and makes a local target folder.
    pub async fn open(
        source: Side,
        target: Side,
        mode: Mode,
        options: Options,
        tell: &'a dyn Fn(Event),
    ) -> Result<Self> {
        let (source, target) = (Place::new(source, &options.state)?, Place::new(target, &options.state)?);
        tokio::try_join!(source.survey(false), target.survey(true))?;
        if source.overlaps(&target) {
            return Err(SyncError::Unusable(format!("{source} and {target} overlap")));
        }
        if !matches!(mode, Mode::Plain) {
            source.with_snapshots()?;
        }
        if matches!(mode, Mode::Plain | Mode::Follow(_)) {
            source.check_exists().await?;
        }
        let state = State::open(&options.state, &source, &target, options.dry_run)?;
        let target = target.into_target(&source, options.dry_run)?;
        let (failures, failures_in_a_row, probe, origin, doubt_of_source, has_told_of_tags) = Default::default();
        let (memory, backlog) = (Semaphore::new(copy::MEMORY_KIB), Backlog::new(&state));
        Ok(Self {
            source,
            target,
            mode,
            options,
            state,
            tell,
            memory,
            failures,
            failures_in_a_row,
            backlog,
            probe,
            origin,
            doubt_of_source,
            has_told_of_tags,
        })
    }

    /// Does the work. If this is dropped or killed at any point, the next run goes on from there.
    /// A key that the target cannot hold is told of, and does not make it fail.
    pub async fn run(&self) -> Result<()> {
        self.abort_uploads().await;
        self.plan_probe().await?;
        match &self.mode {
            Mode::Plain => {
                self.bind(&self.source).await?;
                self.mirror(&self.source, &self.source).await.map(drop)
            }
            Mode::Snapshot(name) => {
                let snapshot = self.find_snapshot(name).await?;
                self.source.at(name)?.check_exists().await?;
                self.bind(&self.source.at(name)?).await?;
                self.seed(&snapshot).await.map(drop)
            }
            Mode::Diff(from, to) => {
                let (from, to) = (self.find_snapshot(from).await?, self.find_snapshot(to).await?);
                self.source.at(&to.name)?.check_exists().await?;
                self.bind(&self.source.at(&to.name)?).await?;
                self.advance(&from, &to, self.options.quick).await
            }
            Mode::Follow(interval) => {
                self.bind(&self.source).await?;
                self.follow(*interval).await
            }
        }
    }

    /// Removes the parts of large files that this or an earlier run left unfinished. Call it after `run`.
    pub async fn abort_uploads(&self) {
        let abort = async {
            let Place::Remote(target) = &self.target else { return Ok(()) };
            for key in self.state.uploads()? {
                target.abort_uploads(&key).await.map_err(|cause| cause.at(&key))?;
                self.state.forget_upload(&key)?;
            }
            Ok::<_, SyncError>(())
        };
        if let Err(error) = abort.await {
            self.notice(format!("an unfinished upload is left in the target: {error}"));
        }
    }

    fn ledger(&self, is_whole: bool) -> Result<Ledger> {
        Ledger::open(&self.state, is_whole, self.options.waivers)
    }

    fn notice(&self, text: String) {
        (self.tell)(Event::Notice(text));
    }

    /// Tells of one key's failure, and passes it on only if the others would fail too.
    fn carry_on(&self, key: &str, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome else {
            self.failures_in_a_row.set(0);
            return Ok(());
        };
        if matches!(error, SyncError::LeftOut(_) | SyncError::Replaced(_)) {
            self.backlog.leave(key)?;
        } else if !matches!(error, SyncError::Unfit(_) | SyncError::InTheWay) {
            self.failures.update(|count| count + 1);
            self.failures_in_a_row.update(|count| count + 1);
            if error.is_transient() || self.failures_in_a_row.get() > MAX_FAILURES_IN_A_ROW {
                return Err(error.at(key));
            }
        }
        (self.tell)(Event::Failed(key, error));
        Ok(())
    }

    fn check_no_failures(&self, consequence: &'static str) -> Result<()> {
        match self.failures.take() {
            0 => Ok(()),
            count => Err(SyncError::Incomplete { count, consequence }),
        }
    }
}

/// For names and notes, not for secrets.
fn short_hash(parts: &[&str]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(parts.join("\0").as_bytes()))
}

/// Runs a call that waits for a disk, or computes for long.
async fn blocking<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(call).await?
}
