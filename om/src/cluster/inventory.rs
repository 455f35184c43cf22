//! Gives the planners their facts, from the rows.

use o3_proto::{Container, GivenUp, Id, Result, Usage};

use crate::db::{State, Table, row};
use crate::plan::repair::Inventory;
use crate::plan::voters;

impl State {
    /// The live bytes and the number of a disk's containers.
    pub fn usage_of_disk(&self, disk: u64) -> Result<Usage> {
        Ok(self.get(&Table::DiskUsage.at(disk))?.unwrap_or_default())
    }

    pub fn given_up_disks(&self) -> Result<Vec<u64>> {
        self.scan(Table::GivenUp.key()).map(|row| row.map(|GivenUp { disk, .. }| disk)).collect()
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
        self.containers(self.scan_from(
            &Table::MisReplicated.key().bytes([replicas as u8]),
            row::mis_replicated_class(replicas, most + 1),
        ))
    }

    fn held_by(&self, disk: u64, limit: usize) -> Result<Vec<Container>> {
        let (rows, start) = (Table::Holdings.at(disk), rand::random_range(0..=self.system.last_container));
        let before = self.scan::<Id>(rows.clone()).take_while(|held| !held.as_ref().is_ok_and(|held| held.id >= start));
        self.containers(self.scan_from(&rows, rows.clone().id(start)).chain(before).take(limit))
    }
}
