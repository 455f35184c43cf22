//! Where a block's slots are, which to trust, and what to make of one that fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use o3_proto::{Container, Error, ErrorKind, GetContainer, ReportDamage, Result, Slot};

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
    pub(super) fn standing(&self, slot: &Slot) -> Standing {
        let (node, disk) = (self.node, slot.disk);
        let is_local = node.peers.is_local(disk);
        let is_away =
            if is_local { node.disks.get(disk).is_none() } else { node.namespace.pulse().away.contains(&disk) };
        if is_away || node.suspects.contains(disk) {
            Standing::Away
        } else if !slot.is_sound() {
            Standing::Unsound
        } else if is_local {
            Standing::Local
        } else {
            Standing::Remote
        }
    }

    /// One that can be counted on for a shard. Equals take turns by block, so that each disk caches its own share.
    pub(super) fn best_slot(&self, shard: u32) -> Option<&Slot> {
        let slots = self.container.slots.iter().filter(|slot| slot.shard == shard);
        let turn = |slot: &Slot| crc_fast::crc32_iscsi(&self.id.offset.wrapping_mul(2 * slot.disk + 1).to_le_bytes());
        let (standing, slot) =
            slots.map(|slot| (self.standing(slot), slot)).min_by_key(|&(standing, slot)| (standing, turn(slot)))?;
        (standing <= Standing::Remote).then_some(slot)
    }

    pub(super) async fn read_slot(&self, slot: Slot, span: &Span) -> Result<Bytes> {
        let (node, request) = (self.node, self.request(span));
        let read = match node.disks.get(slot.disk) {
            Some(disk) => disk.datanode.read(request, self.fetches).await,
            None => Box::pin(node.peers.call_within(READ_TIMEOUT, slot.disk, request)).await.map(|reply| reply.data),
        };
        read.inspect_err(|failure| match failure.kind() {
            ErrorKind::Damaged if slot.is_sound() => self.report_damage(slot.disk, failure.clone()),
            ErrorKind::Damaged => {}
            _ => node.suspects.add(slot.disk),
        })
    }

    fn report_damage(&self, disk: u64, failure: Error) {
        let (node, id) = (self.node.clone(), self.id);
        tokio::spawn(async move {
            // The slot or the block may simply have moved since it was looked up.
            if node.look_up(id.container, Some(id.offset)).await?.slot_on(disk).is_some_and(Slot::is_sound) {
                tracing::error!("on disk {disk}, {failure}");
                node.namespace.change(ReportDamage { container: id.container, disk }).await?;
            }
            Result::<()>::Ok(())
        });
    }
}
