//! What only the leader's node does in the background. All of it is safe to do twice, as it may be across a failover.

mod coalesce;
mod events;
mod expire;
mod trash;

use std::sync::Arc;

use o3_proto::{Pulse, Result, now_ms};

use crate::node::Node;
use crate::upkeep::{Failures, keep_running};

/// Its state lasts while the node leads.
trait Duty: Default + Send + 'static {
    const DOING: &str;

    /// Changes when there may be new work. Until then the duty costs nothing.
    fn cue(pulse: &Pulse, now_ms: u64) -> (u64, u64);

    /// Does some of the work, and returns whether there is more.
    fn round(&mut self, node: &Arc<Node>) -> impl Future<Output = Result<bool>> + Send;
}

pub fn start(node: &Arc<Node>) {
    assign::<expire::Expirer>(node);
    assign::<trash::Emptier>(node);
    assign::<coalesce::Coalescer>(node);
    assign::<events::Couriers>(node);
}

fn assign<D: Duty>(node: &Arc<Node>) {
    keep_running(node, D::DOING, |node| async move {
        let mut pulses = node.namespace.watch_pulse();
        let leads = || node.member.leading_term().is_some();
        while pulses.wait_for(|_| leads()).await.is_ok() {
            tokio::select! {
                () = perform(D::default(), &node) => {}
                _ = pulses.wait_for(|_| !leads()) => {}
            }
        }
        Ok(())
    });
}

async fn perform<D: Duty>(mut duty: D, node: &Arc<Node>) {
    let (mut pulses, mut failures) = (node.namespace.watch_pulse(), Failures::default());
    loop {
        let cue = D::cue(&node.namespace.pulse(), now_ms());
        match duty.round(node).await {
            Ok(true) => tokio::task::yield_now().await,
            Ok(false) => drop(pulses.wait_for(|pulse| D::cue(pulse, now_ms()) != cue).await),
            Err(failure) => failures.pause_after(node, D::DOING, failure).await,
        }
    }
}
