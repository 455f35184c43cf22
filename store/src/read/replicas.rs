//! Where a block's replicas are, which to trust, and what to make of one that fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use o3_proto::{Container, Error, ErrorKind, GetContainer, Replica, ReportDamage, Result};

use super::block::{Block, Span};
use crate::node::Node;

/// After this a container is looked up again, since it may have been repaired, or moved nearer.
const FRESH_FOR: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Best first. Even the last are asked, since a record names its block and shard, and so cannot mislead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Local,
    Remote,
    Unsound,
    Away,
}

impl Node {
    pub(super) async fn container(&self, id: u64) -> Result<Arc<Container>> {
        match self.containers.get(&id) {
            Some((known, at)) if at.elapsed() < FRESH_FOR => Ok(known),
            known => Box::pin(self.look_up(id, None)).await.or_else(|error| known.map(|(old, _)| old).ok_or(error)),
        }
    }

    /// With an offset, it fails as `Raced` unless the block there is live.
    pub(super) async fn look_up(&self, container: u64, offset: Option<u64>) -> Result<Arc<Container>> {
        let found = Arc::new(self.namespace.read().await?.ask(GetContainer { container, offset }).await?);
        self.containers.insert(container, (found.clone(), Instant::now()));
        Ok(found)
    }
}

impl Block<'_> {
    pub(super) fn standing(&self, replica: &Replica) -> Standing {
        let (node, disk) = (self.node, replica.disk);
        let is_local = node.peers.is_local(disk);
        let is_away = if is_local {
            node.disks.get(disk).is_none()
        } else {
            node.namespace.heartbeat_reply().away.contains(&disk)
        };
        if is_away || node.suspects.contains(disk) {
            Standing::Away
        } else if !replica.is_sound() {
            Standing::Unsound
        } else if is_local {
            Standing::Local
        } else {
            Standing::Remote
        }
    }

    /// One that can be counted on for a shard. Equals take turns by block, so that each disk caches its own share.
    pub(super) fn best_replica(&self, shard: u32) -> Option<&Replica> {
        let replicas = self.container.replicas.iter().filter(|replica| replica.shard == shard);
        let turn =
            |replica: &Replica| crc_fast::crc32_iscsi(&self.id.offset.wrapping_mul(2 * replica.disk + 1).to_le_bytes());
        let (standing, replica) = replicas
            .map(|replica| (self.standing(replica), replica))
            .min_by_key(|&(standing, replica)| (standing, turn(replica)))?;
        (standing <= Standing::Remote).then_some(replica)
    }

    pub(super) async fn read_replica(&self, replica: Replica, span: &Span) -> Result<Bytes> {
        let (node, request) = (self.node, self.request(span));
        let read = match node.disks.get(replica.disk) {
            Some(disk) => disk.datanode.read(request, self.fetches).await,
            None => Box::pin(node.peers.call_within(READ_TIMEOUT, replica.disk, request)).await.map(|reply| reply.data),
        };
        read.inspect_err(|failure| match failure.kind() {
            ErrorKind::Damaged if replica.is_sound() => self.report_damage(replica.disk, failure.clone()),
            ErrorKind::Damaged => {}
            _ => node.suspects.add(replica.disk),
        })
    }

    fn report_damage(&self, disk: u64, failure: Error) {
        let (node, id) = (self.node.clone(), self.id);
        tokio::spawn(async move {
            // The replica or the block may simply have moved since it was looked up.
            if node.look_up(id.container, Some(id.offset)).await?.replica_on(disk).is_some_and(Replica::is_sound) {
                tracing::error!("on disk {disk}, {failure}");
                node.namespace.change(ReportDamage { container: id.container, disk }).await?;
            }
            Result::<()>::Ok(())
        });
    }
}
