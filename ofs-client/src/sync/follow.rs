//! Keeps a target current: takes a snapshot when the source has changed, applies the diff, and deletes the older one.
//!
//! So the source has one snapshot of this follower's, which the target equals, or two while it is between them.

use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep};

use super::{Result, SyncError, Syncer};
use crate::{ErrorKind, Snapshot, snapshot_name_for_now};

/// A snapshot holds space for the whole bucket, so it is replaced this often even if the directory has not changed.
/// All of the target is then checked for drift too.
const MAX_SNAPSHOT_AGE: Duration = Duration::from_hours(1);

impl Syncer<'_> {
    pub(super) async fn follow(&self, interval: Duration) -> Result<()> {
        let start = format!("follow-{}", self.state.follower_id()?);
        // When the target was last seen to equal a snapshot, unless something has gone wrong since.
        let (mut reached, mut compared) = (None, Instant::now());
        loop {
            match self.catch_up(&start, reached.take(), &mut compared).await {
                Ok(at) => reached = Some(at),
                Err(error) if error.is_transient() || matches!(error, SyncError::Incomplete { .. }) => {
                    self.notice(format!("will try again: {error}"));
                    self.status.failures.take();
                    self.status.failures_in_a_row.take();
                    self.abort_uploads().await;
                }
                Err(error) => return Err(error),
            }
            sleep(interval).await;
        }
    }

    /// `compared` is when all of the target was last checked for drift.
    async fn catch_up(&self, start: &str, reached: Option<Instant>, compared: &mut Instant) -> Result<Instant> {
        let mut own = self.source.snapshots().await?;
        // A request may have waited for a store that came back as another.
        self.check_binding().await?;
        if reached.is_none() {
            self.refresh_target().await?;
        }
        own.retain(|snapshot| snapshot.name.starts_with(start));
        let (base, reached) = match (&own[..], reached) {
            ([base], Some(reached)) => (base.clone(), reached),
            ([base], None) if self.is_marked_as(base).await? => (base.clone(), Instant::now()),
            ([base], None) => (self.start_from(base.clone()).await?, Instant::now()),
            ([], _) => (self.start_from(self.take_snapshot(start).await?).await?, Instant::now()),
            ([from, to, ..], _) => (self.step(from, to.clone(), false).await?, Instant::now()),
        };
        if !self.has_changed(&base, reached.elapsed() >= MAX_SNAPSHOT_AGE).await? {
            return Ok(reached);
        }
        if let Err(SyncError::Missing(what)) = self.source.check_exists().await {
            self.notice(format!("the target stays as it is while {what}"));
            return Ok(reached);
        }
        self.refresh_target().await?;
        let is_quick = compared.elapsed() < MAX_SNAPSHOT_AGE;
        self.step(&base, self.take_snapshot(start).await?, is_quick).await?;
        if !is_quick {
            *compared = Instant::now();
        }
        Ok(Instant::now())
    }

    async fn refresh_target(&self) -> Result<()> {
        self.target.refresh_info(true).await?;
        self.plan_scrub().await
    }

    async fn has_changed(&self, base: &Snapshot, is_due: bool) -> Result<bool> {
        let (fs, path) = self.source.with_snapshots()?;
        match fs.diff_snapshots(path, &base.name, "").next().await.transpose() {
            // The directory was gone then, and is now.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            first => Ok(first?.is_some() || is_due),
        }
    }

    async fn start_from(&self, snapshot: Snapshot) -> Result<Snapshot> {
        if self.mirror_snapshot(&snapshot).await? == 0 {
            return Ok(snapshot);
        }
        self.drop_snapshot(&snapshot).await?;
        Err(SyncError::Unusable("a mirror can have only the source's keys; --delete removes the others".into()))
    }

    async fn step(&self, from: &Snapshot, to: Snapshot, is_quick: bool) -> Result<Snapshot> {
        match self.sync_diff(from, &to, is_quick || self.options.quick).await {
            Err(drift @ SyncError::Drifted { .. }) if self.options.delete => {
                self.notice(format!("comparing all keys, since {drift}"));
                self.drop_snapshot(from).await?;
                self.start_from(to).await
            }
            // Or each later run would start with this same pair.
            Err(missing @ SyncError::Missing(_)) => self.drop_snapshot(&to).await.and(Err(missing)),
            outcome => {
                outcome?;
                self.drop_snapshot(from).await.map(|()| to)
            }
        }
    }

    async fn take_snapshot(&self, start: &str) -> Result<Snapshot> {
        let ((fs, path), name) = (self.source.with_snapshots()?, snapshot_name_for_now(start));
        fs.create_snapshot(&path.bucket()?, Some(&name)).await?;
        let snapshot = self.source.find_snapshot(&name).await?;
        match self.check_binding().await {
            Err(replaced @ SyncError::Replaced(_)) => self.drop_snapshot(&snapshot).await.and(Err(replaced)),
            checked => checked.map(|()| snapshot),
        }
    }

    async fn drop_snapshot(&self, snapshot: &Snapshot) -> Result<()> {
        let (fs, path) = self.source.with_snapshots()?;
        Ok(fs.delete_snapshot(&path.bucket()?, &snapshot.name).await?)
    }
}
