//! Records a node's heartbeat, and tells the node which disks to avoid and whether it has tasks.

use o3_proto::{Heartbeat, HeartbeatReply, NodeSession, Result};

use crate::db::{Rows, Table};
use crate::member::Member;

impl Member {
    pub(crate) fn heartbeat(&self, node: u64, heartbeat: Heartbeat) -> Result<HeartbeatReply> {
        let (state, group) = (self.local.state(), self.group()?);
        let current: Option<NodeSession> = state.get(&Table::NodeSessions.at(node))?;
        // A new leader may not have applied the node session yet.
        let has_session =
            heartbeat.session > state.system.last_id || current.is_some_and(|it| it.id == heartbeat.session);
        let mut reply = HeartbeatReply {
            applied: state.index(),
            has_session,
            catalog_version: state.catalog.version,
            ..HeartbeatReply::default()
        };
        let mut liveness = self.liveness();
        liveness.record(node, heartbeat);
        let mut any_full = false;
        for disk in liveness.facts(&state.catalog) {
            let is_critical = liveness.space(disk.node, disk.id).is_some_and(|space| space.critical);
            any_full |= disk.full && disk.is_up();
            reply.full |= disk.is_up() && group.voters.contains(&disk.id) && is_critical;
            reply.has_replica_tasks |=
                disk.node == node && disk.is_up() && state.has_any(Table::ReplicaTasks.at(disk.id))?;
            reply.away.extend((!disk.is_up() || disk.failed).then_some(disk.id));
            if disk.takes_data() {
                reply.fit += 1;
            } else if disk.roles.datanode {
                reply.unfit.push(disk.id);
            }
        }
        reply.full |= any_full && reply.fit == 0;
        Ok(reply)
    }
}
