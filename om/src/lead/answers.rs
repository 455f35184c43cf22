//! The leader's answers to a heartbeat, and to questions on where data would go.

use o3_proto::*;

use crate::Member;
use crate::db::Table;
use crate::plan::{placement, survival};

impl Member {
    pub(crate) fn heartbeat(&self, node: u64, heartbeat: Heartbeat) -> Result<Pulse> {
        let (state, group) = (self.replica.state(), self.group()?);
        let current: Option<Registration> = state.get(&Table::Registrations.at(node))?;
        // A new leader may not have applied the registration yet.
        let registered =
            heartbeat.registration > state.system.last_id || current.is_some_and(|it| it.id == heartbeat.registration);
        let mut pulse =
            Pulse { applied: state.index(), registered, catalog_version: state.catalog.version(), ..Pulse::default() };
        let mut roster = self.roster();
        roster.record(node, heartbeat);
        let mut any_full = false;
        for disk in roster.facts(&state.catalog) {
            let is_critical = roster.space(disk.node, disk.id).is_some_and(|space| space.critical);
            any_full |= disk.full && disk.is_up();
            pulse.full |= disk.is_up() && group.voters.contains(&disk.id) && is_critical;
            pulse.has_chores |= disk.node == node && disk.is_up() && state.has_any(Table::Chores.at(disk.id))?;
            pulse.away.extend((!disk.is_up() || disk.failed).then_some(disk.id));
            if disk.takes_data() {
                pulse.fit += 1;
            } else if disk.roles.datanode {
                pulse.unfit.push(disk.id);
            }
        }
        pulse.full |= any_full && pulse.fit == 0;
        Ok(pulse)
    }

    pub(crate) fn place(&self, writer: u64, request: &Place) -> Result<Placement> {
        self.group()?;
        let census = self.census(&self.replica.state())?;
        Ok(match placement::place(&census, writer, request, &mut rand::rng()) {
            Ok(disks) => Placement {
                fit: census.disks().filter(|disk| disk.takes_data()).count() as u32,
                least_capacity: disks.iter().map(|&id| census.disk(id).capacity_bytes).filter(|&bytes| bytes > 0).min(),
                disks,
                refusal: None,
            },
            Err(refusal) => Placement { refusal: Some(refusal), ..Placement::default() },
        })
    }

    pub(crate) async fn assess(&self, scheme: Option<Scheme>) -> Result<Survival> {
        let (state, group) = (self.current_state().await?, self.group()?);
        let (census, roster) = (self.census(&state)?, self.roster());
        let readings = census.disks().filter_map(|disk| Some((disk.node, roster.reading(disk.node, disk.id)?)));
        let mut devices: Vec<_> =
            readings.filter(|(_, it)| it.device != 0).map(|(node, it)| (node, it.device)).collect();
        devices.sort_unstable();
        Ok(Survival {
            voters_changing: self.has_unsettled_voters(&state, &census, &group),
            shares_filesystem: devices.windows(2).any(|pair| pair[0] == pair[1]),
            ..survival::assess(&census, &group, scheme, &mut rand::rng())?
        })
    }
}
