//! Reads a range of a block: from just the replicas that have it, and if one of those fails, from any k.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use o3_datanode::{CHUNK_BYTES, Datanode, Fetch, READ_STEP_BYTES, stripe};
use o3_proto::limits::MAX_BLOCK_BYTES;
use o3_proto::*;
use tokio::time::{sleep, timeout};

use super::replicas::Preference;
use crate::cluster::Cluster;

const REMOTE_STEP_BYTES: usize = 1 << 20;
/// A disk that has not answered by then is not waited for alone.
const HEDGE_AFTER: Duration = Duration::from_millis(250);
/// Longer where the other way to the bytes costs more, so that a busy disk does not set off yet more reads.
const COSTLY_HEDGE_AFTER: Duration = Duration::from_secs(1);

pub struct Block<'a> {
    pub cluster: &'a Arc<Cluster>,
    /// As it was last looked up.
    pub container: Arc<Container>,
    pub id: BlockId,
    pub length: usize,
    /// What `read_ahead` gave.
    pub fetches: &'a [Fetch],
}

/// A range of one shard.
struct Span {
    shard: u32,
    range: Range<usize>,
}

impl<'a> Block<'a> {
    pub async fn of(cluster: &'a Arc<Cluster>, piece: &Piece) -> Result<Self> {
        let id = piece.block().ok_or_else(|| ErrorKind::Internal.because("the content is of a later release"))?;
        let (container, length) = (cluster.container(id.container).await?, piece.stored_length() as usize);
        Ok(Self { cluster, container, id, length, fetches: &[] })
    }

    /// How much is best read at once. Shards that are remote come in parallel, and lost ones are rebuilt together.
    pub fn step_bytes(&self) -> usize {
        let at_hand = |replica: &Replica| {
            replica.shard < self.data_shards() && self.cluster.preference(replica) == Preference::Local
        };
        match self.container.count_replicas(at_hand) >= self.container.read_quorum() {
            true => READ_STEP_BYTES,
            false if self.data_shards() > 1 => MAX_BLOCK_BYTES,
            false => REMOTE_STEP_BYTES,
        }
    }

    /// Starts on a range that will soon be read, as far as this node's disks have it.
    pub fn read_ahead(&self, range: Range<usize>) -> Vec<Fetch> {
        let start = |span: &Span| self.local_datanode(span)?.read_ahead(self.request(span));
        self.spans(range).iter().filter_map(start).collect()
    }

    /// Verified bytes, in a part for each shard.
    pub async fn read(&mut self, range: Range<usize>) -> Result<Vec<Bytes>> {
        self.read_spans(&self.spans(range)).await
    }

    /// All that a replica with this shard should have.
    pub async fn read_shard(&mut self, shard: u32) -> Result<Bytes> {
        let length = self.shard_bytes();
        match self.read_spans(&[Span { shard, range: 0..length }]).await {
            Err(error) if error.is(ErrorKind::Damaged) && length > CHUNK_BYTES => {}
            whole => return Ok(whole?.remove(0)),
        }
        // The replicas may be damaged in different chunks.
        let mut chunks = Vec::new();
        for start in (0..length).step_by(CHUNK_BYTES) {
            chunks.extend(self.read_spans(&[Span { shard, range: start..length.min(start + CHUNK_BYTES) }]).await?);
        }
        Ok(chunks.concat().into())
    }

    /// A range with no check at all, for a caller that has its own. Gives nothing unless it is at hand in memory.
    pub fn peek(&self, range: Range<usize>) -> Option<Bytes> {
        let [span] = &self.spans(range)[..] else { return None };
        self.local_datanode(span)?.peek(self.request(span), self.fetches)
    }

    fn local_datanode(&self, span: &Span) -> Option<Arc<Datanode>> {
        self.cluster.disks.datanode(self.best_replica(span.shard)?.disk)
    }

    fn request(&self, span: &Span) -> ReadBlock {
        let (start, end) = (span.range.start as u32, span.range.end as u32);
        ReadBlock { block: Some(self.id), block_length: self.shard_bytes() as u32, start, end, shard: span.shard }
    }

    /// One that can be counted on for a shard. Equals take turns by block, so that each disk caches its own share.
    fn best_replica(&self, shard: u32) -> Option<&Replica> {
        let replicas = self.container.replicas.iter().filter(|replica| replica.shard == shard);
        let turn = |disk: u64| crc_fast::crc32_iscsi(&self.id.offset.wrapping_mul(2 * disk + 1).to_le_bytes());
        let ranked = replicas.map(|replica| (self.cluster.preference(replica), replica));
        let (preference, replica) = ranked.min_by_key(|&(preference, replica)| (preference, turn(replica.disk)))?;
        (preference <= Preference::Remote).then_some(replica)
    }

    fn read_replica(&self, replica: Replica, span: &Span) -> impl Future<Output = Result<Bytes>> {
        self.cluster.read_replica(replica, self.request(span), self.fetches)
    }

    fn data_shards(&self) -> u32 {
        self.container.scheme().data_shards
    }

    fn shard_bytes(&self) -> usize {
        self.container.scheme().shard_bytes(self.length)
    }

    fn spans(&self, range: Range<usize>) -> Vec<Span> {
        let size = self.shard_bytes();
        let span = |shard: usize| Span {
            shard: shard as u32,
            range: range.start.saturating_sub(shard * size)..size.min(range.end - shard * size),
        };
        (range.start / size..range.end.div_ceil(size)).map(span).collect()
    }

    /// Fails as `Raced` if the block is no longer live.
    async fn read_spans(&mut self, spans: &[Span]) -> Result<Vec<Bytes>> {
        let failed_disk = match self.read_directly(spans).await {
            Ok(parts) => return Ok(parts),
            Err(disk) => disk,
        };
        Box::pin(async {
            if let Ok(parts) = self.read_around(spans, failed_disk).await {
                return Ok(parts);
            }
            self.container = self.cluster.look_up(self.id.container, Some(self.id.offset)).await?;
            self.read_around(spans, None).await
        })
        .await
    }

    /// The error is the disk that failed, if any was asked.
    async fn read_directly(&self, spans: &[Span]) -> Result<Vec<Bytes>, Option<u64>> {
        let replicas: Vec<&Replica> =
            spans.iter().map(|span| self.best_replica(span.shard).ok_or(None)).collect::<Result<_, _>>()?;
        let read = |(replica, span): (&'_ Replica, _)| {
            let (replica, is_cheap) = (*replica, self.data_shards() == 1 && !self.cluster.peers.is_local(replica.disk));
            async move {
                let patience = if is_cheap { HEDGE_AFTER } else { COSTLY_HEDGE_AFTER };
                let Ok(read) = timeout(patience, self.read_replica(replica, span)).await else {
                    self.cluster.suspects.add(replica.disk);
                    return Err(Some(replica.disk));
                };
                read.map_err(|_| Some(replica.disk))
            }
        };
        try_join_all(replicas.into_iter().zip(spans).map(read)).await
    }

    /// Reads one range of enough shards, and works out those that are wanted and did not come.
    async fn read_around(&self, spans: &[Span], failed_disk: Option<u64>) -> Result<Vec<Bytes>> {
        let unit = if self.data_shards() > 1 { SHARD_UNIT_BYTES } else { 1 };
        let start = spans.iter().map(|span| span.range.start).min().unwrap_or(0) / unit * unit;
        let end = spans.iter().map(|span| span.range.end).max().unwrap_or(0).next_multiple_of(unit);
        let shards: Vec<_> = self.gather(start..end, spans, failed_disk).await?.into_iter().collect();
        let part = |span: &Span| {
            let bytes = match shards.iter().find(|(shard, _)| *shard == span.shard) {
                Some((_, bytes)) => bytes.clone(),
                None => stripe::rebuild(self.container.scheme(), &shards, span.shard)?,
            };
            Ok(bytes.slice(span.range.start - start..span.range.end - start))
        };
        spans.iter().map(part).collect()
    }

    /// The range of the wanted shards, or else of exactly k. One more replica is asked for each that fails or is slow.
    async fn gather(
        &self,
        range: Range<usize>,
        spans: &[Span],
        failed_disk: Option<u64>,
    ) -> Result<BTreeMap<u32, Bytes>> {
        let (needed, mut untried) = (self.container.read_quorum(), self.container.replicas.clone());
        let is_wanted = |shard: u32| spans.iter().any(|span| span.shard == shard);
        untried.sort_by_cached_key(|replica| {
            let preference = self.cluster.preference(replica);
            let has_failed = Some(replica.disk) == failed_disk;
            let doubt = preference.max(Preference::Remote);
            (has_failed, doubt, !is_wanted(replica.shard), preference, rand::random::<u8>())
        });
        let ask = |replica: Replica| {
            let span = Span { shard: replica.shard, range: range.clone() };
            async move { (replica, self.read_replica(replica, &span).await) }
        };
        let (mut shards, mut asking, mut hedges) = (BTreeMap::new(), FuturesUnordered::new(), 0);
        let mut failure = ErrorKind::Damaged.because("it has too few replicas");
        while shards.len() < needed && !spans.iter().all(|span| shards.contains_key(&span.shard)) {
            while shards.len() + asking.len() < needed + hedges
                && let Some(next) = untried.iter().position(|replica| !shards.contains_key(&replica.shard))
            {
                asking.push(ask(untried.remove(next)));
            }
            tokio::select! {
                biased;
                reply = asking.next() => match reply {
                    Some((replica, Ok(bytes))) => drop(shards.insert(replica.shard, bytes)),
                    // A replica that was not reached may be sound, so it is worth the client's trying again.
                    Some((_, Err(error))) if failure.is(ErrorKind::Damaged) => failure = error,
                    Some((_, Err(_))) => {}
                    None if needed == 1 => return Err(failure),
                    None => return Err(self.shortage(shards.len(), failure)),
                },
                () = sleep(HEDGE_AFTER), if hedges < self.container.replicas.len() => hedges += 1,
            }
        }
        Ok(shards)
    }

    fn shortage(&self, found: usize, failure: Error) -> Error {
        let (scheme, container, needed) = (self.container.scheme(), self.id.container, self.data_shards());
        let fate = if failure.is(ErrorKind::Damaged) { "lost" } else { "away" };
        failure.context(format!(
            "too many shards are {fate}: a {scheme} block of container {container} needs {needed}, and {found} can be read"
        ))
    }
}
