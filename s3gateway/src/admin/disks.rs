//! The calls on disks.

use o3_access::{Action, Resource};
use o3_admin_api::{AddDisk, DiskCondition, DiskInfo, GiveUpDisk, RemoveDisk};
use o3_proto as proto;
use o3_proto::{DiskStatus, ErrorKind, NodeStatus};

use super::refusal::{Refusal, Result};
use super::session::{Answer, Session};
use super::{buckets, cluster};

impl Answer for AddDisk {
    async fn answer(self, session: &Session<'_>) -> Result<DiskInfo> {
        session.check(Action::AddDisk, Resource::Service)?;
        let node = cluster::node_named(session, &self.node).await?;
        let disk = session.server.add_disk(node.id, &self.path).await?;
        find(session, disk).await
    }
}

impl Answer for RemoveDisk {
    async fn answer(self, session: &Session<'_>) -> Result<DiskInfo> {
        session.check(Action::RemoveDisk, Resource::Service)?;
        let disk = find(session, self.disk).await?;
        check_spare(session, &format!("disk {}", disk.id), |other| other.id == disk.id).await?;
        session.server.remove_disk(disk.id).await?;
        Ok(DiskInfo { leaving: true, ..disk })
    }
}

impl Answer for GiveUpDisk {
    async fn answer(self, session: &Session<'_>) -> Result<DiskInfo> {
        session.check(Action::ClearLostData, Resource::Service)?;
        session.store.view().await?.catalog().require_finalized("giving up a disk")?;
        let disk = find(session, self.disk).await?;
        match disk.condition {
            DiskCondition::Up => Err(Refusal::invalid(&format!("disk {} works, so it is not lost", disk.id))),
            DiskCondition::Down => {
                Err(Refusal::invalid(&format!("node {} is down: start it, or give up the whole node", disk.node)))
            }
            DiskCondition::Missing | DiskCondition::Failed => {
                session.server.give_up(disk.node, Some(disk.id)).await?;
                Ok(DiskInfo { leaving: true, given_up: true, ..disk })
            }
        }
    }
}

async fn find(session: &Session<'_>, id: u64) -> Result<DiskInfo> {
    let found = cluster::nodes(session).await?.into_iter().flat_map(|node| node.disks).find(|disk| disk.id == id);
    Ok(found.ok_or_else(|| ErrorKind::NoSuchNode.because(format!("no disk has the id {id}")))?)
}

/// Refuses to give up working disks that an erasure code needs. Dead ones may go, since they are of no use to it.
pub(super) async fn check_spare(session: &Session<'_>, name: &str, goes: impl Fn(&DiskInfo) -> bool) -> Result<()> {
    let (going, left): (Vec<_>, Vec<_>) = disks_for_data(session).await?.into_iter().partition(goes);
    if going.iter().all(|disk| disk.condition != DiskCondition::Up) {
        return Ok(());
    }
    let view = session.store.view().await?;
    let catalog = view.catalog();
    let coded =
        catalog.all_buckets().filter_map(|bucket| Some((bucket.id, bucket.scheme.filter(|it| it.is_erasure_coded())?)));
    let widest = coded.max_by_key(|(_, code)| code.replicas);
    let Some((bucket, code)) = widest.filter(|(_, code)| code.replicas as usize > left.len()) else { return Ok(()) };
    let (path, needed, left) = (buckets::path_of(catalog, bucket).unwrap_or_default(), code.replicas, left.len());
    Err(Refusal::invalid(&format!(
        "the bucket {path} is coded {code}, which needs {needed} disks, and without {name} there would be {left}: \
         first add a disk, or give the bucket a narrower scheme"
    )))
}

/// Those that om counts on, and that work as far as is known.
pub(super) async fn disks_for_data(session: &Session<'_>) -> Result<Vec<DiskInfo>> {
    let of_node = |status: NodeStatus| {
        let node = status.node.unwrap_or_default().id;
        status.disks.into_iter().filter(|disk| !disk.keeps_no_data).map(move |disk| describe(node, disk))
    };
    let disks = session.store.status().await?.nodes.into_iter().flat_map(of_node);
    Ok(disks.filter(|disk| matches!(disk.condition, DiskCondition::Up | DiskCondition::Down)).collect())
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
        given_up: status.given_up,
        unchecked_containers: status.unchecked_containers,
        voter: status.voter,
        total_bytes: space.total_bytes,
        free_bytes: space.free_bytes,
        stored_bytes: status.stored_bytes,
        containers: status.containers,
        failure: Some(status.failure).filter(|failure| !failure.is_empty()),
    }
}
