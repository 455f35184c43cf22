//! Reads all of a disk's blocks now and then, so that rot is found while other copies are still sound.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use o3_proto::{ErrorKind, Result, now_ms};
use serde::{Deserialize, Serialize};

use super::job::{Job, Next, Step};
use crate::blocking::blocking;
use crate::disks::Disk;
use crate::node::Node;

const PROGRESS_FILE: &str = "scrub.toml";
const MIN_INTERVAL: Duration = Duration::from_secs(1);

/// Kept on disk, so that a node that is often restarted still gets through a pass.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    pass_began_ms: u64,
    /// Absent between passes.
    after_container: Option<u64>,
}

pub struct Scrubber {
    disk: Arc<Disk>,
    /// Absent until it has been read from the disk.
    progress: Option<Progress>,
    /// The containers that this pass has yet to read. Those that come later wait for the next.
    unread: BTreeSet<u64>,
}

impl Scrubber {
    pub fn new(disk: Arc<Disk>) -> Self {
        Self { disk, progress: None, unread: BTreeSet::new() }
    }
}

impl Job for Scrubber {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let (disk, resting) = (&self.disk, Progress { pass_began_ms: now_ms(), after_container: None });
        let Some(mut progress) = self.progress else {
            let saved = disk.folder.read(PROGRESS_FILE)?.and_then(|text| toml::from_slice(&text).ok());
            self.progress = saved.or(Some(resting));
            return if saved.is_none() { save(disk, resting).await } else { Ok(()) }.map(|()| Next::Now.into());
        };
        if progress.after_container.is_none() {
            // A pass that began while the clock was years ahead must not put off the next for years.
            let since = Duration::from_millis(now_ms().abs_diff(progress.pass_began_ms));
            if let Some(rest) = node.config.scrub_interval.max(MIN_INTERVAL).checked_sub(since) {
                return Ok(Next::After(rest).into());
            }
            progress = Progress { after_container: Some(0), ..resting };
        }
        if self.unread.is_empty() {
            self.unread = node.holdings_of(disk.id).await?.split_off(&(progress.after_container.unwrap_or(0) + 1));
        }
        let next = self.unread.first().copied();
        if let Some(container) = next {
            node.check_container(disk, container, Some(node.config.scrub_bytes_per_second)).await?;
            self.unread.remove(&container);
        }
        progress.after_container = next.filter(|_| !self.unread.is_empty());
        save(disk, *self.progress.insert(progress)).await?;
        Ok(Step { done: next.is_some().into(), left: Some(self.unread.len() as u64), ..Next::Now.into() })
    }
}

async fn save(disk: &Arc<Disk>, progress: Progress) -> Result<()> {
    let (disk, text) = (disk.clone(), toml::to_string(&progress).map_err(|error| ErrorKind::Internal.because(error))?);
    blocking(move || disk.folder.write(PROGRESS_FILE, text.as_bytes())).await
}
