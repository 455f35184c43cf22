//! `o3 admin`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use futures::TryStreamExt;
use o3_s3gateway::admin::api::*;

use super::show::{Record, Show};
use super::{Run, Server, registry};
use crate::{offline, output, units};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the nodes, the leader, the capacity and what is left to repair
    Status {
        /// Return only once every node is up, the voters are in place and all data is at full strength
        #[arg(long)]
        wait_healthy: bool,
        /// How long to wait
        #[arg(long, default_value = "5m", value_name = "TIME", requires = "wait_healthy")]
        timeout: units::Time,
    },
    /// Move a node's data and vote to others, and then forget it
    Decommission {
        #[command(flatten)]
        named: Named,
        /// Return only once it has left
        #[arg(long)]
        wait: bool,
    },
    /// Give a node no new data, and do not rebuild its data while it is away
    Maintenance(Named),
    /// End a node's maintenance, or cancel its decommissioning
    Activate(Named),
    /// Manage the named keys that objects can be encrypted with
    #[command(subcommand)]
    Key(registry::KeyCommand),
    /// Manage the addresses that buckets can send events to
    #[command(subcommand)]
    Webhook(registry::WebhookCommand),
    /// Check the namespace, and read every copy of all data
    Fsck,
    /// Save the namespace, with every secret key, to a new file
    Backup { file: PathBuf },
    /// With all nodes stopped: make this one the only voter, of a backup's namespace or of its own copy
    Restore {
        #[command(flatten)]
        folder: offline::Folder,
        /// A backup. All that was written after it is erased
        file: Option<PathBuf>,
    },
    /// On each other stopped node after a restore: set its namespace aside, and keep its data
    Rejoin(offline::Folder),
}

#[derive(clap::Args)]
pub struct Named {
    /// Its id, or its cluster address
    node: String,
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        let set = |named: Named, state| SetNodeState { node: named.node, state };
        match self {
            Self::Status { wait_healthy: false, .. } => server.show(GetStatus {}),
            Self::Status { timeout, .. } => {
                let status = wait_for(server, timeout.0, |status| status.healthy)?;
                server.print(&status)?;
                ensure!(status.healthy, "the cluster is not healthy after {timeout}: {}", status.problems.join("; "));
                Ok(())
            }
            Self::Decommission { named, wait } => {
                let leaving = server.call(set(named, NodeState::Leaving))?;
                server.print(&leaving)?;
                if wait { wait_until_gone(server, &leaving) } else { Ok(()) }
            }
            Self::Maintenance(named) => server.show(set(named, NodeState::Maintenance)),
            Self::Activate(named) => server.show(set(named, NodeState::Active)),
            Self::Key(command) => command.run(server),
            Self::Webhook(command) => command.run(server),
            Self::Fsck => {
                let findings = server.call_within(Duration::MAX, Fsck {})?;
                server.print(&findings)?;
                ensure!(findings.clean, "the store is not clean");
                Ok(())
            }
            Self::Backup { file } => {
                back_up(server, &file).with_context(|| format!("cannot back up to {}", file.display()))
            }
            Self::Restore { folder, file } => offline::restore(folder, file.as_deref()),
            Self::Rejoin(folder) => offline::rejoin(folder),
        }
    }
}

/// Returns the first status that is as wanted, or else the last. A node may be starting, or have no quorum yet.
fn wait_for(server: &Server, limit: Duration, wanted: impl Fn(&ClusterStatus) -> bool) -> Result<ClusterStatus> {
    let started = Instant::now();
    loop {
        let status = server.call(GetStatus {});
        let may_change = match &status {
            Ok(status) => !wanted(status),
            Err(error) => error.downcast_ref().is_some_and(ofs_client::Error::is_transient),
        };
        if !may_change || started.elapsed() > limit {
            return status;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn wait_until_gone(server: &Server, leaving: &NodeInfo) -> Result<()> {
    let state_in =
        |status: &ClusterStatus| status.nodes.iter().find(|node| node.id == leaving.id).map(|node| node.state);
    loop {
        let status = wait_for(server, Duration::from_secs(10), |status| state_in(status) != Some(NodeState::Leaving));
        let status = status.context("cannot tell whether it has left: ask a node that stays")?;
        match state_in(&status) {
            None => return Ok(()),
            Some(NodeState::Leaving) => output::remark(&format!("still waiting: {}", status.problems.join("; "))),
            Some(_) => bail!("node {} is no longer being decommissioned", leaving.id),
        }
    }
}

/// The file appears only when it is whole.
fn back_up(server: &Server, path: &Path) -> Result<()> {
    ensure!(!path.exists(), "it exists already");
    let (client, partial) = (server.client()?, path.with_added_extension("partial"));
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&partial)
        .with_context(|| partial.display().to_string())?;
    let download = server.runtime.block_on(async {
        let mut chunks = std::pin::pin!(client.post_for_stream(BACKUP_PATH).await?);
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk)?;
        }
        file.sync_all()?;
        std::fs::rename(&partial, path)?;
        anyhow::Ok(o3_proto::disk::sync_parent(path)?)
    });
    download.inspect_err(|_| drop(std::fs::remove_file(&partial)))?;
    server.print(&Done {})
}

impl Record for NodeInfo {
    const FIELDS: &[&str] = &["Node", "Address", "Status", "Roles", "Rack", "Stored", "Free", "Capacity", "Version"];

    fn values(&self) -> Vec<String> {
        let state = match self.state {
            NodeState::Active => None,
            NodeState::Maintenance => Some("maintenance"),
            NodeState::Leaving => Some("leaving"),
        };
        let status = [Some(if self.up { "up" } else { "down" }), self.voter.then_some("voter"), state];
        let status = status.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let mut values =
            vec![self.id.to_string(), self.address.clone(), status, self.roles.join(","), self.rack.clone()];
        values.extend([self.stored_bytes, self.free_bytes, self.total_bytes].map(|bytes| ByteSize(bytes).to_string()));
        values.push(self.version.clone());
        values
    }
}

impl Show for ClusterStatus {
    fn show(&self) -> Option<String> {
        let health = if self.healthy { "healthy".into() } else { self.problems.join("; ") };
        let backlog = format!("{} containers, {}", self.weak_containers, ByteSize(self.weak_bytes));
        let summary = [
            ("Cluster", self.cluster.clone()),
            ("Leader", format!("node {}", self.leader)),
            ("To repair", backlog),
            ("Health", health),
        ];
        Some(format!("{}\n\n{}", output::fields(summary), self.nodes.show()?))
    }
}

impl Show for FsckFindings {
    fn show(&self) -> Option<String> {
        let reclaiming =
            format!("{} deleted contents, {} of garbage", self.dead_contents, ByteSize(self.garbage_bytes));
        let mut lines =
            vec![("Objects", format!("{}, {}", self.objects, ByteSize(self.bytes))), ("To reclaim", reclaiming)];
        lines.extend(self.problems.iter().map(|problem| ("Namespace", problem.clone())));
        for NodeFindings { id, error, containers, damaged_blocks, .. } in &self.nodes {
            let found = || format!("{containers} containers, {damaged_blocks} blocks damaged or missing");
            lines.push(("Node", format!("{id}: {}", error.clone().unwrap_or_else(found))));
        }
        lines.extend(self.unreadable_keys.iter().map(|key| ("Unreadable", key.clone())));
        let unlisted = self.unreadable_objects.saturating_sub(self.unreadable_keys.len() as u64);
        lines.extend((unlisted > 0).then(|| ("Unreadable", format!("{unlisted} more"))));
        lines.extend(self.clean.then(|| ("Result", "clean".into())));
        Some(output::fields(lines))
    }
}
