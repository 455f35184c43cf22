//! Searches for unreadable data with the leader's knowledge of the disks.

use o3_proto::{FindSuspects, ListSuspectBlocks, Result, SuspectBlocks, Suspects};

use crate::member::Member;
use crate::namespace::lost::suspicion::Suspicion;
use crate::namespace::lost::{referrers, suspect_blocks};
use crate::plan::{DiskFacts, Health, Topology};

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
        let ListSuspectBlocks { content, after, silent } = request;
        self.with_suspicion(silent, move |suspicion| suspect_blocks::list(suspicion, content, after)).await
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
