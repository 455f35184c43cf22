//! Moves a bucket's blocks to containers of its scheme. All that it needs to go on after a crash is the bucket's mark.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, stream};
use o3_proto::*;

use super::Duty;
use crate::node::Node;
use crate::write::rewrite_blocks;

const MOVES_AT_ONCE: usize = 8;
/// A pass that leaves blocks behind is repeated after a pause, which doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(60));

#[derive(Default)]
pub struct Converter {
    /// By bucket.
    passes: HashMap<u64, Pass>,
}

/// Keys are renamed and written behind a pass, so the work is done only when a whole one finds nothing.
#[derive(Default)]
struct Pass {
    from: Bytes,
    failure: Option<Error>,
    pause: Duration,
    not_before: Option<Instant>,
}

impl Duty for Converter {
    const DOING: &str = "converting a bucket";

    fn cue(heartbeat_reply: &HeartbeatReply, _: u64) -> (u64, u64) {
        (heartbeat_reply.catalog_version, 0)
    }

    async fn round(&mut self, node: &Arc<Node>) -> Result<bool> {
        let catalog = node.namespace.read().await?.catalog().clone();
        self.passes.retain(|&id, _| catalog.bucket_by_id(id).is_ok_and(Bucket::is_converting));
        let buckets: Vec<_> = catalog.all_buckets().filter(|bucket| bucket.is_converting()).collect();
        // One at a time, or two that share content would undo each other's moves for ever.
        let waits = |pass: &Pass| pass.not_before.is_some_and(|time| time > Instant::now());
        match buckets.iter().find(|bucket| !self.passes.get(&bucket.id).is_some_and(waits)) {
            Some(bucket) => self.passes.entry(bucket.id).or_default().step(node, bucket).await?,
            None if buckets.is_empty() => {}
            None => tokio::time::sleep(PAUSES.0).await,
        }
        Ok(!buckets.is_empty())
    }
}

impl Pass {
    async fn step(&mut self, node: &Arc<Node>, bucket: &Bucket) -> Result<()> {
        let batches =
            node.namespace.try_leader(FindUnconverted { bucket: bucket.id, from: self.from.clone() }).await?.batches;
        let Some(last) = batches.last().map(|batch| batch.row.clone()) else {
            if std::mem::take(&mut self.from).is_empty() {
                node.namespace.change(FinishConversion { bucket: bucket.id, conversion: bucket.conversion }).await?;
            } else if let Some(failure) = self.failure.take() {
                if !failure.is(ErrorKind::Raced) {
                    tracing::warn!("converting the bucket {:?}, to be tried again: {failure}", bucket.name);
                }
                self.pause = (2 * self.pause).clamp(PAUSES.0, PAUSES.1);
                self.not_before = Some(Instant::now() + self.pause);
            }
            return Ok(());
        };
        let moves = stream::iter(batches).map(|batch| move_blocks(node, bucket, batch)).buffer_unordered(MOVES_AT_ONCE);
        let failure = moves.fold(None, |failure, outcome| async { failure.or(outcome.err()) }).await;
        // The last row may have more. But what cannot be moved must not hold up the rows after it.
        self.from = if failure.is_some() { [&last[..], &[0]].concat().into() } else { last };
        self.failure = failure.or(self.failure.take());
        Ok(())
    }
}

async fn move_blocks(node: &Arc<Node>, bucket: &Bucket, batch: UnconvertedBlocks) -> Result<()> {
    let written = rewrite_blocks(node, bucket, &batch.pieces).await?;
    written.commit(|_, draft| MoveBlocks { batch: Some(batch), draft }).await.map(drop)
}
