//! Snapshots. Each is of a whole bucket, so a call that is given a directory acts on the bucket that holds it.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::{Method, StatusCode};
use serde::Deserialize;

use crate::client::Message;
use crate::{Error, FileSystem, FsPath, Result};

/// A bucket as it was at one instant.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Snapshot {
    /// Unique in its bucket.
    pub name: String,
    /// In milliseconds since 1970.
    #[serde(rename = "createdTime")]
    pub created_ms: u64,
    /// The schedule that took it, and will delete it. Empty if there is none.
    #[serde(default)]
    pub schedule: String,
    /// The stored bytes that deleting it alone would free, if they were asked for.
    pub own_bytes: Option<u64>,
}

/// Takes a snapshot once in each period, and deletes its own oldest.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// Begins the names of its snapshots.
    pub name: String,
    /// The period.
    pub every_seconds: u64,
    /// How many snapshots it keeps.
    pub keep: u32,
}

/// All that a bucket has.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Snapshots {
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    /// In no order.
    pub schedules: Vec<Schedule>,
}

/// What became of a file or a directory.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    /// It is new, with all that is in it but for what has a rename of its own.
    Create,
    /// It is gone, with all that was in it but for what has a rename of its own.
    Delete,
    /// A file's bytes or metadata changed, or a directory's entries or labels.
    Modify,
    /// It has another name or another directory.
    Rename,
}

/// One entry of a diff. Its paths are relative, and a directory's ends in a slash unless it is the empty one.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Difference {
    /// What happened.
    #[serde(rename = "type")]
    pub change: Change,
    /// Its path on the side that the diff is from. For something new, that of its directory there, and its name.
    pub path: String,
    /// The same, on the side that the diff leads to.
    pub new_path: String,
}

#[derive(Deserialize)]
struct DiffPage {
    differences: Vec<Difference>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct RestoreStep {
    restored: u64,
    #[serde(default)]
    skipped: Vec<String>,
    cursor: Option<String>,
}

/// What a restore did.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Restored {
    /// How many files and directories it changed.
    pub count: u64,
    /// The keys that it left alone because others were writing them. A directory's ends in a slash.
    pub skipped: BTreeSet<String>,
    /// The snapshot that undoes it. Absent if none was given, or if nothing differed and it has been deleted again.
    pub undo: Option<String>,
}

/// A name that tells the time in UTC, such as `START-20270102-150405.678`.
pub fn snapshot_name_for_now(start: &str) -> String {
    let now = jiff::Timestamp::try_from(SystemTime::now()).unwrap_or_default();
    format!("{start}-{}", now.strftime("%Y%m%d-%H%M%S%.3f"))
}

fn schedule_message(bucket: &FsPath, name: &str, every: Duration, keep: u32) -> Message {
    let message = Message::change(Method::PUT, "SETSNAPSHOTSCHEDULE", bucket).with("name", name);
    message.with("everyseconds", every.as_secs()).with("keep", keep)
}

impl FileSystem {
    /// Takes a snapshot, and returns the path at which it shows the directory. Without a name, it gets the time's.
    pub async fn create_snapshot(&self, directory: &FsPath, name: Option<&str>) -> Result<FsPath> {
        let message = Message::change(Method::PUT, "CREATESNAPSHOT", directory).with_some("snapshotname", name);
        self.field::<String>(message, "Path").await?.parse()
    }

    /// Renames a snapshot, which then belongs to no schedule.
    pub async fn rename_snapshot(&self, directory: &FsPath, name: &str, new_name: &str) -> Result<()> {
        let message = Message::change(Method::PUT, "RENAMESNAPSHOT", directory);
        self.perform(message.with("oldsnapshotname", name).with("snapshotname", new_name)).await
    }

    /// Deletes a snapshot. The space that it alone held returns soon after.
    pub async fn delete_snapshot(&self, directory: &FsPath, name: &str) -> Result<()> {
        self.perform(Message::change(Method::DELETE, "DELETESNAPSHOT", directory).with("snapshotname", name)).await
    }

    /// Lists snapshots and schedules. `with_space` costs as much as the changes between the snapshots.
    pub async fn snapshots(&self, directory: &FsPath, with_space: bool) -> Result<Snapshots> {
        self.json(Message::query("LISTSNAPSHOTS", directory).with("space", with_space)).await
    }

    /// Adds or replaces a schedule. One that keeps none is removed, and leaves its snapshots. Fails as `NotEmpty` if
    /// it would have no room for snapshots that were taken under its name.
    pub async fn set_snapshot_schedule(&self, bucket: &FsPath, name: &str, every: Duration, keep: u32) -> Result<()> {
        self.perform(schedule_message(bucket, name, every, keep)).await
    }

    /// The same, but it may delete the snapshots that it has no room for.
    pub async fn set_pruning_schedule(&self, bucket: &FsPath, name: &str, every: Duration, keep: u32) -> Result<()> {
        self.perform(schedule_message(bucket, name, every, keep).with("prune", true)).await
    }

    /// What changed in a directory from one snapshot to another, in no order. The empty name is the live tree.
    pub fn diff_snapshots(&self, directory: &FsPath, from: &str, to: &str) -> BoxStream<'static, Result<Difference>> {
        let (fs, directory, from, to) = (self.clone(), directory.clone(), from.to_owned(), to.to_owned());
        let pages = stream::try_unfold(Some(None), move |next: Option<Option<String>>| {
            let (fs, message) = (fs.clone(), Message::query("DIFFSNAPSHOTS", &directory));
            let message = message.with("from", &from).with("to", &to);
            async move {
                let Some(cursor) = next else { return Ok::<_, Error>(None) };
                let page: DiffPage = fs.json(message.with_some("cursor", cursor)).await?;
                Ok(Some((stream::iter(page.differences).map(Ok), page.cursor.map(Some))))
            }
        });
        pages.try_flatten().boxed()
    }

    /// Makes a file, a directory or a bucket as it is in a snapshot, which deletes what is newer. It first takes the
    /// snapshot `before-restore-TIME`, which undoes it. It goes in steps, and can be repeated if it was cut short.
    /// Returns how many files and directories it changed, or fails as `Busy` at the end if it had to leave some alone.
    pub async fn restore_snapshot(&self, path: &FsPath, name: &str) -> Result<u64> {
        self.status(&path.in_snapshot(name)?).await?;
        let undo = self.create_undo_snapshot(path).await?;
        let Restored { count, skipped, .. } = self.restore_with_undo(path, name, Some(undo)).await?;
        let Some(first) = skipped.first() else { return Ok(count) };
        let message = format!("keys that others were writing are not restored: {} from {first:?} on", skipped.len());
        Err(Error::Refused { status: StatusCode::FORBIDDEN, code: "Busy".into(), message })
    }

    /// Takes a snapshot for [`Self::restore_with_undo`], and returns its name.
    pub async fn create_undo_snapshot(&self, path: &FsPath) -> Result<String> {
        let name = snapshot_name_for_now("before-restore");
        self.create_snapshot(&path.bucket()?, Some(&name)).await.map(|_| name)
    }

    /// Restores a path, but removes and replaces only what the snapshot `undo` has. It deletes that snapshot if nothing
    /// differed. With no `undo`, what it removes is gone for good.
    pub async fn restore_with_undo(&self, path: &FsPath, name: &str, undo: Option<String>) -> Result<Restored> {
        let (mut restored, mut cursor) = (Restored { undo, ..Restored::default() }, None);
        loop {
            let message = Message::repeatable(Method::PUT, "RESTORESNAPSHOT", path).with("snapshotname", name);
            let message = match &restored.undo {
                Some(undo) => message.with("undosnapshotname", undo),
                None => message.with("undo", false),
            };
            let step: RestoreStep = self.json(message.with_some("cursor", cursor)).await?;
            restored.count += step.restored;
            restored.skipped.extend(step.skipped);
            cursor = step.cursor;
            if cursor.is_none() {
                break;
            }
        }
        // The count alone does not tell: a step that was repeated after a lost reply finds nothing left to do.
        let bucket = path.bucket()?;
        if let Some(undo) = restored.undo.as_ref().filter(|_| restored.count == 0)
            && matches!(self.diff_snapshots(&bucket, undo, "").try_next().await, Ok(None))
            && self.delete_snapshot(&bucket, undo).await.is_ok()
        {
            restored.undo = None;
        }
        Ok(restored)
    }
}
