//! Keeps a running node's disks and om's list of them in step: adds new ones, takes back missing ones, and lets removed ones go.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use o3_proto::*;

use super::survey::check_apart;
use super::{Books, Disk, Label, Site};
use crate::node::{Node, blocking};
use crate::upkeep;

pub async fn tend(node: Arc<Node>) -> Result<()> {
    let (mut pulses, mut version) = (node.namespace.watch_pulse(), 0);
    while pulses.changed().await.is_ok() {
        let latest = node.namespace.pulse().catalog_version;
        if std::mem::replace(&mut version, latest) != latest {
            node.list_disks().await?;
            node.release_forgotten_disks().await?;
        }
        node.take_back_missing_disks().await?;
    }
    Ok(())
}

impl Node {
    /// Tells om of the disks that it may not know.
    pub(crate) async fn list_disks(self: &Arc<Self>) -> Result<()> {
        let mut books = self.disks.books.lock().await;
        while let Some(site) = books.unlisted.first().cloned() {
            self.list_disk(&mut books, site).await?;
            books.unlisted.remove(0);
        }
        Ok(())
    }

    /// Takes an empty folder as a new disk. One that was at its path, and is missing or has failed, is removed.
    pub(crate) async fn attach_disk(self: &Arc<Self>, path: &Path) -> Result<u64> {
        let mut books = self.disks.books.lock().await;
        let path: PathBuf = path.components().collect();
        self.disks.all().iter().try_for_each(|disk| check_apart(&path, disk.folder.path()))?;
        let replaced = books.roll.disks.iter().filter(|entry| entry.path == path && !entry.removed);
        let replaced: Vec<u64> = replaced.map(|entry| entry.id).collect();
        let folder = blocking(move || check_empty(&path).and_then(|()| Site::lock(&path))).await?.folder;
        let site = Site { folder, label: books.node.for_new_disk() };
        // If om cannot be reached now, it is told later.
        books.unlisted.push(site.clone());
        let id = self.list_disk(&mut books, site).await?;
        books.unlisted.pop();
        for disk in replaced {
            self.namespace.change(RemoveDisk { disk }).await?;
        }
        self.namespace.report_disks().await.map(|()| id)
    }

    /// Safe to repeat after a failure or a crash at any step.
    async fn list_disk(self: &Arc<Self>, books: &mut Books, mut site: Site) -> Result<u64> {
        let label = site.label.updated_from(&books.node);
        site.relabel(label.clone())?;
        let former_id = Some(label.disk_id()).filter(|&id| id != 0);
        let Id { id } = self.namespace.change(AddDisk { node: label.node, token: label.disk_token, former_id }).await?;
        if former_id.is_some_and(|former| former != id) {
            return Err(site
                .folder
                .refuse(format!("is disk {}, an id that has since been given to another", label.disk_id())));
        }
        self.peers.add_own_disk(id);
        books.roll.set(id, site.folder.path(), false);
        books.roll.save(&self.disks.home)?;
        site.relabel(Label { disk: label.disk.and(Some(id)), unlisted: false, ..label })?;
        if self.disks.get(id).is_none() {
            self.open_disk(books, site).await?;
        }
        Ok(id)
    }

    /// A disk that cannot be opened counts as failed.
    async fn open_disk(self: &Arc<Self>, books: &mut Books, mut site: Site) -> Result<()> {
        let (id, folder) = (site.label.disk_id(), site.folder.clone());
        let opened = async {
            let opened = Disk::open(&mut site, &books.node, &self.config, &self.peers).await?;
            site.relabel(Label { established: true, ..site.label.clone() }).map(|()| opened)
        };
        match opened.await {
            Ok((disk, member)) => {
                self.namespace.attach(member);
                let disk = self.disks.put_in_service(disk);
                upkeep::watch_disk(self, &disk);
                upkeep::tend_containers(self, &disk);
                tracing::info!("disk {id} at {} is in service", folder.path().display());
            }
            Err(error) => self.disks.note_absent(id, folder.path(), Some(&error)),
        }
        books.roll.save(&self.disks.home)
    }

    async fn take_back_missing_disks(self: &Arc<Self>) -> Result<()> {
        let mut books = self.disks.books.lock().await;
        let is_missing = |id| self.disks.absent.lock().get(&id).is_some_and(|reading| reading.space.is_none());
        let missing: Vec<_> = books.roll.disks.iter().filter(|entry| is_missing(entry.id)).cloned().collect();
        for entry in missing {
            // Whatever else may be there now is not this node's concern.
            if let Ok(Some(site)) = blocking(move || Site::probe(&entry.path)).await
                && (site.label.token, site.label.disk_id()) == (books.node.token, entry.id)
            {
                self.open_disk(&mut books, site).await?;
            }
        }
        Ok(())
    }

    async fn release_forgotten_disks(&self) -> Result<()> {
        let mut books = self.disks.books.lock().await;
        let listed = self.namespace.read().await?.catalog().node(self.peers.me())?.clone();
        let is_awaited = |id| books.unlisted.iter().any(|site| site.label.disk_id() == id);
        let forgotten =
            books.roll.disks.iter().filter(|it| !it.removed && !listed.has_disk(it.id) && !is_awaited(it.id));
        for entry in forgotten.cloned().collect::<Vec<_>>() {
            books.roll.set(entry.id, &entry.path, true);
            books.roll.save(&self.disks.home)?;
            self.disks.get(entry.id).inspect(|disk| self.disks.take_out_of_service(disk));
            self.close_member(entry.id);
            self.disks.absent.lock().remove(&entry.id);
            tracing::info!("disk {} at {} has been removed", entry.id, entry.path.display());
        }
        Ok(())
    }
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
        if name != "lost+found" {
            return Err(refuse(&format_args!("it is not empty, but has {name:?}")));
        }
    }
    Ok(())
}
