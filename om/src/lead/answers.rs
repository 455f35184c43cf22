//! The leader's answers to a heartbeat, and to questions on where data would go.

use o3_proto::*;

use crate::Member;
use crate::db::Table;
use crate::plan::{placement, survival};

impl Member {
    pub(crate) fn heartbeat(&self, node: u64, heartbeat: Heartbeat) -> Result<HeartbeatReply> {
        let (state, group) = (self.local.state(), self.group()?);
        let current: Option<NodeSession> = state.get(&Table::NodeSessions.at(node))?;
        // A new leader may not have applied the node session yet.
        let has_session =
            heartbeat.session > state.system.last_id || current.is_some_and(|it| it.id == heartbeat.session);
        let mut heartbeat_reply = HeartbeatReply {
            applied: state.index(),
            has_session,
            catalog_version: state.catalog.version(),
            ..HeartbeatReply::default()
        };
        let mut liveness = self.liveness();
        liveness.record(node, heartbeat);
        let mut any_full = false;
        for disk in liveness.facts(&state.catalog) {
            let is_critical = liveness.space(disk.node, disk.id).is_some_and(|space| space.critical);
            any_full |= disk.full && disk.is_up();
            heartbeat_reply.full |= disk.is_up() && group.voters.contains(&disk.id) && is_critical;
            heartbeat_reply.has_replica_tasks |=
                disk.node == node && disk.is_up() && state.has_any(Table::ReplicaTasks.at(disk.id))?;
            heartbeat_reply.away.extend((!disk.is_up() || disk.failed).then_some(disk.id));
            if disk.takes_data() {
                heartbeat_reply.fit += 1;
            } else if disk.roles.datanode {
                heartbeat_reply.unfit.push(disk.id);
            }
        }
        heartbeat_reply.full |= any_full && heartbeat_reply.fit == 0;
        Ok(heartbeat_reply)
    }

    pub(crate) fn place(&self, writer: u64, request: &Place) -> Result<Placement> {
        self.group()?;
        let topology = self.topology(&self.local.state())?;
        Ok(match placement::place(&topology, writer, request, &mut rand::rng()) {
            Ok(disks) => Placement {
                fit: topology.disks().filter(|disk| disk.takes_data()).count() as u32,
                least_capacity: disks
                    .iter()
                    .map(|&id| topology.disk(id).capacity_bytes)
                    .filter(|&bytes| bytes > 0)
                    .min(),
                disks,
                refusal: None,
            },
            Err(refusal) => Placement { refusal: Some(refusal), ..Placement::default() },
        })
    }

    pub(crate) async fn assess(&self, scheme: Option<Scheme>) -> Result<Survival> {
        let (state, group) = (self.current_state().await?, self.group()?);
        let (topology, liveness) = (self.topology(&state)?, self.liveness());
        let readings = topology.disks().filter_map(|disk| Some((disk.node, liveness.reading(disk.node, disk.id)?)));
        let mut devices: Vec<_> =
            readings.filter(|(_, it)| it.device != 0).map(|(node, it)| (node, it.device)).collect();
        devices.sort_unstable();
        Ok(Survival {
            voters_changing: self.has_unsettled_voters(&state, &topology, &group),
            shares_filesystem: devices.windows(2).any(|pair| pair[0] == pair[1]),
            ..survival::assess(&topology, &group, scheme, &mut rand::rng())?
        })
    }
}
