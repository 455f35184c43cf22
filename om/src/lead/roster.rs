//! The nodes' latest heartbeats. They are not logged: a new leader starts with none, and waits for them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use o3_proto::{Heartbeat, Node, NodeState};

use crate::db::Catalog;
use crate::plan::{Health, NodeFacts};

const DOWN_AFTER: Duration = Duration::from_secs(3);
const MAX_GAP: Duration = Duration::from_millis(1500);

pub struct Roster {
    reports: HashMap<u64, (Instant, Heartbeat)>,
    /// Silence before this is not held against a node, because the leader was not listening.
    listening_since: Instant,
    last_used: Instant,
    lost_after: Duration,
}

impl Roster {
    pub fn new(lost_after: Duration) -> Self {
        Self { reports: HashMap::new(), listening_since: Instant::now(), last_used: Instant::now(), lost_after }
    }

    /// Call it before each use. A leader uses it twice a second, so a longer gap means that it was paused, or not leading.
    pub fn wake(&mut self) {
        if std::mem::replace(&mut self.last_used, Instant::now()).elapsed() > MAX_GAP {
            *self = Self::new(self.lost_after);
        }
    }

    pub fn record(&mut self, node: u64, heartbeat: Heartbeat) {
        // A heartbeat that was on its way does not undo the farewell.
        let said_farewell =
            self.report(node).is_some_and(|last| last.stopping && last.registration == heartbeat.registration);
        if !said_farewell {
            self.reports.insert(node, (Instant::now(), heartbeat));
        }
    }

    pub fn report(&self, node: u64) -> Option<&Heartbeat> {
        self.reports.get(&node).map(|(_, heartbeat)| heartbeat)
    }

    pub fn silence(&self, node: u64) -> Duration {
        self.reports.get(&node).map_or(self.listening_since, |(at, _)| *at).elapsed()
    }

    /// Without what the nodes store.
    pub fn facts<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = NodeFacts> {
        let capacities = self.reports.values().filter_map(|(_, heartbeat)| Some(heartbeat.space?.total_bytes));
        let usual_capacity = capacities.max().unwrap_or(0);
        catalog.nodes().map(move |node| {
            let space = self.report(node.id).and_then(|heartbeat| heartbeat.space);
            NodeFacts {
                id: node.id,
                rack: node.rack().into(),
                roles: node.roles(),
                state: node.state(),
                health: self.health(node),
                unheard: self.report(node.id).is_none(),
                disk_full: space.is_some_and(|space| space.free_bytes == 0),
                disk_failed: space.is_some_and(|space| space.failed),
                capacity_bytes: space.map_or(usual_capacity, |space| space.total_bytes),
                stored_bytes: 0,
            }
        })
    }

    fn health(&self, node: &Node) -> Health {
        let (silence, report) = (self.silence(node.id), self.report(node.id));
        // A new leader assumes the best of a node that it has yet to hear, unless that is on its way out.
        let expected = report.map_or(node.state() != NodeState::Leaving, |heartbeat| !heartbeat.stopping);
        if silence < DOWN_AFTER && expected {
            Health::Up
        } else if silence < self.lost_after || node.state() == NodeState::Maintenance {
            Health::Down
        } else {
            Health::Lost
        }
    }
}
