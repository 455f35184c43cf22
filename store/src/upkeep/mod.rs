//! What a node does in the background.

mod contacts;
mod mend;
mod pace;
mod replica_tasks;
mod scrub;

use std::sync::Arc;
use std::time::Duration;

use o3_proto::{Error, ErrorKind, ListHoldings, Result};

pub use self::pace::Pace;
use crate::disks::{self, Disk};
use crate::encryption::follow_master_key;
use crate::node::Node;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub fn start(node: &Arc<Node>) {
    keep_running(node, "tending leases", tend_leases);
    node.is_ready.send_replace(true);
    keep_running(node, "adding and removing disks", disks::follow_list_of_disks);
    keep_running(node, "following the upgrade", crate::upgrade::follow);
    keep_running(node, "finding the master key", follow_master_key);
}

/// Containers are left alone until the node is ready, and so knows that its namespace can be believed.
pub fn start_on_disk(node: &Arc<Node>, disk: &Arc<Disk>) {
    keep_running_on(node, disk, "watching a disk", disks::watch);
    keep_running_on(node, disk, "sweeping containers", |node, disk| {
        when_ready(node.clone(), replica_tasks::run(node, disk))
    });
    keep_running_on(node, disk, "scrubbing", |node, disk| when_ready(node.clone(), scrub::run(node, disk)));
}

async fn when_ready(node: Arc<Node>, job: impl Future<Output = Result<()>>) -> Result<()> {
    let _ = node.is_ready.subscribe().wait_for(|&is_ready| is_ready).await;
    job.await
}

/// The part that has to run before the node is ready, because it finds the others.
pub fn keep_in_touch(node: &Arc<Node>) {
    keep_running(node, "greeting the nodes of --join", contacts::greet_seeds);
    keep_running(node, "following the list of nodes", contacts::follow_catalog);
    keep_running(node, "saving the nodes' addresses", contacts::save);
}

/// Runs a job until it is done, starting it again after each failure.
pub fn keep_running<F: Future<Output = Result<()>> + Send>(
    node: &Arc<Node>,
    doing: &'static str,
    job: impl Fn(Arc<Node>) -> F + Send + 'static,
) {
    let worker = node.clone();
    node.upkeep.lock().spawn(async move {
        let mut failures = Failures::default();
        while let Err(failure) = job(worker.clone()).await {
            failures.pause_after(&worker, doing, failure).await;
        }
    });
}

/// The same, while a disk is in service.
fn keep_running_on<F: Future<Output = Result<()>> + Send + 'static>(
    node: &Arc<Node>,
    disk: &Arc<Disk>,
    doing: &'static str,
    job: fn(Arc<Node>, Arc<Disk>) -> F,
) {
    let disk = disk.clone();
    keep_running(node, doing, move |node| {
        let job = disk.retired.clone().run_until_cancelled_owned(job(node, disk.clone()));
        async { job.await.unwrap_or(Ok(())) }
    });
}

/// Logs a job's failure, unless it is the same as the last or the node is cut off.
#[derive(Default)]
pub struct Failures(Option<Error>);

impl Failures {
    pub async fn pause_after(&mut self, node: &Node, doing: &str, failure: Error) {
        if self.0.as_ref() != Some(&failure) && node.namespace.check_in_touch().is_ok() {
            tracing::warn!("{doing}: {failure}");
        }
        self.0 = Some(failure);
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}

async fn tend_leases(node: Arc<Node>) -> Result<()> {
    let mut heartbeats = node.namespace.watch_heartbeats();
    while heartbeats.changed().await.is_ok() {
        node.tend_leases(&node.namespace.heartbeat_reply()).await?;
    }
    Ok(())
}

pub async fn check_om_is_current(node: &Node, disk: &Disk) -> Result<()> {
    let highest = disk.datanode.highest_container();
    let query = ListHoldings { disk: disk.id, after_container: u64::MAX };
    loop {
        match async { node.namespace.read().await?.ask(query).await }.await {
            Err(error) if error.is(ErrorKind::Unavailable) => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
            holdings => return check_not_behind(highest, holdings?.last_container),
        }
    }
}

/// An om that has forgotten containers would call them garbage.
fn check_not_behind(highest_here: u64, last_issued: u64) -> Result<()> {
    if highest_here <= last_issued {
        return Ok(());
    }
    Err(ErrorKind::InvalidArgument.because(format!(
        "the namespace is older than the data: it knows containers up to {last_issued}, and this node has container {highest_here}"
    )))
}
