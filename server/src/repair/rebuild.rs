//! Makes a disk's replica of a closed container whole, from the copies or the shards that other disks have.

use std::sync::Arc;

use futures::{StreamExt, stream};
use o3_datanode::{ContainerFile, Record};
use o3_proto::*;

use crate::blocking::blocking;
use crate::disks::Disk;
use crate::node::Node;

const BLOCKS_AT_ONCE: usize = 4;
const GIVE_UP_AFTER_BLOCKS: usize = 64;

pub async fn rebuild(node: &Arc<Node>, disk: &Disk, task: ReplicaTask) -> Result<()> {
    let (container, holding) = (task.container, node.holding(disk, task.container).await?);
    let Some(record) = holding.record.filter(|record| record.is_closed()) else { return Ok(()) };
    let (shard, record) = (record.replica_on(disk.id).map_or(0, |replica| replica.shard), Arc::new(record));
    let datanode = disk.datanode.clone();
    let file = Arc::new(blocking(move || datanode.open_container(container)).await?);

    let rebuild_one =
        |block| node.store.pace().politely(rebuild_block(node, file.clone(), record.clone(), shard, block));
    let mut outcomes = stream::iter(holding.live).map(rebuild_one).buffer_unordered(BLOCKS_AT_ONCE);
    let (mut lost, mut unreached_in_a_row) = (Ok(()), 0);
    while let Some(outcome) = outcomes.next().await {
        let unreached = outcome.as_ref().is_err_and(|error| error.is(ErrorKind::Unavailable));
        unreached_in_a_row = if unreached { unreached_in_a_row + 1 } else { 0 };
        match outcome {
            // It has been freed since the work began.
            Err(error) if error.is(ErrorKind::Raced) => {}
            // One block that no disk can give is no reason to go without the rest.
            Err(error) if error.is(ErrorKind::Damaged) || (unreached && unreached_in_a_row < GIVE_UP_AFTER_BLOCKS) => {
                lost = Err(error)
            }
            outcome => outcome?,
        }
    }
    let written = file.clone();
    blocking(move || written.sync()).await.and(lost)?;

    let finished = FinishedReplicaTask { container, revision: task.revision, repaired: true, shard };
    node.namespace.change(FinishReplicaTasks { disk: disk.id, replica_tasks: vec![finished] }).await.map(drop)
}

async fn rebuild_block(
    node: &Arc<Node>,
    file: Arc<ContainerFile>,
    container: Arc<Container>,
    shard: u32,
    live: LiveBlock,
) -> Result<()> {
    let (checked, scheme) = (file.clone(), container.scheme());
    if blocking(move || checked.verify(live, scheme, shard)).await.is_ok() {
        return Ok(());
    }
    let id = BlockId { container: container.id, offset: live.offset };
    let data = node.store.read_shard(container, live, shard).await?;
    blocking(move || file.write(&Record::of(id, shard, &data))).await
}
