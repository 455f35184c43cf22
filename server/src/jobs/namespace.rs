//! om's own periodic work. om decides what to do in a round, and these jobs say when.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::Result;

use super::job::{Job, Next, Step};
use crate::node::Node;

/// The leader forgets all heartbeats if it has not managed the cluster for three of these.
const HALF_SECOND: Duration = Duration::from_millis(500);
const MINUTE: Duration = Duration::from_secs(60);
/// Between the rounds of a job that has more to do.
const BRIEF_PAUSE: Duration = Duration::from_millis(25);

/// Chooses the voters, ends the sessions of silent nodes, plans repairs and frees dead contents.
pub struct ClusterManager;

impl Job for ClusterManager {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let Some(leader) = node.namespace.leading_member() else { return Ok(Next::Heartbeat.into()) };
        Ok(Next::After(if leader.manage_cluster().await? { BRIEF_PAUSE } else { HALF_SECOND }).into())
    }

    fn pause_after(&self, _: u32) -> Duration {
        HALF_SECOND
    }
}

pub struct SnapshotScheduler;

impl Job for SnapshotScheduler {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let Some(leader) = node.namespace.leading_member() else { return Ok(Next::Heartbeat.into()) };
        leader.take_scheduled_snapshots().await.map(|()| Next::After(2 * HALF_SECOND).into())
    }

    fn pause_after(&self, _: u32) -> Duration {
        MINUTE / 2
    }
}

pub async fn close_idle_writers(node: Arc<Node>) -> Result<Step> {
    let Some(leader) = node.namespace.leading_member() else { return Ok(Next::Heartbeat.into()) };
    Ok(Next::After(if leader.close_idle_writers().await? { BRIEF_PAUSE } else { MINUTE }).into())
}

/// Holds a disk's id.
pub struct LogTrimmer(pub u64);

impl Job for LogTrimmer {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let Ok(member) = node.namespace.member(self.0) else { return Ok(Next::Never.into()) };
        member.trim_log().await;
        Ok(Next::After(HALF_SECOND).into())
    }
}
