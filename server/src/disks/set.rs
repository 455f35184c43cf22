//! The disks that a node has in service, and those that it should have.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures::future::join_all;
use o3_datanode::Datanode;
use o3_om::Member;
use o3_proto::*;
use o3_rpc::Peers;
use o3_store::LocalDisks;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::discovery::{Discovery, LabelledFolder};
use super::disk::Disk;
use super::folder::{FORMAT, Folder, Label};
use super::manifest::Manifest;
use super::node_files::NodeFiles;
use crate::blocking::blocking;
use crate::config::Config;

pub struct Disks {
    pub node_files: NodeFiles,
    pub(super) config: Config,
    pub(super) peers: Arc<Peers>,
    /// Is told of each disk that comes into service.
    opened: UnboundedSender<Arc<Disk>>,
    in_service: ArcSwap<Vec<Arc<Disk>>>,
    /// The others that the node should have.
    pub(super) absent: Mutex<BTreeMap<u64, StorageReport>>,
    /// Held while the set of disks changes.
    pub(super) inventory: tokio::sync::Mutex<Inventory>,
}

pub(super) struct Inventory {
    /// What a label says of the node.
    pub node: Label,
    pub manifest: Manifest,
    /// The disks that om has yet to be told of. Those that have no id are not in service.
    pub unlisted: Vec<LabelledFolder>,
    /// Of the catalog, when it was last searched for disks that have been removed.
    pub checked_version: u64,
}

impl LocalDisks for Disks {
    fn datanode(&self, id: u64) -> Option<Arc<Datanode>> {
        self.in_service.load().iter().find(|disk| disk.id == id).map(|disk| disk.datanode.clone())
    }
}

impl Disks {
    /// Opens as many as can be. It fails only if none can, or if a folder is not the node's to use.
    pub async fn open(
        discovery: Discovery,
        node: Label,
        node_files: NodeFiles,
        config: &Config,
        peers: &Arc<Peers>,
        opened: UnboundedSender<Arc<Disk>>,
    ) -> Result<(Self, Vec<(LabelledFolder, Arc<Member>)>)> {
        let Discovery { folders, manifest, absent } = discovery;
        let (new, mut known): (Vec<_>, Vec<_>) =
            folders.into_iter().partition(|labelled| labelled.label.disk == Some(0));
        let inventory = Inventory { node: node.clone(), manifest, unlisted: new, checked_version: 0 }.into();
        let disks = Self {
            node_files,
            config: config.clone(),
            peers: peers.clone(),
            opened,
            in_service: ArcSwap::default(),
            absent: Mutex::default(),
            inventory,
        };
        for (id, path, cause) in absent {
            peers.add_own_disk(id);
            disks.note_absent(id, &path, cause.as_ref());
        }

        known.iter().for_each(|labelled| peers.add_own_disk(labelled.label.disk_id()));
        let outcomes = join_all(known.iter_mut().map(|labelled| Disk::open(labelled, &node, config, peers))).await;
        let (mut inventory, mut members) = (disks.inventory.lock().await, Vec::new());
        let is_hopeless = outcomes.iter().all(Result::is_err);
        for (labelled, outcome) in known.into_iter().zip(outcomes) {
            inventory.manifest.note_path(labelled.label.disk_id(), labelled.folder.path());
            match outcome {
                Ok((disk, member)) => {
                    disks.put_in_service(disk);
                    if labelled.label.unlisted {
                        let label = Label { established: true, ..labelled.label.clone() };
                        inventory.unlisted.push(LabelledFolder { label, ..labelled.clone() });
                    }
                    members.push((labelled, member));
                }
                Err(error) if is_hopeless => return Err(error),
                Err(error) => {
                    disks.node_files.exclude(&labelled.folder);
                    disks.note_absent(labelled.label.disk_id(), labelled.folder.path(), Some(&error));
                }
            }
        }
        if members.is_empty() {
            return Err(ErrorKind::InvalidArgument.because("none of this node's disks is among its data folders"));
        }
        // Full disks must not stop a start, and the last manifest will mostly do.
        let _ = inventory.manifest.save(&disks.node_files);
        drop(inventory);
        Ok((disks, members))
    }

    pub fn get(&self, id: u64) -> Option<Arc<Disk>> {
        self.in_service.load().iter().find(|disk| disk.id == id).cloned()
    }

    pub fn require(&self, id: u64) -> Result<Arc<Disk>> {
        self.get(id).ok_or_else(|| ErrorKind::Unavailable.because(format!("disk {id} is out of service")))
    }

    pub fn all(&self) -> Arc<Vec<Arc<Disk>>> {
        self.in_service.load_full()
    }

    /// Whether it was given folders that are not yet its disks.
    pub async fn has_new(&self) -> bool {
        self.inventory.lock().await.unlisted.iter().any(|labelled| labelled.label.disk == Some(0))
    }

    /// A disk that is out of service follows when it returns.
    pub async fn raise_format(&self) -> Result<()> {
        let mut inventory = self.inventory.lock().await;
        inventory.node.format = FORMAT;
        let folders: Vec<_> = self.all().iter().map(|disk| disk.folder.clone()).collect();
        let raise = |folder: Arc<Folder>| {
            let mut labelled = LabelledFolder { label: folder.read_label()?, folder };
            labelled.relabel(Label { format: FORMAT, ..labelled.label.clone() })
        };
        blocking(move || folders.into_iter().try_for_each(raise)).await
    }

    pub fn reports(&self) -> Vec<StorageReport> {
        self.all().iter().map(|disk| disk.report()).chain(self.absent.lock().values().cloned()).collect()
    }

    pub(super) fn put_in_service(&self, disk: Disk) {
        if let Err(error) = self.node_files.include(&disk.folder) {
            tracing::warn!("copying the node's keys to disk {}: {error}", disk.id);
        }
        let disk = Arc::new(disk);
        self.in_service.rcu(|disks| [&disks[..], std::slice::from_ref(&disk)].concat());
        self.absent.lock().remove(&disk.id);
        let _ = self.opened.send(disk);
    }

    pub fn take_out_of_service(&self, disk: &Disk) {
        self.in_service.rcu(|disks| disks.iter().filter(|other| other.id != disk.id).cloned().collect::<Vec<_>>());
        self.node_files.exclude(&disk.folder);
        disk.retired.cancel();
    }

    /// With a cause it has failed, and is rebuilt at once. With none it is missing, and is waited for.
    pub fn note_absent(&self, disk: u64, path: &Path, cause: Option<&Error>) {
        let failure = cause
            .map_or("it is empty or absent: mount it, or replace it with `o3 admin disk add`".into(), Error::to_string);
        tracing::error!("disk {disk} at {} is out of service: {failure}", path.display());
        let (path, space) = (path.display().to_string(), cause.map(|_| Space { failed: true, ..Space::default() }));
        self.absent.lock().insert(disk, StorageReport { disk, path, space, failure, ..StorageReport::default() });
    }
}
