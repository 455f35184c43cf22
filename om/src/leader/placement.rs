//! The leader's answers on where a new container goes, and on which losses a scheme would survive.

use o3_proto::*;

use crate::member::Member;
use crate::plan::{placement, survival};

impl Member {
    pub(crate) fn place(&self, writer: u64, request: &PlaceContainer) -> Result<Placement> {
        self.group()?;
        let topology = self.topology(&self.local.state())?;
        let disks = match placement::place(&topology, writer, request, &mut rand::rng()) {
            Ok(disks) => disks,
            Err(refusal) => return Ok(Placement { refusal: Some(refusal), ..Placement::default() }),
        };
        let fit = topology.disks().filter(|disk| disk.takes_data()).count() as u32;
        let least_capacity = disks.iter().map(|&id| topology.disk(id).capacity_bytes).filter(|&bytes| bytes > 0).min();
        Ok(Placement { disks, refusal: None, fit, least_capacity })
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
