//! The calls on disks.

use o3_access::{Action, Resource};
use o3_admin_api::{AddDisk, DiskInfo, GiveUpDisk, RemoveDisk};

use super::nodes;
use super::refusal::Result;
use super::request::{Answer, Request};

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
        request.server.remove_disk(disk.id).await?;
        Ok(DiskInfo { leaving: true, ..disk })
    }
}

impl Answer for GiveUpDisk {
    async fn answer(self, request: &Request<'_>) -> Result<DiskInfo> {
        request.check(Action::ClearLostData, Resource::Service)?;
        let disk = nodes::disk(request, self.disk).await?;
        request.server.give_up(disk.node, Some(disk.id)).await?;
        Ok(DiskInfo { leaving: true, given_up: true, ..disk })
    }
}
