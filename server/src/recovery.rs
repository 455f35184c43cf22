//! Work on the data folder of a stopped node: inspecting its namespace, restoring it, and rejoining a restored one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use o3_om::{Freshness, RestoreFrom, Restored};
use o3_proto::*;
use rustix::process::geteuid;

use crate::backup::{self, format_of};
use crate::config::Config;
use crate::disks::{
    Folder, LOCK, LOG, Label, LabelledFolder, Manifest, NodeFiles, STATE, discover, member_config, move_durably,
};

const DRAFT: &str = "restoring";

/// Makes the first data folder the only voter of a namespace: the backup's, or with none, the folder's own copy.
/// Returns the time of its last change, and where the node's former ones were put. The other nodes then need [`rejoin`].
pub async fn restore(config: &Config, backup: Option<&Path>) -> Result<(u64, Vec<PathBuf>)> {
    let (mut others, path) = (discover(&config.data[..1])?.folders, std::path::absolute(&config.data[0])?);
    let named = others.iter().position(|labelled| labelled.folder.path() == path).unwrap_or(0);
    let latest_generation = others[0].label.generation;
    let LabelledFolder { folder, label } = others.remove(named);
    let source = match backup {
        Some(file) => RestoreFrom::Backup(backup::read(file).await.map_err(|error| error.context(file.display()))?),
        None if folder.has_files_in(STATE) => RestoreFrom::Own(member_config(config, folder.path())),
        None => return Err(folder.refuse("has no copy of the namespace: name a backup")),
    };
    let draft = folder.join(DRAFT);
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    let me = AddNode { token: label.token, profile: None, former_id: Some(label.node).filter(|&id| id != 0) };
    let disk = label.disk.map(|id| AddDisk { node: label.node, token: label.disk_token, former_id: Some(id) });
    let check_cluster = |restored: Restored| match (label.cluster, restored.cluster) {
        (own, its) if own == 0 || own == its => Ok(restored),
        (own, its) => Err(folder.refuse(format!("is of cluster {own:016x}, and the backup is of cluster {its:016x}"))),
    };
    let restored = o3_om::restore(source, member_config(config, &draft), me, disk).await.and_then(check_cluster);
    let Restored { cluster, node, last_change_ms, is_finalized } =
        restored.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;

    // The log goes first and comes last, so a crash in between leaves a folder that refuses to start.
    let mut former = Vec::from_iter(folder.set_namespace_aside()?);
    let generation = now_ms().max(latest_generation + 1);
    let format = label.format.max(format_of(is_finalized));
    let label = Label { format, cluster, node, generation, established: true, rejoining: false, ..label };
    folder.write_label(&label)?;
    [STATE, LOG].into_iter().try_for_each(|name| move_durably(&draft.join(name), &folder.join(name)))?;
    fs::remove_dir(draft)?;
    // Or else they could start without this disk, and take writes that its namespace would later undo.
    for other in &mut others {
        former.extend(other.follow(&label)?);
    }
    Ok((last_change_ms, former))
}

/// Sets a node's namespace aside, so that its next start joins the restored one with its data. Returns where it went.
/// The node's other disks follow this one.
pub fn rejoin(data: &Path) -> Result<Option<PathBuf>> {
    let LabelledFolder { folder, label } = LabelledFolder::lock(data)?;
    if NodeFiles::new(vec![folder.clone()]).read_contacts()?.is_empty() {
        return Err(folder.refuse("is not that of a node of a cluster"));
    }
    let former = folder.set_namespace_aside()?;
    folder.write_label(&Label { established: false, rejoining: true, unlisted: label.disk.is_some(), ..label })?;
    Ok(former)
}

pub struct Inspection {
    pub disk: u64,
    pub node: u64,
    /// Absent if the disk has no copy of the namespace.
    pub copy: Option<Freshness>,
    /// When that namespace was last restored. A restore raises the term, so only copies that agree on this compare.
    pub restored_ms: Option<u64>,
    /// Where it last knew its node's disks to be.
    pub all_disks: Vec<PathBuf>,
}

/// It opens the log and the namespace as a start would, and proposes and applies nothing.
pub async fn inspect(config: &Config, data: &Path) -> Result<Inspection> {
    if !Folder::is_labelled(data)? {
        return Err(ErrorKind::InvalidArgument.because("it has no o3.toml, so it is no data folder"));
    }
    if fs::metadata(data.join(LOCK)).is_ok_and(|lock| lock.uid() != geteuid().as_raw()) {
        let why = "run this as the user who owns the folder, or the server could not open the files that it leaves";
        return Err(ErrorKind::InvalidArgument.because(why));
    }
    let LabelledFolder { folder, label } = LabelledFolder::lock(data)?;
    let all_disks = Manifest::read(&folder).disks.into_iter().map(|disk| disk.path).collect();
    let copy = match [STATE, LOG].map(|name| folder.has_files_in(name)) {
        [true, true] => Some(o3_om::inspect(member_config(config, data), label.disk_id()).await?),
        [true, false] => return Err(folder.damage("has lost its Raft log, in log/")),
        [false, _] if label.established => return Err(folder.damage("has lost its namespace, in state/")),
        [false, _] => None,
    };
    let (copy, restored_ms) = (copy.filter(|copy| copy.last.index > 0), Some(label.generation).filter(|&ms| ms > 0));
    Ok(Inspection { disk: label.disk_id(), node: label.node, copy, restored_ms, all_disks })
}
