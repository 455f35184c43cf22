//! Lists the suspect blocks of one content, a page at a time.

use std::collections::BTreeMap;

use o3_proto::*;

use super::suspicion::Suspicion;

const BLOCKS_PER_PAGE: usize = 2048;

pub fn list(suspicion: &mut Suspicion, content: u64, after: Option<BlockId>) -> Result<SuspectBlocks> {
    let after = after.map(|block| (block.container, block.offset));
    let (mut found, mut has_more) = (BTreeMap::<_, SuspectBlock>::new(), false);
    suspicion.walk(content, |suspicion, path, piece| {
        let Some(container) = suspicion.container_of(&piece)?.cloned() else { return Ok(false) };
        // Where each replica either has all the blocks or gives none, the one that is most in use stands for the rest.
        let is_all_or_nothing =
            |replica: &Replica| suspicion.topology.serves(replica) || !suspicion.topology.disk(replica.disk).is_up();
        let offset =
            piece.block().filter(|_| !container.replicas.iter().all(is_all_or_nothing)).map_or(0, |it| it.offset);
        let position = (container.id, offset);
        let is_shorter = |other: &SuspectBlock| other.piece.as_ref().is_some_and(|other| other.length < piece.length);
        if Some(position) > after && found.get(&position).is_none_or(is_shorter) {
            found.insert(position, SuspectBlock { path: path.into(), piece: Some(piece) });
        }
        has_more |= found.len() > BLOCKS_PER_PAGE && found.pop_last().is_some();
        Ok(false)
    })?;

    let mut ids: Vec<_> = found.keys().map(|(container, _)| container).collect();
    ids.dedup();
    let doubted = suspicion.topology.disks().filter(|disk| !disk.is_working());
    Ok(SuspectBlocks {
        containers: ids.into_iter().filter_map(|id| suspicion.containers.remove(id).flatten()).collect(),
        next: found.keys().next_back().filter(|_| has_more).map(|&(container, offset)| BlockId { container, offset }),
        blocks: found.into_values().collect(),
        doubted: doubted.map(|disk| disk.id).collect(),
        given_up: suspicion.state.given_up_disks()?,
    })
}
