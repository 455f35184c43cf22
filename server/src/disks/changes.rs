//! Keeps a running node's disks in step with om's list: adds new ones, takes back missing ones, and lets go of others.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use o3_om::Namespace;
use o3_proto::*;
use tokio::time::timeout;

use super::discovery::{LabelledFolder, check_apart};
use super::disk::Disk;
use super::folder::{LOCK, Label};
use super::set::{Disks, Inventory};
use crate::blocking::blocking;

/// Within this, a disk whose folder has been replaced goes out of service.
const NOTICED_WITHIN: Duration = Duration::from_secs(1);

impl Disks {
    /// Tells om of the disks that it may not know.
    pub async fn list_new(&self, namespace: &Arc<Namespace>) -> Result<()> {
        let mut inventory = self.inventory.lock().await;
        while let Some(labelled) = inventory.unlisted.first().cloned() {
            self.list_disk(namespace, &mut inventory, labelled).await?;
            inventory.unlisted.remove(0);
        }
        Ok(())
    }

    /// Takes an empty folder as a new disk. One that was at its path, and is missing or has failed, is removed.
    pub async fn attach(&self, namespace: &Arc<Namespace>, path: &Path) -> Result<u64> {
        let mut inventory = self.inventory.lock().await;
        let path: PathBuf = path.components().collect();
        for disk in self.all().iter() {
            // If its folder has just been replaced, that is about to be noticed.
            if disk.folder.path() == path && timeout(NOTICED_WITHIN, disk.retired.cancelled()).await.is_err() {
                let why = format!("is in use as disk {}: to replace that, unmount it first", disk.id);
                return Err(disk.folder.refuse(why));
            }
        }
        self.all().iter().try_for_each(|disk| check_apart(&path, disk.folder.path()))?;
        let replaced: Vec<_> =
            inventory.manifest.disks.iter().filter(|entry| entry.path == path).map(|entry| entry.id).collect();
        let node = inventory.node.clone();
        let labelled = blocking(move || claim(&path, &node)).await?;
        for disk in replaced {
            namespace.remove_dead_disk(disk).await?;
        }
        // If om cannot be reached now, it is told later.
        inventory.unlisted.push(labelled.clone());
        let id = self.list_disk(namespace, &mut inventory, labelled).await?;
        inventory.unlisted.pop();
        namespace.report_disks().await.map(|()| id)
    }

    /// Safe to repeat after a failure or a crash at any step.
    async fn list_disk(
        &self,
        namespace: &Arc<Namespace>,
        inventory: &mut Inventory,
        mut labelled: LabelledFolder,
    ) -> Result<u64> {
        let label = labelled.label.updated_from(&inventory.node);
        labelled.relabel(label.clone())?;
        let former_id = Some(label.disk_id()).filter(|&id| id != 0);
        let Id { id } = namespace.change(AddDisk { node: label.node, token: label.disk_token, former_id }).await?;
        if former_id.is_some_and(|former| former != id) {
            let why = format!("is disk {}, an id that has since been given to another", label.disk_id());
            return Err(labelled.folder.refuse(why));
        }
        self.peers.add_own_disk(id);
        inventory.manifest.note_path(id, labelled.folder.path()).listed_in = label.generation;
        inventory.manifest.save(&self.node_files)?;
        labelled.relabel(Label { disk: label.disk.and(Some(id)), unlisted: false, ..label })?;
        if self.get(id).is_none() {
            self.open_disk(namespace, inventory, labelled).await?;
        }
        Ok(id)
    }

    /// A disk that cannot be opened counts as failed.
    async fn open_disk(
        &self,
        namespace: &Arc<Namespace>,
        inventory: &mut Inventory,
        mut labelled: LabelledFolder,
    ) -> Result<()> {
        let (id, folder) = (labelled.label.disk_id(), labelled.folder.clone());
        let opened = async {
            let opened = Disk::open(&mut labelled, &inventory.node, &self.config, &self.peers).await?;
            labelled.relabel(Label { established: true, ..labelled.label.clone() }).map(|()| opened)
        };
        match opened.await {
            Ok((disk, member)) => {
                namespace.attach(member);
                self.put_in_service(disk);
                inventory.unlisted.extend(labelled.label.unlisted.then_some(labelled));
                tracing::info!("disk {id} at {} is in service", folder.path().display());
            }
            Err(error) => self.note_absent(id, folder.path(), Some(&error)),
        }
        inventory.manifest.save(&self.node_files)
    }

    /// Returns how many were still missing when it began.
    pub async fn take_back_missing(&self, namespace: &Arc<Namespace>) -> Result<usize> {
        let is_missing = |id| self.absent.lock().get(&id).is_some_and(|report| report.space.is_none());
        let missing: Vec<_> =
            self.inventory.lock().await.manifest.disks.iter().filter(|entry| is_missing(entry.id)).cloned().collect();
        for entry in missing.clone() {
            // Whatever else may be there now is not this node's concern.
            let Ok(Some(labelled)) = blocking(move || LabelledFolder::probe(&entry.path)).await else { continue };
            let mut inventory = self.inventory.lock().await;
            if (labelled.label.token, labelled.label.disk_id()) == (inventory.node.token, entry.id)
                && is_missing(entry.id)
            {
                self.open_disk(namespace, &mut inventory, labelled).await?;
            }
        }
        Ok(missing.len())
    }

    /// Lets go of the disks that om has listed, and now lists no more.
    pub async fn release_forgotten(&self, namespace: &Arc<Namespace>) -> Result<()> {
        let mut inventory = self.inventory.lock().await;
        let version = namespace.heartbeat_reply().catalog_version;
        if inventory.checked_version == version {
            return Ok(());
        }
        let listed = namespace.read().await?.catalog().node(self.peers.me())?.clone();
        let (before, generation) = (inventory.manifest.clone(), inventory.node.generation);
        for entry in inventory.manifest.disks.iter_mut().filter(|entry| listed.has_disk(entry.id)) {
            entry.listed_in = generation;
        }
        for entry in before.disks.iter().filter(|entry| !listed.has_disk(entry.id) && entry.listed_in == generation) {
            inventory.manifest.remove(entry.id);
            self.get(entry.id).inspect(|disk| self.take_out_of_service(disk));
            close_member(namespace, entry.id);
            self.absent.lock().remove(&entry.id);
            tracing::info!("disk {} at {} has been removed", entry.id, entry.path.display());
        }
        if inventory.manifest != before {
            inventory.manifest.save(&self.node_files)?;
        }
        inventory.checked_version = version;
        Ok(())
    }
}

/// In the background, since a disk that has failed may take long over it.
pub fn close_member(namespace: &Namespace, disk: u64) {
    if let Some(member) = namespace.detach(disk) {
        tokio::spawn(async move { member.close().await });
    }
}

/// An empty folder, or one that a crash left half claimed.
fn claim(path: &Path, node: &Label) -> Result<LabelledFolder> {
    let is_half_claimed =
        |labelled: &LabelledFolder| (labelled.label.token, labelled.label.disk) == (node.token, Some(0));
    if let Some(labelled) = LabelledFolder::probe(path).ok().flatten().filter(is_half_claimed) {
        return Ok(labelled);
    }
    check_empty(path)?;
    Ok(LabelledFolder { label: node.for_new_disk(), ..LabelledFolder::lock(path)? })
}

fn check_empty(path: &Path) -> Result<()> {
    let refuse = |why: &dyn std::fmt::Display| {
        ErrorKind::InvalidArgument.because(format!("{} cannot be a new disk: {why}", path.display()))
    };
    if !path.is_absolute() {
        return Err(refuse(&"its path must start with /"));
    }
    for entry in fs::read_dir(path).map_err(|error| refuse(&error))? {
        let name = entry?.file_name();
        if name != "lost+found" && name != LOCK {
            return Err(refuse(&format_args!("it is not empty, but has {name:?}")));
        }
    }
    Ok(())
}
