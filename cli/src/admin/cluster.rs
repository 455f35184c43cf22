//! `o3 admin`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use futures::TryStreamExt;
use o3_admin_api::*;

use super::show::{Record, Show};
use super::{Run, Server, disk, fsck, jobs, registry, wait};
use crate::{offline, output, units};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the nodes and their disks, the leader, the capacity and what is left to repair
    Status {
        /// Return only once every node is up, the voters are in place and all data is fully replicated
        #[arg(long)]
        wait_healthy: bool,
        /// How long to wait
        #[arg(long, default_value = "5m", value_name = "TIME", requires = "wait_healthy")]
        timeout: units::Time,
    },
    /// List each node's background jobs, with their state, progress and last error
    Jobs,
    /// Move a node's data and vote to others, and then forget it
    Decommission {
        #[command(flatten)]
        named: Named,
        /// Declare that it will never run again, so that what only it has counts as lost
        #[arg(long)]
        lost: bool,
        /// Return only once it has left
        #[arg(long)]
        wait: bool,
    },
    /// Give a node no new data, and do not rebuild its data while it is away
    Maintenance(Named),
    /// End a node's maintenance, or cancel its decommissioning
    Activate(Named),
    /// End an upgrade once every node runs the new release. After it, none can go back
    Finalize,
    /// Add or remove a disk of a running node
    #[command(subcommand)]
    Disk(disk::Command),
    /// Manage the named keys that objects can be encrypted with
    #[command(subcommand)]
    Key(registry::KeyCommand),
    /// Manage the addresses that buckets can send events to
    #[command(subcommand)]
    Webhook(registry::WebhookCommand),
    /// Check the namespace, read every copy and shard of all data, and name what is away or lost
    Fsck,
    /// Remove the objects whose data is lost for good, even locked ones, old versions and those in snapshots
    ClearLost {
        /// The cluster's id. Without it, they are only listed
        #[arg(long, value_name = "CLUSTER")]
        confirm: Option<String>,
    },
    /// Save the namespace, with every secret key, to a new file
    Backup { file: PathBuf },
    /// On a stopped node: show how fresh each disk's copy of the namespace is, to choose the one to restore
    Inspect {
        #[command(flatten)]
        folder: offline::Folder,
        /// More data folders, as a shell pattern after --data gives them
        #[arg(value_name = "DIR")]
        more: Vec<PathBuf>,
    },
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
                let status = wait::until_healthy(server, timeout.0)?;
                server.print(&status)?;
                ensure!(status.healthy, "the cluster is not healthy after {timeout}: {}", status.problems.join("; "));
                Ok(())
            }
            Self::Jobs => server.show(ListJobs {}),
            Self::Decommission { named, lost, wait } => {
                let leaving = match lost {
                    true => server.call(GiveUpNode { node: named.node })?,
                    false => server.call(set(named, NodeState::Leaving))?,
                };
                server.print(&leaving)?;
                let is_leaving = |status: &ClusterStatus| {
                    status.nodes.iter().find(|node| node.id == leaving.id).map(|node| node.state == NodeState::Leaving)
                };
                if wait { wait::until_gone(server, &format!("node {}", leaving.id), is_leaving) } else { Ok(()) }
            }
            Self::Maintenance(named) => server.show(set(named, NodeState::Maintenance)),
            Self::Activate(named) => server.show(set(named, NodeState::Active)),
            Self::Finalize => {
                server.show(FinalizeUpgrade {})?;
                output::remark("The upgrade is finalized: no node can go back to an earlier release");
                Ok(())
            }
            Self::Disk(command) => command.run(server),
            Self::Key(command) => command.run(server),
            Self::Webhook(command) => command.run(server),
            Self::Fsck => fsck::check(server),
            Self::ClearLost { confirm: None } => fsck::preview(server),
            Self::ClearLost { confirm: Some(cluster) } => fsck::clear(server, &cluster),
            Self::Backup { file } => {
                back_up(server, &file).with_context(|| format!("cannot back up to {}", file.display()))
            }
            Self::Inspect { folder, more } => offline::inspect(folder, more, server.json),
            Self::Restore { folder, file } => offline::restore(folder, file.as_deref()),
            Self::Rejoin(folder) => offline::rejoin(folder),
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
        anyhow::Ok(o3_disk_io::sync_parent(path)?)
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
        let backlog = format!("{}, {}", count(self.weak_containers, "container"), ByteSize(self.weak_bytes));
        let mut summary = vec![
            ("Cluster", self.cluster.clone()),
            ("Leader", format!("node {}", self.leader)),
            ("To repair", backlog),
            ("Health", if self.healthy { "healthy".into() } else { count(self.problems.len() as u64, "problem") }),
        ];
        if !self.finalized {
            summary.push(("Upgrade", "not finalized: upgrade every node, then run `o3 admin finalize`".into()));
        }
        summary.extend(self.problems.iter().map(|problem| ("Problem", problem.clone())));
        summary.extend(self.failing_jobs.iter().map(|job| ("Failing job", jobs::describe_failure(job))));
        let disks: Vec<_> = self.nodes.iter().flat_map(|node| node.disks.clone()).collect();
        Some([output::fields(summary), self.nodes.show()?, disks.show()?].join("\n\n"))
    }
}
