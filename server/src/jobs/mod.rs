//! All that a node does in the background. Each is a [`Job`], and is listed here under the name that operators see.

mod coalescing;
mod contacts;
mod conversion;
mod disk_health;
mod job;
mod lifecycle;
mod namespace;
mod node_state;
mod replica_tasks;
mod scrub;
mod trash;
mod webhooks;

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use self::job::{Job, Runner};
use crate::disks::Disk;
use crate::node::Node;

/// What has to run before the node is ready, since a quorum may depend on it.
pub fn start_early(node: &Arc<Node>, mut opened_disks: UnboundedReceiver<Arc<Disk>>) {
    on_leader(node, "cluster-manager", "", || namespace::manage_cluster);
    on_node(node, "missing-disks", node_state::take_back_missing_disks);
    if node.config.cluster.is_some() {
        on_node(node, "seeds", contacts::greet_seeds);
        on_node(node, "contacts", contacts::follow_catalog);
        on_node(node, "contacts-file", contacts::save);
    }
    let tasks = &mut node.job_tasks.lock();
    let node = node.clone();
    tasks.spawn(async move {
        let mut disks = tokio::task::JoinSet::new();
        while let Some(disk) = opened_disks.recv().await {
            while disks.try_join_next().is_some() {}
            disks.spawn(disk.retired.clone().run_until_cancelled_owned(on_disk(node.clone(), disk)));
        }
    });
}

pub fn start_when_ready(node: &Arc<Node>) {
    on_node(node, "leases", node_state::settle_leases);
    on_node(node, "disk-list", node_state::follow_list_of_disks);
    on_node(node, "upgrade", node_state::raise_format);
    on_node(node, "master-key", node_state::find_master_key);
    on_leader(node, "snapshot-schedules", "", || namespace::take_scheduled_snapshots);
    on_leader(node, "idle-writers", "", namespace::IdleWriterCloser::default);
    on_leader(node, "lifecycle", "expiries", lifecycle::Expirer::default);
    on_leader(node, "trash", "", trash::Emptier::default);
    on_leader(node, "coalescing", "files", coalescing::Coalescer::default);
    on_leader(node, "conversion", "blocks", conversion::Converter::default);
    on_leader(node, "webhooks", "", webhooks::Senders::default);
}

async fn on_disk(node: Arc<Node>, disk: Arc<Disk>) {
    let runner = |name, unit| Runner::new(&node, name, &format!("disk {}", disk.id), unit);
    let once_ready = async {
        node.ready.wait().await;
        tokio::join!(
            runner("replica-tasks", "containers").run(replica_tasks::ReplicaTasks::new(disk.clone())),
            runner("scrub", "containers").run(scrub::Scrubber::new(disk.clone())),
        )
    };
    tokio::join!(
        runner("disk-health", "").run(|node| disk_health::check(node, disk.clone())),
        runner("log-trim", "").run(|node| namespace::trim_log(node, disk.id)),
        once_ready
    );
}

fn on_node(node: &Arc<Node>, name: &str, job: impl Job + 'static) {
    node.job_tasks.lock().spawn(Runner::new(node, name, "", "").run(job));
}

fn on_leader<J: Job + 'static>(node: &Arc<Node>, name: &str, unit: &str, new_job: fn() -> J) {
    node.job_tasks.lock().spawn(Runner::new(node, name, "", unit).run_while_leading(new_job));
}
