//! Measures a disk, and sets it aside if it fails. A node stops only for a disk that it cannot do without.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use o3_proto::{Error, ErrorKind, Result};
use tokio::time::{sleep, timeout};

use super::Disk;
use crate::node::{Node, blocking};

const INTERVAL: Duration = Duration::from_millis(400);

pub async fn watch(node: Arc<Node>, disk: Arc<Disk>) -> Result<()> {
    loop {
        let member = node.namespace.member(disk.id).ok();
        let stopped = match &member {
            Some(member) => timeout(INTERVAL, member.failure()).await.ok(),
            None => {
                sleep(INTERVAL).await;
                None
            }
        };
        let measured = disk.clone();
        let vanished = blocking(move || Ok(measured.measure())).await?;

        let is_spare = |other: &Arc<Disk>| other.id != disk.id && node.namespace.member(other.id).is_ok();
        if member.as_ref().is_some_and(|member| member.is_only_voter() || !node.disks.all().iter().any(is_spare)) {
            // A failed write to a container leaves the reads, and the namespace.
            let Some(failure) = vanished.or(stopped) else { continue };
            node.failure.send_replace(Some(failure));
            return Ok(());
        }
        stopped.into_iter().chain(vanished.clone()).for_each(|failure| drop(disk.gauge.fail(io::Error::from(failure))));
        if disk.gauge.check_in_service().is_err() {
            node.close_member(disk.id);
        }
        if vanished.is_some() {
            node.disks.note_absent(
                disk.id,
                disk.folder.path(),
                Some(&ErrorKind::Damaged.because("it has been removed or unmounted")),
            );
            node.disks.take_out_of_service(&disk);
            return Ok(());
        }
    }
}

impl Disk {
    /// Returns why not, if its folder has gone. Its open files would go on taking writes that nothing could find.
    fn measure(&self) -> Option<Error> {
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
}

impl Node {
    /// In the background, since a disk that has failed may take long over it.
    pub(super) fn close_member(&self, disk: u64) {
        if let Some(member) = self.namespace.detach(disk) {
            tokio::spawn(async move { member.close().await });
        }
    }
}
