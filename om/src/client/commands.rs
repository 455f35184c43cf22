//! Submits commands, and gathers what the rules on the cluster need to know for them.

use std::sync::Arc;

use o3_proto::*;

use super::Namespace;
use crate::cluster::safety;
use crate::migration;

impl Namespace {
    /// Applies a command exactly once. After `Unavailable` it may or may not have been applied.
    pub async fn change<C: OmCommand>(self: &Arc<Self>, command: C) -> Result<C::Reply> {
        self.check_in_touch()?;
        let mut command: Command = command.into();
        if let Some(kind) = command.kind.as_ref().filter(|kind| safety::has_rule_for(kind)) {
            command.disk_health = Box::pin(self.disk_health_for(kind)).await?;
        }
        self.unless_cut_off(self.send(command)).await
    }

    /// Absent until the upgrade is finalized, when the command is checked here instead.
    async fn disk_health_for(self: &Arc<Self>, command: &command::Kind) -> Result<Option<Box<DiskHealth>>> {
        let health = safety::disk_health(&self.call_leader(GetStatus {}).await?);
        let catalog = self.read().await?.catalog().clone();
        if catalog.is_finalized() {
            return Ok(Some(health.into()));
        }
        safety::check(&catalog, &health, command).map(|()| None)
    }

    /// For a disk of this node that is missing or has failed. No rule keeps it, though the leader may not know yet.
    pub async fn remove_dead_disk(&self, disk: u64) -> Result<Done> {
        self.check_in_touch()?;
        self.unless_cut_off(self.send(RemoveDisk { disk }.into())).await
    }

    /// Fails while a node is down or runs the last release. One that goes back just then has to be upgraded again.
    pub async fn finalize_upgrade(self: &Arc<Self>) -> Result<Done> {
        if !self.read().await?.catalog().is_finalized() {
            migration::check_nodes_are_upgraded(self.call_leader(GetStatus {}).await?)?;
        }
        self.change(FinalizeUpgrade {}).await
    }
}
