//! Gives the planners their facts, from the rows.

use o3_proto::{Container, Id, Result, Usage};

use crate::Member;
use crate::db::{State, Table, keys};
use crate::plan::repair::Inventory;
use crate::plan::{DiskFacts, Topology, voters};

impl Member {
    pub(crate) fn topology(&self, state: &State) -> Result<Topology> {
        let facts: Vec<_> = self.liveness().facts(&state.catalog).collect();
        let with_load = |disk: DiskFacts| Ok(DiskFacts { stored_bytes: state.load_of(disk.id)?.bytes, ..disk });
        facts.into_iter().map(with_load).collect::<Result<Vec<_>>>().map(Topology::new)
    }
}

impl State {
    /// The live bytes and the number of a disk's containers.
    pub(crate) fn load_of(&self, disk: u64) -> Result<Usage> {
        Ok(self.get(&Table::Loads.at(disk))?.unwrap_or_default())
    }

    pub(crate) fn wanted_voters(&self) -> usize {
        voters::wanted(self.catalog.all_buckets().filter_map(|bucket| bucket.scheme))
    }

    fn containers(&self, ids: impl Iterator<Item = Result<Id>>) -> Result<Vec<Container>> {
        ids.filter_map(|id| id.and_then(|id| self.get(&Table::Containers.at(id.id))).transpose()).collect()
    }
}

impl Inventory for State {
    fn under_replicated(&self, strength: usize, only_short: bool) -> Result<Vec<Container>> {
        self.containers(self.scan(keys::under_replicated_class(strength, only_short)))
    }

    fn mis_replicated(&self, replicas: usize, most: usize) -> Result<Vec<Container>> {
        self.containers(self.scan_from(
            &Table::MisReplicated.key().bytes([replicas as u8]),
            keys::mis_replicated_class(replicas, most + 1),
        ))
    }

    fn held_by(&self, disk: u64, limit: usize) -> Result<Vec<Container>> {
        let (rows, start) = (Table::Holdings.at(disk), rand::random_range(0..=self.system.last_container));
        let before = self.scan::<Id>(rows.clone()).take_while(|held| !held.as_ref().is_ok_and(|held| held.id >= start));
        self.containers(self.scan_from(&rows, rows.clone().id(start)).chain(before).take(limit))
    }
}
