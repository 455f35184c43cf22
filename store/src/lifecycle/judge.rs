//! Goes through a listing of versions, page by page, and says which are due.

use o3_proto::{Expiry, ExpiryKind, Lifecycle, LifecycleRule, Object, VersionListing, VersionSeen};

use super::{days_after, expiry_of, rules_for};

/// No rule keeps more old versions by count than this.
const MAX_KEPT_VERSIONS: usize = 100;

/// Remembers what it needs of a key whose versions run on into the next page.
#[derive(Default)]
pub struct Judge(Option<History>);

struct History {
    key: String,
    current: Object,
    /// The newest versions that stay, the current one first. om checks that those which made another due are still there.
    staying: Vec<VersionSeen>,
    /// When the version that is judged next stopped being current.
    succeeded_ms: u64,
}

impl Judge {
    pub fn page(&mut self, lifecycle: &Lifecycle, listing: VersionListing, now_ms: u64) -> Vec<Expiry> {
        let mut due = Vec::new();
        for entry in listing.entries {
            let Some(version) = entry.object else { continue };
            match &mut self.0 {
                Some(history) if history.key == entry.key && !entry.is_latest => {
                    due.extend(history.judge_older(lifecycle, &version, now_ms))
                }
                previous => {
                    due.extend(previous.take().and_then(|history| history.judge_current(lifecycle, now_ms)));
                    *previous = entry.is_latest.then(|| History::new(entry.key, version));
                }
            }
        }
        if !listing.truncated {
            due.extend(self.0.take().and_then(|history| history.judge_current(lifecycle, now_ms)));
        }
        due
    }
}

impl History {
    fn new(key: String, current: Object) -> Self {
        Self { key, staying: vec![current.seen()], succeeded_ms: current.modified_ms, current }
    }

    fn judge_older(&mut self, lifecycle: &Lifecycle, version: &Object, now_ms: u64) -> Option<Expiry> {
        let since_ms = std::mem::replace(&mut self.succeeded_ms, version.modified_ms);
        let kept_by = |rule: &LifecycleRule| match (rule.noncurrent_days, rule.newer_noncurrent_versions) {
            (None, None) => None,
            (Some(days), _) if days_after(since_ms, days) > now_ms => None,
            (_, kept) => Some(kept.unwrap_or(0) as usize),
        };
        let kept = rules_for(lifecycle, &self.key, version).filter_map(kept_by).min();
        if let Some(newer) = kept.and_then(|kept| self.staying.get(..=kept)) {
            return Some(expiry(self.key.clone(), ExpiryKind::Noncurrent, version, newer.to_vec()));
        }
        if self.staying.len() <= MAX_KEPT_VERSIONS {
            self.staying.push(version.seen());
        }
        None
    }

    /// It comes last, so that a delete marker goes together with the versions that it hid.
    fn judge_current(self, lifecycle: &Lifecycle, now_ms: u64) -> Option<Expiry> {
        let Self { key, current, staying, .. } = self;
        let is_old = expiry_of(lifecycle, &key, &current).is_some_and(|(time_ms, _)| time_ms <= now_ms);
        if !current.is_delete_marker {
            return is_old.then(|| expiry(key, ExpiryKind::Current, &current, Vec::new()));
        }
        let is_due = is_old || rules_for(lifecycle, &key, &current).any(LifecycleRule::expire_delete_markers);
        (is_due && staying.len() == 1).then(|| expiry(key, ExpiryKind::LoneMarker, &current, Vec::new()))
    }
}

fn expiry(key: String, kind: ExpiryKind, version: &Object, newer: Vec<VersionSeen>) -> Expiry {
    Expiry { key, kind: kind.into(), version: Some(version.seen()), newer }
}

#[cfg(test)]
mod tests {
    use o3_proto::VersionEntry;

    use super::super::DAY_MS;
    use super::super::tests::{lifecycle, rule};
    use super::*;

    /// Versions are written newest first, as `KEY DAY` with `x` for a delete marker. A version's id is its day.
    /// Returns each expiry as `KIND KEY ID [NEWER]`, which must be the same for every size of page.
    fn judge(rules: &Lifecycle, versions: &str, today: u64) -> Vec<String> {
        let mut entries: Vec<VersionEntry> = Vec::new();
        for words in versions.split(", ").map(|version| version.split(' ').collect::<Vec<_>>()) {
            let (key, id, is_delete_marker) = (words[0].to_owned(), words[1].parse().unwrap(), words.len() > 2);
            let object = Some(Object { id, modified_ms: id * DAY_MS + 1, is_delete_marker, ..Object::default() });
            entries.push(VersionEntry { is_latest: entries.last().is_none_or(|last| last.key != key), key, object });
        }
        let in_pages_of = |size: usize| {
            let (mut judge, mut due) = (Judge::default(), Vec::new());
            for (number, page) in entries.chunks(size).enumerate() {
                let listing = VersionListing { entries: page.to_vec(), truncated: (number + 1) * size < entries.len() };
                due.extend(judge.page(rules, listing, today * DAY_MS));
            }
            due
        };
        let due = in_pages_of(entries.len());
        (1..entries.len()).for_each(|size| assert_eq!(in_pages_of(size), due, "in pages of {size}"));
        let show = |expiry: &Expiry| {
            let newer: Vec<_> = expiry.newer.iter().map(|newer| newer.id).collect();
            format!("{:?} {} {} {newer:?}", expiry.kind(), expiry.key, expiry.version.unwrap().id)
        };
        due.iter().map(show).collect()
    }

    #[test]
    fn a_rule_for_current_versions_leaves_older_ones_and_takes_old_lone_markers() {
        let rules = lifecycle([rule("", |rule| rule.expire_after_days = Some(2))]);
        assert_eq!(
            judge(&rules, "a 7, a 1, b 8, b 1, c 5 x, c 1, d 7 x, e 8 x", 10),
            ["Current a 7 []", "LoneMarker d 7 []"]
        );
    }

    #[test]
    fn an_older_version_ages_from_when_it_was_succeeded() {
        let rules = lifecycle([rule("", |rule| rule.noncurrent_days = Some(2))]);
        assert_eq!(judge(&rules, "a 8, a 7, a 3 x, a 2, b 1", 10), ["Noncurrent a 3 [8]", "Noncurrent a 2 [8]"]);
    }

    #[test]
    fn the_newest_older_versions_are_kept_whatever_their_age() {
        let keep =
            |rule: &mut LifecycleRule| (rule.noncurrent_days, rule.newer_noncurrent_versions) = (Some(1), Some(2));
        assert_eq!(
            judge(&lifecycle([rule("", keep)]), "a 5, a 4, a 3, a 2, a 1, b 3, b 2, b 1", 100),
            ["Noncurrent a 2 [5, 4, 3]", "Noncurrent a 1 [5, 4, 3]"]
        );
    }

    #[test]
    fn a_marker_goes_with_the_last_version_that_it_hid() {
        let both =
            |rule: &mut LifecycleRule| (rule.noncurrent_days, rule.expire_delete_markers) = (Some(2), Some(true));
        assert_eq!(
            judge(&lifecycle([rule("", both)]), "a 5 x, a 1, b 9 x, b 1, c 9 x", 10),
            ["Noncurrent a 1 [5]", "LoneMarker a 5 []", "LoneMarker c 9 []"]
        );
    }
}
