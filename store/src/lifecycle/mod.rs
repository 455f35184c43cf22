//! When a bucket's lifecycle rules make an object, a version or an upload due. Nothing here does I/O.

mod judge;

use o3_proto::{DAY_MS, Lifecycle, LifecycleRule, Object, Upload};

pub use self::judge::Judge;

/// When a current version expires, and the id of the rule that says so first.
pub fn expiry_of<'a>(lifecycle: &'a Lifecycle, key: &str, object: &Object) -> Option<(u64, &'a str)> {
    earliest(rules_for(lifecycle, key, object), |rule| {
        let by_age = rule.expire_after_days.map(|days| days_after(object.modified_ms, days));
        by_age.into_iter().chain(rule.expire_at_ms).min()
    })
}

/// When an unfinished upload is aborted, and the id of the rule that says so first.
pub fn abort_time_of<'a>(lifecycle: &'a Lifecycle, upload: &Upload) -> Option<(u64, &'a str)> {
    // An upload has no size yet, and its tags do not count.
    let is_by_prefix = |rule: &&LifecycleRule| rule.tags.is_empty() && rule.larger_than.or(rule.smaller_than).is_none();
    earliest(rules_at(lifecycle, &upload.key).filter(is_by_prefix), |rule| {
        Some(days_after(upload.created_ms, rule.abort_uploads_after_days?))
    })
}

/// The fewest prefixes that cover all keys of the enabled rules that pass a test.
pub fn prefixes(lifecycle: &Lifecycle, test: impl Fn(&LifecycleRule) -> bool) -> Vec<String> {
    let rules = lifecycle.rules.iter().filter(|rule| rule.enabled && test(rule));
    let mut prefixes: Vec<String> = rules.map(|rule| rule.prefix().into()).collect();
    prefixes.sort();
    prefixes.dedup_by(|longer, shorter| longer.starts_with(&**shorter));
    prefixes
}

pub fn expires_versions(rule: &LifecycleRule) -> bool {
    rule.expire_after_days.or(rule.noncurrent_days).or(rule.newer_noncurrent_versions).is_some()
        || rule.expire_at_ms.is_some()
        || rule.expire_delete_markers()
}

/// As on AWS, rounded up to the next midnight UTC.
fn days_after(time_ms: u64, days: u32) -> u64 {
    (time_ms / DAY_MS + u64::from(days) + 1) * DAY_MS
}

fn rules_at<'a>(lifecycle: &'a Lifecycle, key: &str) -> impl Iterator<Item = &'a LifecycleRule> {
    lifecycle.rules.iter().filter(move |rule| rule.enabled && key.starts_with(rule.prefix()))
}

fn rules_for<'a>(lifecycle: &'a Lifecycle, key: &str, object: &Object) -> impl Iterator<Item = &'a LifecycleRule> {
    let (size, tags) = (object.summary().size, &object.properties().tags);
    rules_at(lifecycle, key).filter(move |rule| {
        rule.larger_than.is_none_or(|bound| size > bound)
            && rule.smaller_than.is_none_or(|bound| size < bound)
            && rule.tags.iter().all(|tag| tags.contains(tag))
    })
}

fn earliest<'a>(
    rules: impl Iterator<Item = &'a LifecycleRule>,
    time: impl Fn(&LifecycleRule) -> Option<u64>,
) -> Option<(u64, &'a str)> {
    rules.filter_map(|rule| Some((time(rule)?, &*rule.id))).min_by_key(|&(time, _)| time)
}

#[cfg(test)]
mod tests {
    use o3_proto::{Properties, Summary, Tag};

    use super::*;

    pub fn rule(id: &str, set: impl FnOnce(&mut LifecycleRule)) -> LifecycleRule {
        let mut rule = LifecycleRule { id: id.into(), enabled: true, ..LifecycleRule::default() };
        set(&mut rule);
        rule
    }

    pub fn lifecycle(rules: impl Into<Vec<LifecycleRule>>) -> Lifecycle {
        Lifecycle { rules: rules.into(), ..Lifecycle::default() }
    }

    #[test]
    fn the_earliest_enabled_rule_counts_from_the_next_midnight() {
        let rules = lifecycle([
            rule("date", |rule| rule.expire_at_ms = Some(20 * DAY_MS)),
            rule("days", |rule| rule.expire_after_days = Some(3)),
            rule("off", |rule| (rule.expire_after_days, rule.enabled) = (Some(1), false)),
        ]);
        let expiry = |modified_ms| expiry_of(&rules, "a", &Object { modified_ms, ..Object::default() });
        assert_eq!(expiry(15 * DAY_MS - 1), Some((18 * DAY_MS, "days")));
        assert_eq!(expiry(15 * DAY_MS + 1), Some((19 * DAY_MS, "days")));
        assert_eq!(expiry(30 * DAY_MS), Some((20 * DAY_MS, "date")));
    }

    #[test]
    fn every_part_of_a_filter_must_match() {
        let tags = |keys: &str| keys.chars().map(|key| Tag { key: key.into(), value: "v".into() }).collect();
        let rules = lifecycle([rule("all", |rule| {
            (rule.prefix, rule.tags, rule.expire_after_days) = (Some("logs/".into()), tags("ab"), Some(1));
            (rule.larger_than, rule.smaller_than) = (Some(10), Some(12));
        })]);
        for (key, size, keys, expires) in [
            ("logs/a", 11, "cba", true),
            ("logs", 11, "ab", false),
            ("logs/a", 10, "ab", false),
            ("logs/a", 12, "ab", false),
            ("logs/a", 11, "ac", false),
        ] {
            let properties = Properties { tags: tags(keys), ..Properties::default() }.stored();
            let object =
                Object { summary: Some(Summary { size, ..Summary::default() }), properties, ..Object::default() };
            assert_eq!(expiry_of(&rules, key, &object).is_some(), expires, "{key} {size} {keys}");
        }
    }

    #[test]
    fn an_upload_goes_by_its_prefix() {
        let rules = lifecycle([
            rule("objects", |rule| rule.expire_after_days = Some(1)),
            rule("uploads", |rule| (rule.abort_uploads_after_days, rule.prefix) = (Some(2), Some("t".into()))),
        ]);
        let time = |key: &str| abort_time_of(&rules, &Upload { key: key.into(), created_ms: 5, ..Upload::default() });
        assert_eq!((time("tmp"), time("other")), (Some((3 * DAY_MS, "uploads")), None));
    }

    #[test]
    fn no_key_is_under_two_prefixes() {
        let rules =
            ["b", "ab", "a", "a/x", "b", "c/d"].map(|prefix| rule("", |rule| rule.prefix = Some(prefix.into())));
        assert_eq!(prefixes(&lifecycle(rules), |_| true), ["a", "b", "c/d"]);
    }
}
