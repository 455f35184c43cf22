//! The calls on disks.

use o3_proto::{self as proto, DiskStatus, ErrorKind};

use super::api::{AddDisk, DiskCondition, DiskInfo, NodeInfo, NodeState, RemoveDisk};
use super::{Answer, Refusal, Result, Session, buckets, cluster};
use crate::access::{Action, Resource};

impl Answer for AddDisk {
    async fn answer(self, session: &Session<'_>) -> Result<DiskInfo> {
        session.check(Action::AddDisk, Resource::Service)?;
        let node = cluster::node_named(session, &self.node).await?;
        let disk = session.store.add_disk(node.id, &self.path).await?;
        find(session, disk).await
    }
}

impl Answer for RemoveDisk {
    async fn answer(self, session: &Session<'_>) -> Result<DiskInfo> {
        session.check(Action::RemoveDisk, Resource::Service)?;
        let disk = find(session, self.disk).await?;
        check_spare(session, &format!("disk {}", disk.id), |other| other.id == disk.id).await?;
        session.store.change(proto::RemoveDisk { disk: disk.id }).await?;
        Ok(DiskInfo { leaving: true, ..disk })
    }
}

async fn find(session: &Session<'_>, id: u64) -> Result<DiskInfo> {
    let found = cluster::nodes(session).await?.into_iter().flat_map(|node| node.disks).find(|disk| disk.id == id);
    Ok(found.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no disk has the id {id}")))?)
}

/// Refuses to give up working disks that an erasure code needs. Dead ones may go, since they are of no use to it.
pub(super) async fn check_spare(session: &Session<'_>, name: &str, goes: impl Fn(&DiskInfo) -> bool) -> Result<()> {
    let nodes = cluster::nodes(session).await?;
    let (going, left): (Vec<_>, Vec<_>) = nodes.iter().flat_map(disks_for_data).partition(|disk| goes(disk));
    if going.iter().all(|disk| disk.condition != DiskCondition::Up) {
        return Ok(());
    }
    let view = session.store.view().await?;
    let catalog = view.catalog();
    let coded =
        catalog.all_buckets().filter_map(|bucket| Some((bucket.id, bucket.scheme.filter(|it| it.is_erasure_coded())?)));
    let widest = coded.max_by_key(|(_, code)| code.slots);
    let Some((bucket, code)) = widest.filter(|(_, code)| code.slots as usize > left.len()) else { return Ok(()) };
    let (path, needed, left) = (buckets::path_of(catalog, bucket).unwrap_or_default(), code.slots, left.len());
    Err(Refusal::invalid(&format!(
        "the bucket {path} is coded {code}, which needs {needed} disks, and without {name} there would be {left}: \
         first add a disk, or give the bucket a narrower scheme"
    )))
}

/// Those that are staying, and are not known to be lost.
pub(super) fn disks_for_data(node: &NodeInfo) -> impl Iterator<Item = &DiskInfo> {
    let keeps_data = node.state != NodeState::Leaving && node.roles.iter().any(|role| role == "datanode");
    let is_sound = |disk: &DiskInfo| matches!(disk.condition, DiskCondition::Up | DiskCondition::Down);
    node.disks.iter().filter(move |disk| keeps_data && !disk.leaving && is_sound(disk))
}

pub(super) fn describe(node: u64, status: DiskStatus) -> DiskInfo {
    let space = status.space.unwrap_or_default();
    DiskInfo {
        id: status.id,
        node,
        condition: match status.condition() {
            proto::DiskCondition::Up => DiskCondition::Up,
            proto::DiskCondition::Down => DiskCondition::Down,
            proto::DiskCondition::Missing => DiskCondition::Missing,
            proto::DiskCondition::Failed => DiskCondition::Failed,
        },
        path: status.path,
        leaving: status.leaving,
        voter: status.voter,
        total_bytes: space.total_bytes,
        free_bytes: space.free_bytes,
        stored_bytes: status.stored_bytes,
        containers: status.containers,
        failure: Some(status.failure).filter(|failure| !failure.is_empty()),
    }
}
