//! Moves a bucket's blocks to containers of its scheme. All that it needs to go on after a crash is the bucket's mark.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, stream};
use o3_proto::*;

use super::job::{Job, Next, Step};
use crate::node::Node;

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
    /// Why the last whole pass left blocks behind.
    setback: Option<Error>,
    pause: Duration,
    not_before: Option<Instant>,
}

impl Job for Converter {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let catalog = node.catalog().await?;
        self.passes.retain(|&id, _| catalog.bucket_by_id(id).is_ok_and(Bucket::is_converting));
        let buckets: Vec<_> = catalog.all_buckets().filter(|bucket| bucket.is_converting()).collect();
        // One at a time, or two that share content would undo each other's moves for ever.
        let waits = |pass: &Pass| pass.not_before.is_some_and(|time| time > Instant::now());
        let (done, next) = match buckets.iter().find(|bucket| !self.passes.get(&bucket.id).is_some_and(waits)) {
            Some(bucket) => (self.passes.entry(bucket.id).or_default().step(node, bucket).await?, Next::Now),
            None if buckets.is_empty() => (0, Next::CatalogChange),
            None => (0, Next::After(PAUSES.0)),
        };
        Ok(Step { next, done, left: None, setback: self.passes.values().find_map(|pass| pass.setback.clone()) })
    }
}

impl Pass {
    /// Returns how many blocks it moved.
    async fn step(&mut self, node: &Arc<Node>, bucket: &Bucket) -> Result<u64> {
        let batches =
            node.namespace.try_leader(FindUnconverted { bucket: bucket.id, from: self.from.clone() }).await?.batches;
        let Some(last) = batches.last().map(|batch| batch.row.clone()) else {
            if std::mem::take(&mut self.from).is_empty() {
                node.namespace.change(FinishConversion { bucket: bucket.id, conversion: bucket.conversion }).await?;
            } else if let Some(failure) = self.failure.take() {
                let failure = failure.context(format_args!("the bucket {:?}", bucket.name));
                self.setback = Some(failure).filter(|failure| !failure.is(ErrorKind::Raced));
                self.pause = (2 * self.pause).clamp(PAUSES.0, PAUSES.1);
                self.not_before = Some(Instant::now() + self.pause);
            } else {
                self.setback = None;
            }
            return Ok(0);
        };
        let moves = stream::iter(batches).map(|batch| move_blocks(node, bucket, batch)).buffer_unordered(MOVES_AT_ONCE);
        let outcomes: Vec<_> = moves.collect().await;
        let failure = outcomes.iter().find_map(|outcome| outcome.clone().err());
        // The last row may have more. But what cannot be moved must not hold up the rows after it.
        self.from = if failure.is_some() { [&last[..], &[0]].concat().into() } else { last };
        self.failure = failure.or(self.failure.take());
        Ok(outcomes.into_iter().flatten().sum())
    }
}

async fn move_blocks(node: &Arc<Node>, bucket: &Bucket, batch: UnconvertedBlocks) -> Result<u64> {
    let (written, count) = (node.store.rewrite_blocks(bucket, &batch.pieces).await?, batch.pieces.len() as u64);
    written.commit(|_, draft| MoveBlocks { batch: Some(batch), draft }).await.map(|_| count)
}
