//! Tells which blocks may not be readable, by the rows and the leader's topology. The disks have the last word.

use std::collections::{HashMap, HashSet};

use o3_proto::*;

use crate::db::{Rows, State, Table};
use crate::plan::{Topology, repair};

/// Tells which containers have too few sound replicas in service.
pub struct Suspicion<'a> {
    pub(super) state: &'a State,
    pub(super) topology: Topology,
    /// Those that have been looked at, with their rows if they are suspect.
    pub(super) containers: HashMap<u64, Option<Container>>,
}

impl<'a> Suspicion<'a> {
    pub fn new(state: &'a State, topology: Topology) -> Self {
        Self { state, topology, containers: HashMap::new() }
    }

    /// Whether any container is suspect, which spares a sound store the search.
    pub fn has_grounds(&self) -> Result<bool> {
        let troubled = repair::troubled(&self.topology, self.state, |disk| !disk.is_up() || disk.failed)?;
        Ok(troubled.iter().any(|container| is_suspect(&self.topology, container)))
    }

    /// The container of a piece that is a suspect block.
    pub fn container_of(&mut self, piece: &Piece) -> Result<Option<&Container>> {
        let Some(BlockId { container: id, .. }) = piece.block() else { return Ok(None) };
        if !self.containers.contains_key(&id) {
            let container: Option<Container> = self.state.get(&Table::Containers.at(id))?;
            self.containers.insert(id, container.filter(|container| is_suspect(&self.topology, container)));
        }
        Ok(self.containers[&id].as_ref())
    }

    /// Shows each piece of a content, and of those within it, with the way down to it. It enters each content once.
    /// It stops when `visit` returns true, and says whether it did.
    pub fn walk(&mut self, top: u64, mut visit: impl FnMut(&mut Self, &[u64], Piece) -> Result<bool>) -> Result<bool> {
        // A file's appends can nest its contents deeply, so this does not recurse.
        let (mut waiting, mut path, mut seen) = (vec![(top, 0)], Vec::new(), HashSet::new());
        while let Some((id, depth)) = waiting.pop() {
            path.truncate(depth);
            path.push(id);
            for piece in self.state.get::<Content>(&Table::Contents.at(id))?.unwrap_or_default().pieces {
                waiting.extend(piece.child().filter(|&child| seen.insert(child)).map(|child| (child, depth + 1)));
                if visit(self, &path, piece)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn is_suspect(topology: &Topology, container: &Container) -> bool {
    container.live_blocks > 0 && topology.healthy_replicas(container) < container.read_quorum()
}
