//! Reads the target's keys, to find those whose bytes it has lost. This is done only when its store gives cause.

use std::time::{Duration, UNIX_EPOCH};

use super::checksum::short_hash;
use super::chunks::Chunks;
use super::details::Encryption;
use super::entry::Entry;
use super::error::{Result, unless_refused};
use super::syncer::{Scrub, Syncer};
use super::tree::Tree;

/// Has the generation of the target's namespace in which its keys were last read.
const STATE_FILE: &str = "probed";
/// Says the same on the target's top, for a run that has no state folder.
const XATTR: &str = "user.o3.sync.probed";

impl Syncer<'_> {
    fn target_health(&self) -> (u64, u64) {
        let Tree::Remote(target) = &self.target else { return (0, 0) };
        let info = target.info();
        let lineage = info.id.as_ref().and_then(|id| id.lineage.as_ref());
        (info.unreadable_containers, lineage.map_or(0, |lineage| lineage.generation))
    }

    /// Decides by what the target last said of its bucket.
    pub(super) async fn plan_scrub(&self) -> Result<()> {
        let ((unreadable, generation), Scrub { handled, .. }) = (self.target_health(), self.status.scrub.get());
        let (before, why) = if unreadable > handled {
            (Some(UNIX_EPOCH + Duration::from_secs(1 << 40)), "has data that cannot be read")
        } else if generation > 0 && !self.was_scrubbed_in(generation).await? {
            // A restored namespace does not know which of its objects have been freed since.
            (Some(UNIX_EPOCH + Duration::from_millis(generation)), "has been restored from a backup")
        } else {
            (None, "")
        };
        if before.is_some() && !self.is_scrubbing() {
            self.notice(format!("the target's store {why}, so the keys there are read to find which to copy again"));
        }
        self.status.scrub.set(Scrub { before, handled: handled.min(unreadable), has_left_some: false });
        Ok(())
    }

    async fn was_scrubbed_in(&self, generation: u64) -> Result<bool> {
        if self.state.read(STATE_FILE)? == Some(generation.to_string()) {
            return Ok(true);
        }
        Ok(self.target.xattr(XATTR).await? == Some(self.scrub_record(generation).into_bytes()))
    }

    /// A pass reads only the keys that its own source has.
    fn scrub_record(&self, generation: u64) -> String {
        format!("{generation} {}", short_hash(&[&self.source.identity()]))
    }

    /// The next pass must look again, or it would take the key for unchanged.
    pub(super) fn leave_lost_key(&self) {
        self.status.scrub.update(|scrub| Scrub { has_left_some: true, ..scrub });
    }

    pub(super) fn is_scrubbing(&self) -> bool {
        self.status.scrub.get().before.is_some()
    }

    /// For a pass that has seen all keys.
    pub(super) async fn end_scrub(&self) -> Result<()> {
        if !self.is_scrubbing() || self.status.scrub.get().has_left_some {
            return Ok(());
        }
        let (handled, generation) = self.target_health();
        self.status.scrub.set(Scrub { handled, ..Scrub::default() });
        self.state.write(STATE_FILE, &generation.to_string())?;
        if generation == 0 || self.options.dry_run {
            return Ok(());
        }
        unless_refused(self.target.set_xattr(XATTR, &self.scrub_record(generation)).await).map(drop)
    }

    pub(super) fn may_be_lost(&self, target: &Entry) -> bool {
        let has_own_key = target.details.as_ref().is_some_and(|details| details.encryption == Encryption::Customer);
        target.size > 0 && !has_own_key && self.status.scrub.get().before.is_some_and(|before| target.modified < before)
    }

    /// What is only away counts as lost too, since a new copy of the same bytes destroys nothing.
    pub(super) async fn can_read(&self, target: &Entry) -> bool {
        let Tree::Remote(remote) = &self.target else { return true };
        let _memory = self.reserve_memory(target.size).await;
        let mut chunks = Chunks::new(&Tree::Remote(remote.without_retries()), target, None);
        loop {
            match chunks.next().await {
                Ok(Some(_)) => {}
                end => return end.is_ok(),
            }
        }
    }
}
