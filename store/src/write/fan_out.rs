//! Sends a block or its shards to all of its container's disks, and to another container if too few of them take it.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use o3_datanode::{Record, stripe};
use o3_proto::piece::Source;
use o3_proto::{Container, ErrorKind, MissedCopy, Piece, Replica, Result, WriteBlock};
use tokio::time::{Instant, sleep, timeout_at};

use super::lease::Ticket;
use super::uploader::Uploader;
use crate::cluster::Cluster;

/// With longer and longer pauses, they last until the leader too has seen that a disk is down.
const ATTEMPTS: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(150);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// Once enough disks have a block, the rest get as long again, and this. A disk that misses it is repaired later.
const GRACE: Duration = Duration::from_millis(750);

pub struct Stored {
    _ticket: Ticket,
    pub piece: Piece,
    pub missed: Vec<MissedCopy>,
}

/// It fills in the piece's source.
pub async fn store_block(uploader: &Uploader, mut ticket: Ticket, mut record: Record, piece: Piece) -> Result<Stored> {
    let (data, mut attempts) = (record.data(), 0);
    loop {
        let sent = fan_out(&uploader.cluster, ticket.container(), &record).await;
        if !sent.as_ref().is_ok_and(Vec::is_empty) {
            ticket.retire_lease();
        }
        attempts += 1;
        let has_no_other_disk = || uploader.cluster.namespace.heartbeat_reply().fit <= 1;
        match sent {
            Ok(missed) => {
                let piece = Piece { source: Some(Source::Block(ticket.id)), ..piece };
                return Ok(Stored { _ticket: ticket, piece, missed });
            }
            Err(error) if attempts == ATTEMPTS => return Err(error),
            Err(error) if error.is(ErrorKind::DiskFull) && has_no_other_disk() => return Err(error),
            Err(_) => sleep(RETRY_PAUSE * (attempts - 1)).await,
        }
        ticket = uploader.leases.allocate(ticket.container().scheme, data.len()).await?;
        record = Record::of(ticket.id, 0, &data);
    }
}

/// Returns the replicas that were missed, if enough were written.
async fn fan_out(cluster: &Cluster, container: &Container, record: &Record) -> Result<Vec<MissedCopy>> {
    let shards = &match container.scheme() {
        scheme if scheme.is_erasure_coded() => stripe::encode(scheme, record.id, &record.data())?,
        _ => vec![record.clone()],
    };
    let send = |&Replica { disk, shard, .. }: &Replica| async move {
        let record = &shards[shard as usize];
        let written = match cluster.disks.datanode(disk) {
            Some(local) => local.write(record.clone()).await,
            None => cluster.peers.call(disk, WriteBlock { record: record.bytes().clone() }).await.map(drop),
        };
        (disk, written)
    };
    let mut missing: Vec<u64> = container.replicas.iter().map(|replica| replica.disk).collect();
    let mut sending: FuturesUnordered<_> = container.replicas.iter().map(send).collect();
    let enough = |missing: &[u64]| container.replicas.len() - missing.len() >= container.write_quorum();
    let (started, mut failure) = (Instant::now(), None);
    let mut deadline = started + WRITE_TIMEOUT;
    while let Ok(Some((disk, written))) = timeout_at(deadline, sending.next()).await {
        match written {
            Ok(()) => missing.retain(|&other| other != disk),
            Err(error) => failure = Some(error),
        }
        if enough(&missing) {
            deadline = deadline.min(Instant::now() + started.elapsed() + GRACE);
        }
    }
    missing.iter().for_each(|&disk| cluster.suspects.add(disk));
    if !enough(&missing) {
        return Err(failure.unwrap_or_else(|| ErrorKind::Unavailable.because("the disks are not answering")));
    }
    Ok(missing.into_iter().map(|disk| MissedCopy { container: container.id, disk }).collect())
}
