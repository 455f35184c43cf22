//! Measures a disk, and sets it aside if it fails. A node stops only for a disk that it cannot do without.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use o3_proto::{ErrorKind, Result};

use super::job::{Next, Step};
use crate::blocking::blocking;
use crate::disks::{Disk, close_member};
use crate::node::Node;

const INTERVAL: Duration = Duration::from_millis(400);

pub async fn check(node: Arc<Node>, disk: Arc<Disk>) -> Result<Step> {
    let member = node.namespace.member(disk.id).ok();
    let stopped = member.as_ref().and_then(|member| member.failure().now_or_never());
    let measured = disk.clone();
    let vanished = blocking(move || Ok(measured.measure())).await?;

    let is_spare = |other: &Arc<Disk>| other.id != disk.id && node.namespace.member(other.id).is_ok();
    if member.as_ref().is_some_and(|member| member.is_only_voter() || !node.disks.all().iter().any(is_spare)) {
        // A failed write to a container leaves the reads, and the namespace.
        let Some(failure) = vanished.or(stopped) else { return Ok(Next::After(INTERVAL).into()) };
        let _ = node.failed.set(failure);
        return Ok(Next::Never.into());
    }
    stopped.into_iter().chain(vanished.clone()).for_each(|failure| drop(disk.gauge.fail(io::Error::from(failure))));
    if disk.gauge.check_in_service().is_err() {
        close_member(&node.namespace, disk.id);
    }
    if vanished.is_some() {
        let cause = ErrorKind::Damaged.because("it has been removed or unmounted");
        node.disks.note_absent(disk.id, disk.folder.path(), Some(&cause));
        node.disks.take_out_of_service(&disk);
    }
    Ok(Next::After(INTERVAL).into())
}
