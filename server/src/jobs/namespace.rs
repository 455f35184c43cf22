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
pub async fn manage_cluster(node: Arc<Node>) -> Result<Step> {
    let Some(leader) = node.namespace.leading_member() else { return Ok(Next::Heartbeat.into()) };
    Ok(match leader.manage_cluster().await {
        Ok(has_more) => Next::After(if has_more { BRIEF_PAUSE } else { HALF_SECOND }).into(),
        Err(failure) => Step::retry_after(HALF_SECOND, failure),
    })
}

pub async fn take_scheduled_snapshots(node: Arc<Node>) -> Result<Step> {
    let Some(leader) = node.namespace.leading_member() else { return Ok(Next::Heartbeat.into()) };
    Ok(match leader.take_scheduled_snapshots().await {
        Ok(()) => Next::After(2 * HALF_SECOND).into(),
        Err(failure) => Step::retry_after(MINUTE / 2, failure),
    })
}

#[derive(Default)]
pub struct IdleWriterCloser {
    has_waited: bool,
}

impl Job for IdleWriterCloser {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        // After a long outage every writer looks idle, so those that have waited for it get time to renew.
        if !std::mem::replace(&mut self.has_waited, true) {
            return Ok(Next::After(MINUTE).into());
        }
        let Some(leader) = node.namespace.leading_member() else { return Ok(Next::Heartbeat.into()) };
        Ok(Next::After(if leader.close_idle_writers().await? { BRIEF_PAUSE } else { MINUTE }).into())
    }
}

pub async fn trim_log(node: Arc<Node>, disk: u64) -> Result<Step> {
    let Ok(member) = node.namespace.member(disk) else { return Ok(Next::Never.into()) };
    member.trim_log().await;
    Ok(Next::After(HALF_SECOND).into())
}
