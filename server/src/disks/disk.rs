//! One disk in service: its containers, and its member of the Raft group.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use o3_datanode::{Datanode, Gauge};
use o3_om::{Member, MemberConfig};
use o3_proto::*;
use o3_rpc::Peers;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::discovery::LabelledFolder;
use super::folder::*;
use crate::config::Config;

/// A disk that has not been measured for this long is hanging, and is reported as missing.
const MEASURE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Disk {
    pub id: u64,
    pub folder: Arc<Folder>,
    pub datanode: Arc<Datanode>,
    /// Cancelled when it goes out of service, which ends its background work.
    pub retired: CancellationToken,
    /// How many containers the latest fsck has yet to read, for as long as it runs.
    pub unchecked: Mutex<Weak<AtomicU64>>,
    pub gauge: Arc<Gauge>,
    device: u64,
    measured: Mutex<(Instant, Space)>,
}

impl Disk {
    /// `node` is the latest label of any of the node's disks.
    pub async fn open(
        labelled: &mut LabelledFolder,
        node: &Label,
        config: &Config,
        peers: &Arc<Peers>,
    ) -> Result<(Self, Arc<Member>)> {
        let folder = labelled.folder.clone();
        if let Some(former) = labelled.follow(node)? {
            tracing::warn!("the namespace has been restored: this disk's former one is kept in {}", former.display());
        }
        if labelled.label.established && !folder.has_files_in(LOG) {
            return Err(folder.damage("has lost its Raft log, in log/"));
        }
        let (id, gauge) = (labelled.label.disk_id(), Arc::new(Gauge::new(folder.path(), config.reserve_bytes)));
        let measured = Mutex::new((Instant::now(), gauge.measure()));
        let datanode = Datanode::open(&folder.join(CONTAINERS), node.cluster, id, gauge.clone())?;
        let device = folder.device()?.ok_or_else(|| folder.vanished())?;
        let member = Member::open(id, member_config(config, folder.path()), peers.clone()).await?;
        let (retired, unchecked) = (CancellationToken::new(), Mutex::default());
        Ok((Self { id, folder, datanode, retired, unchecked, gauge, device, measured }, member))
    }

    /// Returns why not, if its folder has gone. Its open files would go on taking writes that nothing could find.
    pub fn measure(&self) -> Option<Error> {
        match self.folder.device() {
            Ok(Some(_)) => {
                let space = self.gauge.measure();
                *self.measured.lock() = (Instant::now(), space);
            }
            Ok(None) => return Some(self.folder.vanished()),
            Err(error) => drop(self.gauge.fail(error)),
        }
        None
    }

    pub fn report(&self) -> StorageReport {
        let (at, space) = *self.measured.lock();
        let (space, failure) = match self.gauge.check_in_service() {
            Err(failure) => (Some(Space { failed: true, ..space }), failure.detail),
            Ok(()) if at.elapsed() > MEASURE_PATIENCE => (None, "it does not answer".into()),
            Ok(()) => (Some(space), String::new()),
        };
        StorageReport {
            disk: self.id,
            path: self.folder.path().display().to_string(),
            space,
            failure,
            device: self.device,
            unchecked_containers: self.unchecked.lock().upgrade().map_or(0, |count| count.load(Ordering::Relaxed)),
        }
    }
}

pub fn member_config(config: &Config, folder: &Path) -> MemberConfig {
    MemberConfig {
        log_folder: folder.join(LOG),
        state_folder: folder.join(STATE),
        mark_file: folder.join(FLUSHED_MARK),
        cache_bytes: config.cache_bytes,
        lost_after: config.repair_after,
    }
}
