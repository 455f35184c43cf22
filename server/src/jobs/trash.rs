//! Empties the trash as Hadoop's emptier does: `.Trash/USER/Current` becomes a checkpoint, and old checkpoints go.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::*;

use super::job::{Job, Next, Step};
use crate::node::Node;

const TRASH: &str = ".Trash";
const CURRENT: &str = "Current";
const MINUTE_MS: u64 = 60_000;
const MAX_PERIOD_MS: u64 = 60 * MINUTE_MS;
const DIRECTORIES_ONLY: Option<Rights> = Some(Rights { file: false, empty_directory: true, any_directory: true });

#[derive(Default)]
pub struct Emptier {
    /// By bucket, the start of the period in which it was last visited.
    visited: HashMap<u64, u64>,
}

/// One look at a bucket's trash.
#[derive(Clone, Copy)]
struct Visit {
    now_ms: u64,
    keep_ms: u64,
    /// If not, a period has just begun.
    is_first: bool,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Keep,
    RenameTo(String),
    Delete,
}

impl Visit {
    fn period_start_ms(&self) -> u64 {
        self.now_ms - self.now_ms % self.keep_ms.min(MAX_PERIOD_MS)
    }

    /// For a directory in a user's trash.
    fn judge(&self, name: &str, modified_ms: u64) -> Verdict {
        match checkpoint_time(name) {
            Some(time_ms) if time_ms + self.keep_ms < self.now_ms => Verdict::Delete,
            None if name == CURRENT && (!self.is_first || modified_ms < self.period_start_ms()) => {
                let now = Timestamp::from_millisecond(self.now_ms as i64).unwrap_or_default();
                Verdict::RenameTo(now.strftime("%Y%m%d%H%M%S").to_string().split_off(2))
            }
            _ => Verdict::Keep,
        }
    }
}

/// A checkpoint is named `yyMMddHHmmss`, to which Hadoop adds `-N` if that is taken.
fn checkpoint_time(name: &str) -> Option<u64> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (time, attempt) = name.split_once('-').unwrap_or((name, "0"));
    if time.len() != 12 || !is_number(time) || !is_number(attempt) {
        return None;
    }
    let time: DateTime = format!("20{}T{}", &time[..6], &time[6..]).parse().ok()?;
    Some(Offset::UTC.to_timestamp(time).ok()?.as_millisecond() as u64)
}

impl Job for Emptier {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let keep_ms = |bucket: &Bucket| (bucket.id, u64::from(bucket.settings().trash_minutes) * MINUTE_MS);
        let buckets: HashMap<u64, u64> =
            node.catalog().await?.all_buckets().map(keep_ms).filter(|&(_, ms)| ms > 0).collect();
        self.visited.retain(|bucket, _| buckets.contains_key(bucket));
        for (bucket, keep_ms) in buckets {
            let visit = Visit { now_ms: now_ms(), keep_ms, is_first: !self.visited.contains_key(&bucket) };
            if self.visited.get(&bucket) != Some(&visit.period_start_ms()) {
                empty(node, bucket, visit).await?;
                self.visited.insert(bucket, visit.period_start_ms());
            }
        }
        Ok(Next::CatalogChangeOrEvery(MINUTE_MS).into())
    }
}

async fn empty(node: &Arc<Node>, bucket: u64, visit: Visit) -> Result<()> {
    let mut users = Directories::new(bucket, TRASH.into());
    while let Some((user, _)) = users.next(node).await? {
        let root = format!("{TRASH}/{user}");
        let mut directories = Directories::new(bucket, root.clone());
        while let Some((name, modified_ms)) = directories.next(node).await? {
            // A checkpoint's name must not be older than anything in it.
            let verdict = Visit { now_ms: now_ms(), ..visit }.judge(&name, modified_ms);
            let (path, rights) = (format!("{root}/{name}"), DIRECTORIES_ONLY);
            let done = match verdict {
                Verdict::Keep => continue,
                Verdict::RenameTo(checkpoint) => {
                    let (from, to) = (path.clone(), format!("{root}/{checkpoint}"));
                    node.namespace.change(RenamePath { bucket, from, to, rights, ..RenamePath::default() }).await
                }
                Verdict::Delete => {
                    let command = DeletePath { bucket, path: path.clone(), rights, ..DeletePath::default() };
                    node.namespace.change(DeletePath { recursive: true, ..command }).await
                }
            };
            match done {
                Err(error) if error.is(ErrorKind::Unavailable) => return Err(error),
                Err(error) => tracing::warn!("{path:?} stays in the trash of bucket {bucket} for now: {error}"),
                Ok(_) => {}
            }
        }
    }
    Ok(())
}

/// The names and times of the directories in one, read a page at a time.
struct Directories {
    query: Option<ListDirectory>,
    page: std::vec::IntoIter<Entry>,
}

impl Directories {
    fn new(bucket: u64, path: String) -> Self {
        let query = Some(ListDirectory { bucket, path, limit: MAX_PAGE_KEYS, ..ListDirectory::default() });
        Self { query, page: Default::default() }
    }

    async fn next(&mut self, node: &Arc<Node>) -> Result<Option<(String, u64)>> {
        loop {
            if let Some(found) = self.page.find_map(|entry| Some((entry.name, entry.directory?.modified_ms))) {
                return Ok(Some(found));
            }
            let Some(query) = self.query.take() else { return Ok(None) };
            let DirectoryListing { entries, next } = match node.store.pace().politely(node.ask(query.clone())).await {
                Err(error) if error.is(ErrorKind::NoSuchKey) || error.is(ErrorKind::NoSuchBucket) => return Ok(None),
                listing => listing?,
            };
            (self.page, self.query) = (entries.into_iter(), next.map(|after| ListDirectory { after, ..query }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> u64 {
        format!("2030-03-04T{time}Z").parse::<Timestamp>().unwrap().as_millisecond() as u64
    }

    #[test]
    fn only_checkpoints_that_are_old_enough_go() {
        let visit = Visit { now_ms: at("12:00:05"), keep_ms: 120 * MINUTE_MS, is_first: false };
        for old in ["300304100004", "300304100004-2", "291231235959"] {
            assert_eq!(visit.judge(old, visit.now_ms), Verdict::Delete, "{old}");
        }
        for other in
            ["300304100005", "310101000000", "291331000000", "20290101", "290101000000-old", "current", "日本語日"]
        {
            assert_eq!(visit.judge(other, 0), Verdict::Keep, "{other}");
        }
    }

    #[test]
    fn current_becomes_a_checkpoint_once_a_period_has_ended() {
        let first = Visit { now_ms: at("12:30:05"), keep_ms: 1440 * MINUTE_MS, is_first: true };
        let renamed = Verdict::RenameTo("300304123005".into());
        assert_eq!(first.judge(CURRENT, at("12:10:00")), Verdict::Keep);
        assert_eq!(first.judge(CURRENT, at("11:59:59")), renamed);
        assert_eq!(Visit { is_first: false, ..first }.judge(CURRENT, at("12:30:04")), renamed);
    }
}
