//! Decides what one key of the source needs: nothing, new details, or a copy.

use super::compare::compare_listed;
use super::details::Details;
use super::entry::{Entry, Kind};
use super::match_cache::{MatchCache, Matches};
use super::tree::Tree;
use super::{Event, Mode, Result, SyncError, Syncer};

/// What has to match for a key that is on both sides to count as the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// Its size tells, since a diff has vouched for it.
    Size,
    /// Its bytes must be shown to be the same.
    Bytes,
    /// So must its metadata, even where a store may have changed that in storing it.
    Metadata,
}

/// A key that the listings and the match cache cannot show to be the same on both sides.
pub struct Candidate {
    pub source: Entry,
    target: Option<Entry>,
    has_same_bytes: Option<bool>,
    checks_details: bool,
    compares_headers: bool,
}

impl Candidate {
    /// For one that the target lacks.
    pub fn new(source: Entry) -> Self {
        Self { source, target: None, has_same_bytes: Some(false), checks_details: false, compares_headers: false }
    }
}

impl Syncer<'_> {
    /// Keys must come in order.
    pub(super) fn to_candidate(
        &self,
        from: &Tree,
        cache: &MatchCache,
        source: Entry,
        target: Entry,
        check: Check,
    ) -> Result<Option<Candidate>> {
        let is_listed = source.details.is_some() && target.details.is_some();
        let needs_cache = source.version != target.version || !self.shows_details(&source, &target);
        let known = if needs_cache { cache.look_up(&source)? } else { Matches::default() };
        let has_same_bytes = match check {
            Check::Size if source.size == target.size && target.kind != Kind::Special => {
                cache.remember(&source, &target).map(|()| Some(true))?
            }
            _ => compare_listed(cache, &known, &source, &target)?,
        };
        let between_stores = !from.is_local() && !self.target.is_local();
        let compares_headers = is_listed || check == Check::Metadata || source.modified >= target.modified;
        let is_quick = self.options.quick && matches!(self.mode, Mode::Plain);
        let is_shown = self.shows_details(&source, &target);
        let checks_details = match self.have_same_details(&source, &target) {
            Ok(true) => false,
            Ok(false) if is_quick && !(between_stores && compares_headers) => false,
            Ok(false) if !is_shown && cache.has_same_details(&known, &source, &target) => {
                cache.remember_details(&source, &target).map(|()| false)?
            }
            _ => true,
        };
        if has_same_bytes == Some(true) && !checks_details && !self.may_be_lost(&target) {
            self.emit_unchanged(&source);
            return Ok(None);
        }
        Ok(Some(Candidate { source, target: Some(target), has_same_bytes, checks_details, compares_headers }))
    }

    /// Whether the listings show that the target has all that a copy must. Fails if no copy can.
    pub(super) fn have_same_details(&self, source: &Entry, target: &Entry) -> Result<bool> {
        let wanted = source.details.as_deref().map(|details| self.wanted(source, details.clone())).transpose()?;
        let both = wanted.zip(target.details.as_deref());
        Ok(both.is_some_and(|(wanted, present)| self.changes_needed(&source.key, &wanted, present, true).is_empty()))
    }

    /// Whether the listings alone decide. A folder may be unable to keep a time or a mode, which the cache then knows.
    pub(super) fn shows_details(&self, source: &Entry, target: &Entry) -> bool {
        let is_whole = target.details.as_ref().is_some_and(|details| !details.hides_lock && !details.hides_tags);
        source.details.is_some() && is_whole && !self.target.is_local()
    }

    fn emit_unchanged(&self, source: &Entry) {
        if !source.is_folder() {
            (self.emit)(Event::Unchanged);
        }
    }

    pub(super) async fn copy_unless_same(&self, from: &Tree, cache: &MatchCache, candidate: Candidate) -> Result<()> {
        let Candidate { source, target, has_same_bytes, checks_details, compares_headers } = candidate;
        let Some(target) = target else { return self.copy(from, cache, source).await };
        let (pair, is_lost) = ([&source, &target], self.may_be_lost(&target) && !self.can_read(&target).await);
        let is_same = match has_same_bytes {
            Some(verdict) => verdict,
            None => !is_lost && self.have_same_bytes(from, cache, pair).await?,
        };
        if is_same && !is_lost {
            if !checks_details {
                self.emit_unchanged(&source);
                return Ok(());
            }
            match self.update(from, cache, pair, compares_headers).await {
                Ok(false) | Err(SyncError::Changed) => {}
                outcome => return outcome.map(drop),
            }
        }
        let outcome = match self.check_may_replace() {
            Ok(()) => self.copy(from, cache, source).await,
            refused => refused,
        };
        if is_lost && outcome.is_err() {
            self.leave_lost_key();
        }
        outcome
    }

    fn check_may_replace(&self) -> Result<()> {
        let doubt = self.status.doubt_of_source.borrow();
        doubt.as_ref().map_or(Ok(()), |doubt| Err(SyncError::Replaced(format!("it is not replaced, since {doubt}"))))
    }

    /// Says false if it takes a copy.
    async fn update(&self, from: &Tree, cache: &MatchCache, pair: [&Entry; 2], compares_headers: bool) -> Result<bool> {
        let [source, target] = pair;
        let (wanted, present) = futures::join!(from.details(source), self.target.details(target));
        let wanted = self.wanted(source, wanted?)?;
        let (present, compares_headers) = match present {
            Ok(present) => (present, compares_headers),
            // What a key that may only write cannot see is taken to have its metadata, and no protection.
            Err(error) if error.is_denial() || matches!(error, SyncError::LeftOut(_)) => {
                (Details { attributes: wanted.attributes, ..Details::default() }, false)
            }
            Err(error) => return Err(error),
        };
        let changes = self.changes_needed(&source.key, &wanted, &present, compares_headers);
        if changes.needs_copy {
            return Ok(false);
        }
        let mut now = target.clone();
        if changes.is_empty() {
            self.emit_unchanged(source);
        } else {
            self.check_may_replace()?;
            let before = present.attributes;
            if !self.options.dry_run {
                now = self.apply_changes(changes, target, [wanted, present]).await?;
                cache.remember(source, &now)?;
            }
            // Not every filesystem can keep a mode, or a time to the nanosecond.
            let had_no_effect =
                self.target.is_local() && now.details.as_ref().is_some_and(|now| now.attributes == before);
            if had_no_effect && !self.options.dry_run {
                self.emit_unchanged(source);
            } else {
                (self.emit)(Event::Updated(&source.key));
            }
        }
        if self.can_cache_details(from, source) {
            cache.remember_details(source, &now)?;
        }
        Ok(true)
    }
}
