//! Decides what one key of the source needs: nothing, new details, or a copy.

use super::compare::at_a_glance;
use super::details::Details;
use super::ledger::{Known, Ledger};
use super::mirror::Doubt;
use super::place::{Entry, Kind, Place};
use super::{Event, Mode, Result, SyncError, Syncer};

/// A key that the listings and the ledger cannot show to be the same on both sides.
pub struct Candidate {
    pub source: Entry,
    target: Option<Entry>,
    has_same_bytes: Option<bool>,
    doubts_details: bool,
    compares_headers: bool,
}

impl Candidate {
    /// For one that the target lacks.
    pub fn new(source: Entry) -> Self {
        Self { source, target: None, has_same_bytes: Some(false), doubts_details: false, compares_headers: false }
    }
}

impl Syncer<'_> {
    /// Keys must come in order.
    pub(super) fn doubt(
        &self,
        from: &Place,
        ledger: &Ledger,
        source: Entry,
        target: Entry,
        doubt: Doubt,
    ) -> Result<Option<Candidate>> {
        let is_listed = source.details.is_some() && target.details.is_some();
        let needs_ledger = source.version != target.version || !self.shows_details(&source, &target);
        let known = if needs_ledger { ledger.look_up(&source)? } else { Known::default() };
        let has_same_bytes = match doubt {
            Doubt::Size if source.size == target.size && target.kind != Kind::Special => {
                ledger.learn(&source, &target).map(|()| Some(true))?
            }
            _ => at_a_glance(ledger, &known, &source, &target)?,
        };
        let between_stores = !from.is_local() && !self.target.is_local();
        let compares_headers = is_listed || doubt == Doubt::Metadata || source.modified >= target.modified;
        let is_quick = self.options.quick && matches!(self.mode, Mode::Plain);
        let is_shown = self.shows_details(&source, &target);
        let doubts_details = match self.have_same_details(&source, &target) {
            Ok(true) => false,
            Ok(false) if is_quick && !(between_stores && compares_headers) => false,
            Ok(false) if !is_shown && ledger.has_same_details(&known, &source, &target) => {
                ledger.learn_details(&source, &target).map(|()| false)?
            }
            _ => true,
        };
        if has_same_bytes == Some(true) && !doubts_details && !self.may_be_lost(&target) {
            self.tell_unchanged(&source);
            return Ok(None);
        }
        Ok(Some(Candidate { source, target: Some(target), has_same_bytes, doubts_details, compares_headers }))
    }

    /// Whether the listings show that the target has all that a copy must. Fails if no copy can.
    pub(super) fn have_same_details(&self, source: &Entry, target: &Entry) -> Result<bool> {
        let wanted = source.details.as_deref().map(|details| self.wanted(source, details.clone())).transpose()?;
        let both = wanted.zip(target.details.as_deref());
        Ok(both.is_some_and(|(wanted, present)| self.gap(&source.key, &wanted, present, true).is_closed()))
    }

    /// Whether the listings alone decide. A folder may be unable to keep a time or a mode, which the notes then know.
    pub(super) fn shows_details(&self, source: &Entry, target: &Entry) -> bool {
        let is_whole = target.details.as_ref().is_some_and(|details| !details.hides_lock && !details.hides_tags);
        source.details.is_some() && is_whole && !self.target.is_local()
    }

    /// In other stores, tags and locks change with no sign in a listing.
    pub(super) fn can_note_details(&self, from: &Place, source: &Entry) -> bool {
        from.is_local() || source.details.is_some() || self.target.is_local()
    }

    fn tell_unchanged(&self, source: &Entry) {
        if !source.is_folder() {
            (self.tell)(Event::Unchanged);
        }
    }

    pub(super) async fn copy_unless_same(&self, from: &Place, ledger: &Ledger, candidate: Candidate) -> Result<()> {
        let Candidate { source, target, has_same_bytes, doubts_details, compares_headers } = candidate;
        let Some(target) = target else { return self.copy(from, ledger, source).await };
        let (pair, is_lost) = ([&source, &target], self.may_be_lost(&target) && !self.can_read(&target).await);
        let is_same = match has_same_bytes {
            Some(verdict) => verdict,
            None => !is_lost && self.have_same_bytes(from, ledger, pair).await?,
        };
        if is_same && !is_lost {
            if !doubts_details {
                self.tell_unchanged(&source);
                return Ok(());
            }
            match self.update(from, ledger, pair, compares_headers).await {
                Ok(false) | Err(SyncError::Changed) => {}
                outcome => return outcome.map(drop),
            }
        }
        let replace = async {
            self.check_may_replace()?;
            self.copy(from, ledger, source).await
        };
        let outcome = replace.await;
        if is_lost && outcome.is_err() {
            self.leave_lost_key();
        }
        outcome
    }

    fn check_may_replace(&self) -> Result<()> {
        let doubt = self.doubt_of_source.borrow();
        doubt.as_ref().map_or(Ok(()), |doubt| Err(SyncError::Replaced(format!("it is not replaced, since {doubt}"))))
    }

    /// Says false if it takes a copy.
    async fn update(&self, from: &Place, ledger: &Ledger, pair: [&Entry; 2], compares_headers: bool) -> Result<bool> {
        let [source, target] = pair;
        let (wanted, present) = futures::join!(from.details(source), self.target.details(target));
        let wanted = self.wanted(source, wanted?)?;
        let (present, compares_headers) = match present {
            Ok(present) => (present, compares_headers),
            // What a key that may only write cannot see is taken to have its metadata, and no protection.
            Err(error) if error.is_denial() || matches!(error, SyncError::LeftOut(_)) => {
                (Details { labels: wanted.labels, ..Details::default() }, false)
            }
            Err(error) => return Err(error),
        };
        let gap = self.gap(&source.key, &wanted, &present, compares_headers);
        if gap.needs_copy {
            return Ok(false);
        }
        let mut now = target.clone();
        if gap.is_closed() {
            self.tell_unchanged(source);
        } else {
            self.check_may_replace()?;
            let before = present.labels;
            if !self.options.dry_run {
                now = self.close_gap(gap, target, [wanted, present]).await?;
                ledger.learn(source, &now)?;
            }
            // Not every filesystem can keep a mode, or a time to the nanosecond.
            let is_in_vain = self.target.is_local() && now.details.as_ref().is_some_and(|now| now.labels == before);
            if is_in_vain && !self.options.dry_run {
                self.tell_unchanged(source);
            } else {
                (self.tell)(Event::Updated(&source.key));
            }
        }
        if self.can_note_details(from, source) {
            ledger.learn_details(source, &now)?;
        }
        Ok(true)
    }
}
