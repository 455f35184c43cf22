//! Finds what may not be readable, by the rows and the leader's knowledge of the disks. The disks have the last word.

pub mod blocks;
mod names;
pub mod referrers;

use std::collections::{HashMap, HashSet};

use o3_proto::*;

use crate::Member;
use crate::db::{State, Table};
use crate::plan::{DiskFacts, Health, Topology, repair};

impl Member {
    pub(crate) async fn find_suspects(&self, request: FindSuspects) -> Result<Suspects> {
        self.with_suspicion(request.silent, move |suspicion| {
            if request.from.is_empty() && !suspicion.has_grounds()? {
                return Ok(Suspects::default());
            }
            referrers::find(suspicion, &request.from)
        })
        .await
    }

    pub(crate) async fn list_suspect_blocks(&self, request: ListSuspectBlocks) -> Result<SuspectBlocks> {
        self.with_suspicion(request.silent, move |suspicion| blocks::list(suspicion, request.content, request.after))
            .await
    }

    async fn with_suspicion<T: Send + 'static>(
        &self,
        silent: Vec<u64>,
        search: impl FnOnce(&mut Suspicion) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.current_state().await?;
        let (topology, given_up) = (self.topology(&state)?, state.given_up_disks()?);
        let doubt = |disk: &DiskFacts| {
            let is_silent = silent.contains(&disk.id) || given_up.contains(&disk.id);
            DiskFacts { health: if is_silent { Health::Down } else { disk.health }, ..disk.clone() }
        };
        let topology = Topology::new(topology.disks().map(doubt));
        let search = move || search(&mut Suspicion::new(&state, topology));
        tokio::task::spawn_blocking(search).await.map_err(std::io::Error::from)?
    }
}

impl State {
    pub(crate) fn given_up_disks(&self) -> Result<Vec<u64>> {
        self.scan(Table::GivenUp.key()).map(|row| row.map(|GivenUp { disk, .. }| disk)).collect()
    }
}

/// Tells which containers have too few sound replicas in service.
pub struct Suspicion<'a> {
    state: &'a State,
    topology: Topology,
    /// Those that have been looked at, with their rows if they are suspect.
    containers: HashMap<u64, Option<Container>>,
}

impl<'a> Suspicion<'a> {
    pub fn new(state: &'a State, topology: Topology) -> Self {
        Self { state, topology, containers: HashMap::new() }
    }

    /// Whether any container is suspect, which spares a sound store the search.
    fn has_grounds(&self) -> Result<bool> {
        let troubled = repair::troubled(&self.topology, self.state, |disk| !disk.is_up() || disk.failed)?;
        Ok(troubled.iter().any(|container| is_suspect(&self.topology, container)))
    }

    /// The container of a piece that is a suspect block.
    fn container_of(&mut self, piece: &Piece) -> Result<Option<&Container>> {
        let Some(BlockId { container: id, .. }) = piece.block() else { return Ok(None) };
        if !self.containers.contains_key(&id) {
            let container: Option<Container> = self.state.get(&Table::Containers.at(id))?;
            self.containers.insert(id, container.filter(|container| is_suspect(&self.topology, container)));
        }
        Ok(self.containers[&id].as_ref())
    }

    /// Shows each piece of a content, and of those within it, with the way down to it. It enters each content once.
    /// It stops when `visit` returns true, and says whether it did.
    fn walk(&mut self, top: u64, mut visit: impl FnMut(&mut Self, &[u64], Piece) -> Result<bool>) -> Result<bool> {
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
    container.live_blocks > 0 && topology.strength(container) < container.read_quorum()
}
