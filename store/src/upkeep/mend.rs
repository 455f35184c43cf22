//! Makes this node's copy of a sealed container whole, with the blocks that other nodes have.

use std::sync::Arc;

use futures::{StreamExt, stream};
use o3_datanode::{ContainerFile, Record};
use o3_proto::{BlockId, Chore, ErrorKind, FinishChores, FinishedChore, LiveBlock, ReadBlock, Result};

use crate::node::{Node, blocking};

const BLOCKS_AT_ONCE: usize = 4;
const GIVE_UP_AFTER_BLOCKS: usize = 64;

pub async fn mend(node: &Arc<Node>, chore: Chore) -> Result<()> {
    let (container, holding) = (chore.container, node.holding(chore.container).await?);
    let Some(record) = holding.record.filter(|record| record.is_sealed()) else { return Ok(()) };
    node.containers.insert(container, Arc::new(record));
    let datanode = node.datanode.clone();
    let file = Arc::new(blocking(move || datanode.open_container(container)).await?);

    let mend_one = |block| node.pace.politely(mend_block(node, file.clone(), container, block));
    let mut outcomes = stream::iter(holding.live).map(mend_one).buffer_unordered(BLOCKS_AT_ONCE);
    let (mut lost, mut unreached_in_a_row) = (Ok(()), 0);
    while let Some(outcome) = outcomes.next().await {
        let unreached = outcome.as_ref().is_err_and(|error| error.is(ErrorKind::Unavailable));
        unreached_in_a_row = if unreached { unreached_in_a_row + 1 } else { 0 };
        match outcome {
            // One block that no node can give is no reason to go without the rest.
            Err(error) if error.is(ErrorKind::Damaged) || (unreached && unreached_in_a_row < GIVE_UP_AFTER_BLOCKS) => {
                lost = Err(error)
            }
            outcome => outcome?,
        }
    }
    let written = file.clone();
    blocking(move || written.sync()).await.and(lost)?;

    let finished = FinishedChore { container, revision: chore.revision, mended: true };
    node.namespace.change(FinishChores { node: node.peers.me(), chores: vec![finished] }).await.map(drop)
}

async fn mend_block(node: &Arc<Node>, file: Arc<ContainerFile>, container: u64, block: LiveBlock) -> Result<()> {
    let checked = file.clone();
    let Err(flaw) = blocking(move || checked.verify(block)).await else { return Ok(()) };
    let id = BlockId { container, offset: block.offset };
    let whole = ReadBlock { block: Some(id), block_length: block.length, start: 0, end: block.length };
    let data = node.read_elsewhere(whole, flaw).await?;
    blocking(move || file.write(&Record::of(id, &data))).await
}
