//! Whether the target still has the bytes that it lists. They are read only when its store gives cause.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::copy::Chunks;
use super::details::Encryption;
use super::place::{Entry, Place};
use super::{Result, Syncer, short_hash};

/// Has the generation of the target's namespace in which its keys were last read.
const NOTE: &str = "probed";
/// Says the same on the target's top, for a run that has no notes.
const ATTRIBUTE: &str = "user.o3.sync.probed";

#[derive(Clone, Copy, Default)]
pub struct Probe {
    /// The keys that were written before this time are in doubt.
    before: Option<SystemTime>,
    /// The count of unreadable containers that a pass of this run has dealt with.
    handled: u64,
    /// This pass has found a lost key, and could not copy it.
    has_left_some: bool,
}

impl Syncer<'_> {
    fn target_condition(&self) -> (u64, u64) {
        let Place::Remote(target) = &self.target else { return (0, 0) };
        let survey = target.surveyed();
        let lineage = survey.id.as_ref().and_then(|id| id.lineage.as_ref());
        (survey.unreadable_containers, lineage.map_or(0, |lineage| lineage.generation))
    }

    /// Decides by the last survey of the target.
    pub(super) async fn plan_probe(&self) -> Result<()> {
        let ((unreadable, generation), Probe { handled, .. }) = (self.target_condition(), self.probe.get());
        let (before, why) = if unreadable > handled {
            (Some(UNIX_EPOCH + Duration::from_secs(1 << 40)), "has data that cannot be read")
        } else if generation > 0 && !self.was_probed_in(generation).await? {
            // A restored namespace does not know which of its objects have been freed since.
            (Some(UNIX_EPOCH + Duration::from_millis(generation)), "has been restored from a backup")
        } else {
            (None, "")
        };
        if before.is_some() && !self.is_probing() {
            self.notice(format!("the target's store {why}, so the keys there are read to find which to copy again"));
        }
        self.probe.set(Probe { before, handled: handled.min(unreadable), has_left_some: false });
        Ok(())
    }

    async fn was_probed_in(&self, generation: u64) -> Result<bool> {
        if self.state.note(NOTE)? == Some(generation.to_string()) {
            return Ok(true);
        }
        match self.target.attribute(ATTRIBUTE).await {
            Err(error) if error.is_transient() => Err(error),
            found => Ok(found.ok().flatten() == Some(self.probe_record(generation).into_bytes())),
        }
    }

    /// A pass reads only the keys that its own source has.
    fn probe_record(&self, generation: u64) -> String {
        format!("{generation} {}", short_hash(&[&self.source.identity()]))
    }

    /// The next pass must look again, or it would take the key for unchanged.
    pub(super) fn leave_lost_key(&self) {
        self.probe.update(|probe| Probe { has_left_some: true, ..probe });
    }

    pub(super) fn is_probing(&self) -> bool {
        self.probe.get().before.is_some()
    }

    /// For a pass that has seen all keys.
    pub(super) async fn end_probe(&self) -> Result<()> {
        if !self.is_probing() || self.probe.get().has_left_some {
            return Ok(());
        }
        let (handled, generation) = self.target_condition();
        self.probe.set(Probe { handled, ..Probe::default() });
        self.state.set_note(NOTE, &generation.to_string())?;
        if generation == 0 || self.options.dry_run {
            return Ok(());
        }
        match self.target.set_attribute(ATTRIBUTE, &self.probe_record(generation)).await {
            Err(error) if error.is_transient() => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn may_be_lost(&self, target: &Entry) -> bool {
        let has_own_key = target.details.as_ref().is_some_and(|details| details.encryption == Encryption::Customer);
        target.size > 0 && !has_own_key && self.probe.get().before.is_some_and(|before| target.modified < before)
    }

    /// What is only away counts as lost too, since a new copy of the same bytes destroys nothing.
    pub(super) async fn can_read(&self, target: &Entry) -> bool {
        let Place::Remote(remote) = &self.target else { return true };
        let _room = self.make_room(target.size).await;
        let mut chunks = Chunks::new(&Place::Remote(remote.impatient()), target, None);
        loop {
            match chunks.next().await {
                Ok(Some(_)) => {}
                end => return end.is_ok(),
            }
        }
    }
}
