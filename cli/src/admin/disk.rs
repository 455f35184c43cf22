//! `o3 admin disk`.

use anyhow::Result;
use bytesize::ByteSize;
use o3_admin_api::{AddDisk, ClusterStatus, DiskCondition, DiskInfo, GiveUpDisk, RemoveDisk};

use super::show::Record;
use super::{Run, Server, wait};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a node another data folder, or replace the missing or failed disk at that path
    Add {
        /// Its id, or its cluster address
        node: String,
        /// The absolute path of an empty folder on that node
        path: String,
    },
    /// Move a disk's data and vote to others, and then forget it
    Remove {
        /// Its id, from `o3 admin status`
        disk: u64,
        /// Declare that it will never work again, so that what only it has counts as lost
        #[arg(long)]
        lost: bool,
        /// Return only once it is forgotten
        #[arg(long)]
        wait: bool,
    },
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Add { node, path } => server.show(AddDisk { node, path }),
            Self::Remove { disk, lost, wait } => {
                if lost { server.show(GiveUpDisk { disk }) } else { server.show(RemoveDisk { disk }) }?;
                let is_leaving = |status: &ClusterStatus| {
                    status.nodes.iter().flat_map(|node| &node.disks).find(|it| it.id == disk).map(|it| it.leaving)
                };
                if wait { wait::until_gone(server, &format!("disk {disk}"), is_leaving) } else { Ok(()) }
            }
        }
    }
}

impl Record for DiskInfo {
    const FIELDS: &[&str] = &["Disk", "Node", "Path", "Status", "Stored", "Free", "Capacity", "Failure"];

    fn values(&self) -> Vec<String> {
        let condition = match self.condition {
            DiskCondition::Up => "up",
            DiskCondition::Down => "down",
            DiskCondition::Missing => "missing",
            DiskCondition::Failed => "failed",
        };
        let status = [
            Some(condition),
            self.voter.then_some("voter"),
            self.leaving.then_some("leaving"),
            self.given_up.then_some("given up"),
        ];
        let status = status.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let mut values = vec![self.id.to_string(), self.node.to_string(), self.path.clone(), status];
        values.extend([self.stored_bytes, self.free_bytes, self.total_bytes].map(|bytes| ByteSize(bytes).to_string()));
        values.push(self.failure.clone().unwrap_or_default());
        values
    }
}
