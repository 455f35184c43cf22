//! Which of a block's replicas to trust, and what to make of one that fails.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use o3_datanode::Fetch;
use o3_proto::{BlockId, Error, ErrorKind, ReadBlock, Replica, ReportDamage, Result};

use crate::cluster::Cluster;

const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Best first. Even the last are asked, since a record names its block and shard, and so cannot mislead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Preference {
    Local,
    Remote,
    Unsound,
    Away,
}

impl Cluster {
    pub(super) fn preference(&self, replica: &Replica) -> Preference {
        let disk = replica.disk;
        let is_local = self.peers.is_local(disk);
        let is_away = if is_local {
            self.disks.datanode(disk).is_none()
        } else {
            self.namespace.heartbeat_reply().away.contains(&disk)
        };
        if is_away || self.suspects.contains(disk) {
            Preference::Away
        } else if !replica.is_sound() {
            Preference::Unsound
        } else if is_local {
            Preference::Local
        } else {
            Preference::Remote
        }
    }

    pub(super) async fn read_replica(
        self: &Arc<Self>,
        replica: Replica,
        request: ReadBlock,
        fetches: &[Fetch],
    ) -> Result<Bytes> {
        let read = match self.disks.datanode(replica.disk) {
            Some(datanode) => datanode.read(request, fetches).await,
            None => Box::pin(self.peers.call_within(READ_TIMEOUT, replica.disk, request)).await.map(|reply| reply.data),
        };
        read.inspect_err(|failure| match failure.kind() {
            ErrorKind::Damaged if replica.is_sound() => {
                self.report_damage(replica.disk, request.block.unwrap_or_default(), failure.clone())
            }
            ErrorKind::Damaged => {}
            _ => self.suspects.add(replica.disk),
        })
    }

    fn report_damage(self: &Arc<Self>, disk: u64, id: BlockId, failure: Error) {
        let cluster = self.clone();
        tokio::spawn(async move {
            // The replica or the block may simply have moved since it was looked up.
            if cluster.look_up(id.container, Some(id.offset)).await?.replica_on(disk).is_some_and(Replica::is_sound) {
                tracing::error!("on disk {disk}, {failure}");
                cluster.namespace.change(ReportDamage { container: id.container, disk }).await?;
            }
            Result::<()>::Ok(())
        });
    }
}
