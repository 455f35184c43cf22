//! Gives the planners their facts, from the rows.

use o3_proto::{Container, GivenUp, Id, NodeSession, Result, Usage};

use crate::db::{Rows, State, Table, row};
use crate::plan::repair::Inventory;
use crate::plan::{DiskFacts, Topology, voters};

impl State {
    /// The live bytes and the number of a disk's containers.
    pub fn usage_of_disk(&self, disk: u64) -> Result<Usage> {
        Ok(self.get(&Table::DiskUsage.at(disk))?.unwrap_or_default())
    }

    pub fn given_up_disks(&self) -> Result<Vec<u64>> {
        self.scan(Table::GivenUp.key()).map(|row| row.map(|GivenUp { disk, .. }| disk)).collect()
    }

    /// The disks that were given up, and work again. A node counts as up for a moment after its last heartbeat, even if
    /// it has been replaced since, so it must have a session too.
    pub fn returned_disks(&self, topology: &Topology) -> Result<Vec<u64>> {
        let sessions: Vec<NodeSession> = self.all(Table::NodeSessions.key())?;
        let works = |disk: &DiskFacts| disk.is_working() && sessions.iter().any(|session| session.node == disk.node);
        Ok(self.given_up_disks()?.into_iter().filter(|&disk| works(topology.disk(disk))).collect())
    }

    pub fn wanted_voters(&self) -> usize {
        voters::wanted(self.catalog.all_buckets().filter_map(|bucket| bucket.scheme))
    }

    fn containers(&self, ids: impl Iterator<Item = Result<Id>>) -> Result<Vec<Container>> {
        ids.filter_map(|id| id.and_then(|id| self.get(&Table::Containers.at(id.id))).transpose()).collect()
    }
}

impl Inventory for State {
    fn under_replicated(&self, healthy: usize, only_short: bool) -> Result<Vec<Container>> {
        self.containers(self.scan(row::under_replicated_class(healthy, only_short)))
    }

    fn mis_replicated(&self, replicas: usize, most: usize) -> Result<Vec<Container>> {
        let of_scheme = Table::MisReplicated.key().bytes([replicas as u8]);
        self.containers(self.scan_from(&of_scheme, row::mis_replicated_class(replicas, most + 1)))
    }

    fn held_by(&self, disk: u64, limit: usize) -> Result<Vec<Container>> {
        let (rows, start) = (Table::Holdings.at(disk), rand::random_range(0..=self.system.last_container));
        let before = self.scan::<Id>(rows.clone()).take_while(|held| !held.as_ref().is_ok_and(|held| held.id >= start));
        self.containers(self.scan_from(&rows, rows.clone().id(start)).chain(before).take(limit))
    }
}
