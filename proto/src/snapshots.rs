//! How keys name what is in a snapshot, and when a schedule takes one.

use std::borrow::Cow;

use crate::{Schedule, Snapshot};

pub const SNAPSHOT_DIRECTORY: &str = ".snapshot";

/// A key, a prefix or a path of the form `DIRECTORY/.snapshot/NAME/REST`, which may stop after any of its parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InSnapshot<'a> {
    /// Empty, or with a slash at its end.
    pub directory: &'a str,
    /// Absent if no slash follows `.snapshot`.
    pub name: Option<&'a str>,
    /// Absent if no slash follows the name.
    pub rest: Option<&'a str>,
}

impl<'a> InSnapshot<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        if !key.contains(SNAPSHOT_DIRECTORY) {
            return None;
        }
        key.match_indices(SNAPSHOT_DIRECTORY).find_map(|(start, _)| {
            let directory = &key[..start];
            let mut parts = key[start..].splitn(3, '/');
            let is_whole_name = parts.next() == Some(SNAPSHOT_DIRECTORY) && (start == 0 || directory.ends_with('/'));
            is_whole_name.then(|| Self { directory, name: parts.next(), rest: parts.next() })
        })
    }

    /// What it was called in the bucket when the snapshot was taken.
    pub fn original(&self) -> String {
        [self.directory, self.rest.unwrap_or_default()].concat()
    }
}

/// The key or prefix in the bucket that this one stands for, which is itself unless it is in a snapshot.
pub fn original_key(key: &str) -> Cow<'_, str> {
    InSnapshot::parse(key).map_or(key.into(), |inside| inside.original().into())
}

impl Schedule {
    /// Periods are counted from 1970, so an hourly one is due on the hour, and a daily one at midnight UTC.
    pub fn is_due(&self, now_ms: u64) -> bool {
        let period = |ms: u64| ms / 1000 / self.every_seconds.max(1);
        period(now_ms) > period(self.last_ms)
    }

    /// How far back its snapshots reach.
    fn span_ms(&self) -> u64 {
        self.every_seconds.saturating_mul(self.keep.into()).saturating_mul(1000)
    }

    /// How many snapshots lose their place if it is added, or replaces `old`: those of its name that are more than it
    /// keeps, or older than it reaches. `snapshots` are the bucket's, oldest first.
    pub fn surplus(&self, old: Option<&Self>, snapshots: &[Snapshot], now_ms: u64) -> usize {
        if self.keep == 0 || old.is_some_and(|old| self.keep >= old.keep && self.span_ms() >= old.span_ms()) {
            return 0;
        }
        // A new schedule takes a snapshot at once.
        let room = self.keep as usize - usize::from(old.is_none());
        let own = snapshots.iter().filter(|snapshot| snapshot.schedule == self.name);
        let in_reach = own.clone().filter(|snapshot| now_ms.saturating_sub(snapshot.created_ms) <= self.span_ms());
        own.count() - in_reach.count().min(room)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_leads_into_a_snapshot() {
        for (key, original) in [
            (".snapshot/s/a/b", "a/b"),
            ("a/.snapshot/s/b", "a/b"),
            ("a/.snapshot/s", "a/"),
            ("a/.snapshot", "a/"),
            ("x.snapshot/.snapshots/.snapshot/s//b", "x.snapshot/.snapshots//b"),
            ("x.snapshot/s/b", "x.snapshot/s/b"),
        ] {
            assert_eq!(original_key(key), original);
        }
    }

    #[test]
    fn the_surplus_is_what_a_tighter_schedule_has_no_room_for() {
        let schedule = |every_seconds, keep| Schedule { name: "own".into(), every_seconds, keep, last_ms: 0 };
        let taken =
            |schedule: &str, created_ms| Snapshot { schedule: schedule.into(), created_ms, ..Default::default() };
        let snapshots = [taken("other", 0), taken("own", 10_000), taken("own", 20_000), taken("own", 30_000)];
        let old = schedule(10, 5);
        for (new, old, surplus) in [
            (schedule(10, 1), None, 3),
            (schedule(10, 3), None, 1),
            (schedule(10, 4), None, 0),
            (schedule(10, 3), Some(&old), 0),
            (schedule(100, 2), Some(&old), 1),
            (schedule(1, 5), Some(&old), 2),
            (schedule(0, 0), Some(&old), 0),
        ] {
            assert_eq!(new.surplus(old, &snapshots, 31_000), surplus, "{new:?}");
        }
        assert_eq!(old.surplus(Some(&old), &snapshots, u64::MAX), 0);
    }
}
