//! What only the leader's node does in the background. All of it is safe to do twice, as it may be across a failover.

mod coalesce;
mod convert;
mod events;
mod expire;
mod trash;

use std::sync::Arc;
use std::time::Duration;

use o3_proto::{HeartbeatReply, Result, now_ms};

use crate::node::Node;
use crate::upkeep::{Failures, keep_running};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

/// Its state lasts while the node leads.
trait Duty: Default + Send + 'static {
    const DOING: &str;

    /// Changes when there may be new work. Until then the duty costs nothing.
    fn cue(heartbeat_reply: &HeartbeatReply, now_ms: u64) -> (u64, u64);

    /// Does some of the work, and returns whether there is more.
    fn round(&mut self, node: &Arc<Node>) -> impl Future<Output = Result<bool>> + Send;
}

pub fn start(node: &Arc<Node>) {
    assign::<expire::Expirer>(node);
    assign::<trash::Emptier>(node);
    assign::<coalesce::Coalescer>(node);
    assign::<convert::Converter>(node);
    assign::<events::Couriers>(node);
}

fn assign<D: Duty>(node: &Arc<Node>) {
    keep_running(node, D::DOING, |node| async move {
        loop {
            until_leading_is(true, &node).await;
            tokio::select! {
                () = perform(D::default(), &node) => {}
                () = until_leading_is(false, &node) => {}
            }
        }
    });
}

/// By the clock, since a leader that is cut off gets no heartbeat reply.
async fn until_leading_is(wanted: bool, node: &Node) {
    while node.namespace.leading().is_some() != wanted {
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

async fn perform<D: Duty>(mut duty: D, node: &Arc<Node>) {
    let (mut heartbeats, mut failures) = (node.namespace.watch_heartbeats(), Failures::default());
    loop {
        let cue = D::cue(&node.namespace.heartbeat_reply(), now_ms());
        match duty.round(node).await {
            Ok(true) => tokio::task::yield_now().await,
            Ok(false) => drop(heartbeats.wait_for(|heartbeat_reply| D::cue(heartbeat_reply, now_ms()) != cue).await),
            Err(failure) => failures.pause_after(node, D::DOING, failure).await,
        }
    }
}
