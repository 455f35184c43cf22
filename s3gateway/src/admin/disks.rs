//! The calls on disks.

use o3_access::{Action, Resource};
use o3_admin_api::{AddDisk, DiskCondition, DiskInfo, GiveUpDisk, RemoveDisk};

use super::refusal::{Refusal, Result};
use super::request::{Answer, Request};
use super::{buckets, nodes};

impl Answer for AddDisk {
    async fn answer(self, request: &Request<'_>) -> Result<DiskInfo> {
        request.check(Action::AddDisk, Resource::Service)?;
        let node = nodes::named(request, &self.node).await?;
        let disk = request.server.add_disk(node.id, &self.path).await?;
        nodes::disk(request, disk).await
    }
}

impl Answer for RemoveDisk {
    async fn answer(self, request: &Request<'_>) -> Result<DiskInfo> {
        request.check(Action::RemoveDisk, Resource::Service)?;
        let disk = nodes::disk(request, self.disk).await?;
        check_spare(request, &format!("disk {}", disk.id), |other| other.id == disk.id).await?;
        request.server.remove_disk(disk.id).await?;
        Ok(DiskInfo { leaving: true, ..disk })
    }
}

impl Answer for GiveUpDisk {
    async fn answer(self, request: &Request<'_>) -> Result<DiskInfo> {
        request.check(Action::ClearLostData, Resource::Service)?;
        request.store.view().await?.catalog().require_finalized("giving up a disk")?;
        let disk = nodes::disk(request, self.disk).await?;
        match disk.condition {
            DiskCondition::Up => Err(Refusal::invalid(&format!("disk {} works, so it is not lost", disk.id))),
            DiskCondition::Down => {
                Err(Refusal::invalid(&format!("node {} is down: start it, or give up the whole node", disk.node)))
            }
            DiskCondition::Missing | DiskCondition::Failed => {
                request.server.give_up(disk.node, Some(disk.id)).await?;
                Ok(DiskInfo { leaving: true, given_up: true, ..disk })
            }
        }
    }
}

/// Refuses to give up working disks that an erasure code needs. Dead ones may go, since they are of no use to it.
pub(super) async fn check_spare(request: &Request<'_>, name: &str, goes: impl Fn(&DiskInfo) -> bool) -> Result<()> {
    let (going, left): (Vec<_>, Vec<_>) = nodes::disks_for_data(request).await?.into_iter().partition(goes);
    if going.iter().all(|disk| disk.condition != DiskCondition::Up) {
        return Ok(());
    }
    let view = request.store.view().await?;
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
