//! Makes one tree equal another, where each is a local folder, a directory of Ozonide, or a prefix in any S3 bucket.
//!
//! A plain sync walks both trees side by side in the order of their keys (`pairs`), copies what it cannot show to be
//! the same (`compare`, `copy`), and deletes last (`mirror`). A sync by a diff visits only what changed (`diff`).
//! Neither takes a replaced source at its word (`binding`), or makes a copy that is less protected (`protection`).
//!
//! Calls go one way: `follow`, `diff`, `mirror`, `candidate`, the steps for one key, `syncer` (what they all share),
//! `tree`, and then `local` or `remote`.

mod backlog;
mod binding;
mod candidate;
mod checksum;
mod chunks;
mod compare;
mod copy;
mod details;
mod diff;
mod entry;
pub(crate) mod error;
mod follow;
mod local;
mod match_cache;
mod mirror;
mod options;
mod pairs;
mod protection;
mod remote;
mod scrub;
mod sorter;
mod source_id;
mod state;
mod syncer;
mod tree;
mod update;

use self::error::Result;
pub use self::error::SyncError;
pub use self::options::{Event, Mode, Options, Side, Store, Waivers};
pub use self::syncer::Syncer;

impl Syncer<'_> {
    /// Does the work. If this is dropped or killed at any point, the next run goes on from there.
    /// A key that the target cannot hold is reported, and does not make it fail.
    pub async fn run(&self) -> Result<()> {
        self.abort_uploads().await;
        self.plan_scrub().await?;
        match &self.mode {
            Mode::Plain => {
                self.bind(&self.source).await?;
                self.mirror(&self.source, &self.source).await.map(drop)
            }
            Mode::Snapshot(name) => {
                let snapshot = self.source.find_snapshot(name).await?;
                self.source.at(name)?.check_exists().await?;
                self.bind(&self.source.at(name)?).await?;
                self.mirror_snapshot(&snapshot).await.map(drop)
            }
            Mode::Diff(from, to) => {
                let (from, to) = (self.source.find_snapshot(from).await?, self.source.find_snapshot(to).await?);
                self.source.at(&to.name)?.check_exists().await?;
                self.bind(&self.source.at(&to.name)?).await?;
                self.sync_diff(&from, &to, self.options.quick).await
            }
            Mode::Follow(interval) => {
                self.bind(&self.source).await?;
                self.follow(*interval).await
            }
        }
    }
}
