//! Preconditions, checked by one rule for reads in a gateway and for writes in om.

use crate::{Conditions, Error, ErrorKind, Object, Result, Summary};

const ANY_ETAG: &str = "*";
/// No object has this one.
const NO_ETAG: &str = "-";

impl Conditions {
    /// Checks a GET or HEAD, in the order of RFC 9110 section 13.2.2.
    pub fn check_read(&self, object: &Object) -> Result<()> {
        let modified = (object.modified_ms / 1000) as i64;
        let failed = |header: &str| Err(ErrorKind::PreconditionFailed.because(format!("{header} does not hold")));
        match (&self.if_match, self.if_unmodified_since) {
            (Some(etags), _) if !names(etags, object.summary()) => return failed("If-Match"),
            (None, Some(since)) if modified > since => return failed("If-Unmodified-Since"),
            _ => {}
        }
        if self.if_modified_at.is_some_and(|time| time != modified) {
            return failed("x-amz-if-match-last-modified-time");
        }
        if self.if_size.is_some_and(|size| size != object.summary().size) {
            return failed("x-amz-if-match-size");
        }
        let unchanged = |header: &str| Err(ErrorKind::NotModified.because(format!("{header} does not hold")));
        match (&self.if_none_match, self.if_modified_since) {
            (Some(etags), _) if names(etags, object.summary()) => unchanged("If-None-Match"),
            (None, Some(since)) if modified <= since => unchanged("If-Modified-Since"),
            _ => Ok(()),
        }
    }

    /// Checks a change to a key, or the source of a copy or rename. Here no failure means "not modified".
    pub fn check_write(&self, current: Option<&Object>) -> Result<()> {
        match current {
            Some(object) if self.are_outdated_by(object.summary()) => Err(Self::outdated()),
            Some(object) => self.check_read(object).map_err(|error| ErrorKind::PreconditionFailed.because(error)),
            None if self.if_match.is_some() => Err(ErrorKind::NoSuchKey.because("If-Match needs the key to exist")),
            None => Ok(()),
        }
    }

    /// The error of a command whose ETags a gateway has yet to compare with the object that is there now.
    pub fn outdated() -> Error {
        ErrorKind::Raced.because("the object has been replaced since its ETag was compared")
    }

    fn are_outdated_by(&self, stored: &Summary) -> bool {
        match &self.compared_with {
            Some(etag) => *etag != stored.etag(),
            None => stored.hides_etag() && self.name_etags(),
        }
    }

    fn lists(&self) -> impl Iterator<Item = &String> {
        self.if_match.iter().chain(&self.if_none_match)
    }

    /// Whether they name some ETag in particular.
    pub fn name_etags(&self) -> bool {
        self.lists().flat_map(|etags| listed(etags)).any(|given| given != ANY_ETAG && given != NO_ETAG)
    }

    /// Whether each list of ETags names this one.
    pub fn name_only(&self, summary: &Summary) -> bool {
        self.lists().all(|etags| names(etags, summary))
    }

    /// Replaces each list of ETags by one that names any or none, as it names the object that clients are `shown`.
    pub fn settle(&mut self, stored: Option<&Summary>, shown: &Summary, is_fresh: bool) {
        for etags in self.if_match.iter_mut().chain(&mut self.if_none_match) {
            *etags = if names(etags, shown) { ANY_ETAG } else { NO_ETAG }.into();
        }
        // A refusal that was right during the request stays right, so the losers of a race need not race again.
        let has_failed = is_fresh && stored.is_some() && self.if_match.as_deref() == Some(NO_ETAG);
        self.compared_with = (!has_failed).then(|| stored.map(Summary::etag).unwrap_or_default());
    }
}

fn listed(etags: &str) -> impl Iterator<Item = &str> {
    etags.split(',').map(|given| given.trim().trim_matches('"'))
}

fn names(etags: &str, summary: &Summary) -> bool {
    let etag = summary.etag();
    listed(etags).any(|given| given == ANY_ETAG || given == etag)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(conditions: Conditions) -> Option<ErrorKind> {
        let summary = Summary { md5: vec![0xab].into(), ..Summary::default() };
        let object = Object { summary: Some(summary), modified_ms: 10_900, ..Object::default() };
        conditions.check_read(&object).err().map(|error| error.kind())
    }

    #[test]
    fn etags_match_quoted_bare_or_in_a_list() {
        for etags in ["ab", "\"ab\"", "\"cd\", \"ab\"", "*"] {
            assert_eq!(refusal(Conditions { if_match: Some(etags.into()), ..Conditions::default() }), None);
        }
        let other = Conditions { if_match: Some("cd".into()), ..Conditions::default() };
        assert_eq!(refusal(other), Some(ErrorKind::PreconditionFailed));
    }

    #[test]
    fn times_compare_in_whole_seconds_and_yield_to_etags() {
        let since = Conditions { if_modified_since: Some(10), ..Conditions::default() };
        assert_eq!(refusal(since.clone()), Some(ErrorKind::NotModified));
        assert_eq!(refusal(Conditions { if_none_match: Some("cd".into()), ..since }), None);

        let until = Conditions { if_unmodified_since: Some(9), ..Conditions::default() };
        assert_eq!(refusal(until.clone()), Some(ErrorKind::PreconditionFailed));
        assert_eq!(refusal(Conditions { if_match: Some("ab".into()), ..until }), None);
    }
}
