//! Keeps a running node's disks and om's list of them in step: adds new ones, takes back missing ones, and lets removed ones go.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use o3_proto::*;
use tokio::time::{sleep, timeout};

use super::survey::check_apart;
use super::{Books, Disk, LOCK, Label, Site};
use crate::node::{Node, blocking};
use crate::upkeep;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);

pub async fn follow_list_of_disks(node: Arc<Node>) -> Result<()> {
    let (mut heartbeats, mut version) = (node.namespace.watch_heartbeats(), 0);
    while heartbeats.changed().await.is_ok() {
        node.list_disks().await?;
        let latest = node.namespace.heartbeat_reply().catalog_version;
        if std::mem::replace(&mut version, latest) != latest {
            node.release_forgotten_disks().await?;
        }
    }
    Ok(())
}

/// By the clock, since a quorum may need the disks that are missing. Disks go missing only at a start.
pub async fn await_missing_disks(node: Arc<Node>) -> Result<()> {
    while node.disks.absent.lock().values().any(|reading| reading.space.is_none()) {
        sleep(PROBE_INTERVAL).await;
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
        for disk in self.disks.all().iter() {
            // If its folder has just been replaced, that is about to be noticed.
            if disk.folder.path() == path && timeout(2 * PROBE_INTERVAL, disk.retired.cancelled()).await.is_err() {
                return Err(disk
                    .folder
                    .refuse(format!("is in use as disk {}: to replace that, unmount it first", disk.id)));
            }
        }
        self.disks.all().iter().try_for_each(|disk| check_apart(&path, disk.folder.path()))?;
        let replaced: Vec<_> =
            books.roll.disks.iter().filter(|entry| entry.path == path).map(|entry| entry.id).collect();
        let node = books.node.clone();
        let site = blocking(move || claim(&path, &node)).await?;
        for disk in replaced {
            self.namespace.remove_dead_disk(disk).await?;
        }
        // If om cannot be reached now, it is told later.
        books.unlisted.push(site.clone());
        let id = self.list_disk(&mut books, site).await?;
        books.unlisted.pop();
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
        books.roll.place(id, site.folder.path()).listed_in = label.generation;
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
                upkeep::start_on_disk(self, &disk);
                books.unlisted.extend(site.label.unlisted.then_some(site));
                tracing::info!("disk {id} at {} is in service", folder.path().display());
            }
            Err(error) => self.disks.note_absent(id, folder.path(), Some(&error)),
        }
        books.roll.save(&self.disks.home)
    }

    async fn take_back_missing_disks(self: &Arc<Self>) -> Result<()> {
        let is_missing = |id| self.disks.absent.lock().get(&id).is_some_and(|reading| reading.space.is_none());
        let missing: Vec<_> =
            self.disks.books.lock().await.roll.disks.iter().filter(|entry| is_missing(entry.id)).cloned().collect();
        for entry in missing {
            // Whatever else may be there now is not this node's concern.
            let Ok(Some(site)) = blocking(move || Site::probe(&entry.path)).await else { continue };
            let mut books = self.disks.books.lock().await;
            if (site.label.token, site.label.disk_id()) == (books.node.token, entry.id) && is_missing(entry.id) {
                self.open_disk(&mut books, site).await?;
            }
        }
        Ok(())
    }

    async fn release_forgotten_disks(&self) -> Result<()> {
        let mut books = self.disks.books.lock().await;
        let listed = self.namespace.read().await?.catalog().node(self.peers.me())?.clone();
        let (before, generation) = (books.roll.clone(), books.node.generation);
        for entry in &before.disks {
            if listed.has_disk(entry.id) {
                books.roll.disks.iter_mut().filter(|it| it.id == entry.id).for_each(|it| it.listed_in = generation);
            } else if entry.listed_in == generation {
                books.roll.remove(entry.id);
                self.disks.get(entry.id).inspect(|disk| self.disks.take_out_of_service(disk));
                self.close_member(entry.id);
                self.disks.absent.lock().remove(&entry.id);
                tracing::info!("disk {} at {} has been removed", entry.id, entry.path.display());
            }
        }
        if books.roll == before { Ok(()) } else { books.roll.save(&self.disks.home) }
    }
}

/// An empty folder, or one that a crash left half claimed.
fn claim(path: &Path, node: &Label) -> Result<Site> {
    let is_half_claimed = |site: &Site| (site.label.token, site.label.disk) == (node.token, Some(0));
    if let Some(site) = Site::probe(path).ok().flatten().filter(is_half_claimed) {
        return Ok(site);
    }
    check_empty(path)?;
    Ok(Site { label: node.for_new_disk(), ..Site::lock(path)? })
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
