//! What all steps of a sync share: the two trees, the state folder, a budget of memory, and the count of failures.

use std::cell::{Cell, RefCell};
use std::time::SystemTime;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::backlog::Backlog;
use super::entry::{CHUNK_BYTES, CHUNKS_AT_ONCE};
use super::match_cache::MatchCache;
use super::source_id::SourceId;
use super::state::State;
use super::tree::Tree;
use super::{Event, Mode, Options, Result, Side, SyncError};

const MEMORY_KIB: usize = 192 << 10;
/// After so many failures in a row, the fault is not with the keys.
const MAX_FAILURES_IN_A_ROW: u32 = 200;

/// One source and one target. While it lives, no other sync of the two can start on this machine.
pub struct Syncer<'a> {
    pub(super) source: Tree,
    pub(super) target: Tree,
    pub(super) mode: Mode,
    pub(super) options: Options,
    pub(super) state: State,
    pub(super) emit: &'a dyn Fn(Event),
    /// Bounds the bytes of all files that are on their way, in KiB.
    memory: Semaphore,
    pub(super) backlog: Backlog,
    pub(super) status: Status,
}

/// What a run has found so far.
#[derive(Default)]
pub struct Status {
    /// Those that another try may cure, which a key that the target cannot hold is not.
    pub failures: Cell<u64>,
    pub failures_in_a_row: Cell<u32>,
    pub scrub: Cell<Scrub>,
    /// What the target is bound to, and whether to record that on the target.
    pub source_id: RefCell<Option<(SourceId, bool)>>,
    /// Why no key of the target may be replaced.
    pub doubt_of_source: RefCell<Option<String>>,
    pub has_warned_of_tags: Cell<bool>,
}

#[derive(Clone, Copy, Default)]
pub struct Scrub {
    /// The keys that were written before this time are in doubt.
    pub before: Option<SystemTime>,
    /// The count of unreadable containers that a pass of this run has dealt with.
    pub handled: u64,
    /// This pass has found a lost key, and could not copy it.
    pub has_left_some: bool,
}

impl<'a> Syncer<'a> {
    /// Checks both sides, and makes a local target folder.
    pub async fn open(
        source: Side,
        target: Side,
        mode: Mode,
        options: Options,
        emit: &'a dyn Fn(Event),
    ) -> Result<Self> {
        let (source, target) = (Tree::new(source, &options.state)?, Tree::new(target, &options.state)?);
        tokio::try_join!(source.refresh_info(false), target.refresh_info(true))?;
        if source.overlaps(&target) {
            return Err(SyncError::Unusable(format!("{source} and {target} overlap")));
        }
        if !matches!(mode, Mode::Plain) {
            source.with_snapshots()?;
        }
        if matches!(mode, Mode::Plain | Mode::Follow(_)) {
            source.check_exists().await?;
        }
        let state = State::open(&options.state, &source.identity(), &target.identity(), options.dry_run)?;
        let target = target.into_target(&source, options.dry_run)?;
        let (memory, backlog) = (Semaphore::new(MEMORY_KIB), Backlog::new(&state));
        Ok(Self { source, target, mode, options, state, emit, memory, backlog, status: Status::default() })
    }

    /// Removes the parts of large files that this or an earlier run left unfinished. Call it after `run`.
    pub async fn abort_uploads(&self) {
        let abort = async {
            let Tree::Remote(target) = &self.target else { return Ok(()) };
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

    pub(super) fn open_cache(&self, is_whole: bool) -> Result<MatchCache> {
        MatchCache::open(&self.state, is_whole, self.options.waivers)
    }

    pub(super) async fn reserve_memory(&self, size: u64) -> Option<SemaphorePermit<'_>> {
        let bytes = size.min(2 * CHUNKS_AT_ONCE as u64 * CHUNK_BYTES);
        self.memory.acquire_many((bytes >> 10) as u32).await.ok()
    }

    pub(super) fn notice(&self, text: String) {
        (self.emit)(Event::Notice(text));
    }

    /// Reports one key's failure, and passes it on only if the others would fail too.
    pub(super) fn record_outcome(&self, key: &str, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome else {
            self.status.failures_in_a_row.set(0);
            return Ok(());
        };
        if matches!(error, SyncError::LeftOut(_) | SyncError::Replaced(_)) {
            self.backlog.leave(key)?;
        } else if !matches!(error, SyncError::Unfit(_) | SyncError::InTheWay) {
            self.status.failures.update(|count| count + 1);
            self.status.failures_in_a_row.update(|count| count + 1);
            if error.is_transient() || self.status.failures_in_a_row.get() > MAX_FAILURES_IN_A_ROW {
                return Err(error.at(key));
            }
        }
        (self.emit)(Event::Failed(key, error));
        Ok(())
    }

    pub(super) fn check_no_failures(&self, consequence: &'static str) -> Result<()> {
        match self.status.failures.take() {
            0 => Ok(()),
            count => Err(SyncError::Incomplete { count, consequence }),
        }
    }
}
