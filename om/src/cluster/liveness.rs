//! The nodes' latest heartbeats. They are not logged: a new leader starts with none, and waits for them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use o3_proto::{Catalog, Disk, Heartbeat, Node, NodeState, Space, StorageReport};

use crate::plan::{DiskFacts, Health};

const DOWN_AFTER: Duration = Duration::from_secs(3);
const MAX_GAP: Duration = Duration::from_millis(1500);

pub struct Liveness {
    reports: HashMap<u64, (Instant, Heartbeat)>,
    /// When each disk was last seen by its node.
    sightings: HashMap<u64, Instant>,
    /// Silence before this is not held against a node, because the leader was not listening.
    listening_since: Instant,
    last_used: Instant,
    lost_after: Duration,
}

impl Liveness {
    pub fn new(lost_after: Duration) -> Self {
        let now = Instant::now();
        Self { reports: HashMap::new(), sightings: HashMap::new(), listening_since: now, last_used: now, lost_after }
    }

    /// Call it before each use. A leader uses it twice a second, so a longer gap means that it was paused, or not leading.
    pub fn wake(&mut self) {
        if std::mem::replace(&mut self.last_used, Instant::now()).elapsed() > MAX_GAP {
            *self = Self::new(self.lost_after);
        }
    }

    pub fn record(&mut self, node: u64, heartbeat: Heartbeat) {
        // A heartbeat that was on its way does not undo the farewell.
        let said_farewell = self.report(node).is_some_and(|last| last.stopping && last.session == heartbeat.session);
        if !said_farewell {
            let seen = heartbeat.disks.iter().filter(|reading| reading.space.is_some());
            self.sightings.extend(seen.map(|reading| (reading.disk, Instant::now())));
            self.reports.insert(node, (Instant::now(), heartbeat));
        }
    }

    pub fn report(&self, node: u64) -> Option<&Heartbeat> {
        self.reports.get(&node).map(|(_, heartbeat)| heartbeat)
    }

    pub fn silence(&self, node: u64) -> Duration {
        self.reports.get(&node).map_or(self.listening_since, |(at, _)| *at).elapsed()
    }

    pub fn reading(&self, node: u64, disk: u64) -> Option<&StorageReport> {
        self.report(node)?.disks.iter().find(|reading| reading.disk == disk)
    }

    pub fn space(&self, node: u64, disk: u64) -> Option<Space> {
        self.reading(node, disk)?.space
    }

    /// A new leader assumes the best of a node that it has yet to hear, unless that is on its way out.
    pub fn is_up(&self, node: &Node) -> bool {
        let expected = self.report(node.id).map_or(node.state() != NodeState::Leaving, |heartbeat| !heartbeat.stopping);
        expected && self.silence(node.id) < DOWN_AFTER
    }

    /// Without what the disks store.
    pub fn facts<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = DiskFacts> {
        let readings = self.reports.values().flat_map(|(_, heartbeat)| &heartbeat.disks);
        let usual_capacity = readings.filter_map(|reading| Some(reading.space?.total_bytes)).max().unwrap_or(0);
        let disks = catalog.nodes().flat_map(|node| node.disks.iter().map(move |disk| (node, disk)));
        disks.map(move |(node, disk)| {
            let space = self.space(node.id, disk.id);
            DiskFacts {
                id: disk.id,
                node: node.id,
                rack: node.rack().into(),
                roles: node.roles(),
                state: if disk.leaving { NodeState::Leaving } else { node.state() },
                health: self.health(node, disk),
                unheard: self.report(node.id).is_none(),
                full: space.is_some_and(|space| space.free_bytes == 0 && !space.failed),
                failed: space.is_some_and(|space| space.failed),
                capacity_bytes: space.map_or(usual_capacity, |space| space.total_bytes),
                stored_bytes: 0,
            }
        })
    }

    fn health(&self, node: &Node, disk: &Disk) -> Health {
        let is_missing = self.report(node.id).is_some() && self.space(node.id, disk.id).is_none();
        let silence = self.sightings.get(&disk.id).unwrap_or(&self.listening_since).elapsed();
        if self.is_up(node) && !is_missing {
            Health::Up
        } else if silence < self.lost_after || node.state() == NodeState::Maintenance {
            Health::Down
        } else {
            Health::Lost
        }
    }
}
