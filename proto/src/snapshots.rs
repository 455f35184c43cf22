//! How keys name what is in a snapshot, and when a schedule takes one.

use std::borrow::Cow;

use crate::limits::check_identifier;
use crate::{ErrorKind, Result, Schedule};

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

pub fn check_snapshot_name(name: &str) -> Result<()> {
    check_identifier("snapshot name", name)?;
    if name.starts_with('.') {
        return Err(ErrorKind::InvalidArgument.because(format!("the snapshot name {name:?} may not start with a dot")));
    }
    Ok(())
}

impl Schedule {
    /// Periods are counted from 1970, so an hourly one is due on the hour, and a daily one at midnight UTC.
    pub fn is_due(&self, now_ms: u64) -> bool {
        let period = |ms: u64| ms / 1000 / self.every_seconds.max(1);
        period(now_ms) > period(self.last_ms)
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
}
