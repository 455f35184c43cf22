//! Gives the planners their facts, from the rows.

use o3_proto::{Container, Id, Result, Usage};

use crate::Member;
use crate::db::{State, Table, keys};
use crate::plan::repair::Inventory;
use crate::plan::{Census, NodeFacts};

impl Member {
    pub(crate) fn census(&self, state: &State) -> Result<Census> {
        let facts: Vec<_> = self.roster().facts(&state.catalog).collect();
        let with_load = |node: NodeFacts| Ok(NodeFacts { stored_bytes: state.load_of(node.id)?.bytes, ..node });
        facts.into_iter().map(with_load).collect::<Result<Vec<_>>>().map(Census::new)
    }
}

impl State {
    /// The live bytes and the number of a node's containers.
    pub(crate) fn load_of(&self, node: u64) -> Result<Usage> {
        Ok(self.get(&Table::Loads.at(node))?.unwrap_or_default())
    }

    fn containers(&self, ids: impl Iterator<Item = Result<Id>>) -> Result<Vec<Container>> {
        ids.filter_map(|id| id.and_then(|id| self.get(&Table::Containers.at(id.id))).transpose()).collect()
    }
}

impl Inventory for State {
    fn weak(&self, sound: usize, only_short: bool) -> Result<Vec<Container>> {
        self.containers(self.scan(keys::weak_class(sound, only_short)))
    }

    fn held_by(&self, node: u64, limit: usize) -> Result<Vec<Container>> {
        let (rows, start) = (Table::Holdings.at(node), rand::random_range(0..=self.system.last_container));
        let before = self.scan::<Id>(rows.clone()).take_while(|held| !held.as_ref().is_ok_and(|held| held.id >= start));
        self.containers(self.scan_from(&rows, rows.clone().id(start)).chain(before).take(limit))
    }
}
