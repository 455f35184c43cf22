//! Finds a node's disks when it starts: in the folders that it is given, and in those that they know of.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use o3_proto::{Error, ErrorKind, Result};

use super::folder::{Folder, LOG, Label};
use super::manifest::Manifest;

/// A disk that hangs must not keep the others from being used.
const PROBE_PATIENCE: Duration = Duration::from_secs(10);

/// A folder that is locked, and what its label says or is to say.
#[derive(Clone)]
pub struct LabelledFolder {
    pub folder: Arc<Folder>,
    pub label: Label,
}

#[derive(Default)]
pub struct Discovery {
    /// Never empty. The first has the latest word on the node.
    pub folders: Vec<LabelledFolder>,
    pub manifest: Manifest,
    /// The known disks that were not found, with the cause if that is more than their absence.
    pub absent: Vec<(u64, PathBuf, Option<Error>)>,
}

impl LabelledFolder {
    pub fn lock(path: &Path) -> Result<Self> {
        let folder = Folder::lock(path)?;
        Ok(Self { label: folder.read_label()?, folder: Arc::new(folder) })
    }

    /// Leaves alone a folder with no label, which may be what lies beneath a mount.
    pub fn probe(path: &Path) -> Result<Option<Self>> {
        let ((answer, answered), probed) = (mpsc::channel(), path.to_owned());
        let probe = move || Folder::is_labelled(&probed)?.then(|| Self::lock(&probed)).transpose();
        thread::Builder::new().spawn(move || answer.send(probe()).is_ok())?;
        let hangs = |_| ErrorKind::Unavailable.because(format!("the data folder {} does not answer", path.display()));
        answered.recv_timeout(PROBE_PATIENCE).map_err(hangs)?
    }

    /// Writes nothing unless the label changes, so that a server can start on a full disk.
    pub fn relabel(&mut self, label: Label) -> Result<()> {
        if label != self.label || !Folder::is_labelled(self.folder.path())? {
            self.folder.write_label(&label)?;
            self.label = label;
        }
        Ok(())
    }

    /// Brings the label up to `node`. A namespace from before a restore is set aside; this returns where.
    pub fn follow(&mut self, node: &Label) -> Result<Option<PathBuf>> {
        let (mut label, mut former) = (self.label.updated_from(node), None);
        if self.label.generation > node.generation {
            return Err(self.folder.refuse("has a namespace that was restored after the one in use"));
        }
        if self.label.generation < node.generation && label.established {
            former = self.folder.set_namespace_aside()?;
            (label.established, label.unlisted) = (false, true);
        }
        self.relabel(label).map(|()| former)
    }
}

/// An empty folder among those given becomes a new disk, unless a disk has been there before.
pub fn discover(given: &[PathBuf]) -> Result<Discovery> {
    let (given, mut discovery) = (absolute(given)?, Discovery::default());
    // The folders where no disk was found, with the cause if that is more than their being empty.
    let mut diskless = BTreeMap::new();
    given.iter().try_for_each(|path| discovery.probe(path, &mut diskless))?;
    let is_where_it_was = |LabelledFolder { folder, label }: &LabelledFolder| {
        discovery.manifest.disks.iter().any(|entry| entry.id == label.disk_id() && entry.path == folder.path())
    };
    let is_anchored = discovery.folders.iter().any(is_where_it_was);
    while let Some(path) = discovery.untried_path(&diskless) {
        if !is_anchored && Folder::is_labelled(&path).unwrap_or(false) {
            let why = format!("has moved, or is a copy: name its node's other disks too, such as {}", path.display());
            return Err(discovery.folders[0].folder.refuse(why));
        }
        discovery.probe(&path, &mut diskless)?;
    }
    discovery.drop_removed()?;
    let rank = |LabelledFolder { folder, label }: &LabelledFolder| {
        (label.disk != Some(0), label.generation, label.rejoining, folder.has_files_in(LOG))
    };
    discovery.folders.sort_by_cached_key(|labelled| Reverse(rank(labelled)));

    for entry in discovery.manifest.disks.iter().filter(|entry| !discovery.has(entry.id)).cloned().collect::<Vec<_>>() {
        let cause = diskless.remove(&entry.path).flatten();
        discovery.absent.push((entry.id, entry.path, cause));
    }
    for (path, cause) in given.iter().filter_map(|path| diskless.remove_entry(path)) {
        if discovery.manifest.paths.contains(&path) {
            let path = path.display();
            tracing::warn!("{path} is not used: a disk was there before. `o3 admin disk add` makes it a new one");
            continue;
        }
        let labelled = cause.map_or_else(|| LabelledFolder::lock(&path), Err)?;
        let label = discovery.folders.first().map_or(labelled.label, |first| first.label.for_new_disk());
        discovery.folders.push(LabelledFolder { label, folder: labelled.folder });
    }
    Ok(discovery)
}

fn absolute(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let paths = given.iter().map(|given| Ok(path::absolute(given)?.components().collect()));
    let paths: Vec<PathBuf> = paths.collect::<Result<_>>()?;
    for (position, path) in paths.iter().enumerate() {
        paths[..position].iter().try_for_each(|other| check_apart(path, other))?;
    }
    match paths.is_empty() {
        true => Err(ErrorKind::InvalidArgument.because("a node needs a data folder")),
        false => Ok(paths),
    }
}

pub fn check_apart(one: &Path, other: &Path) -> Result<()> {
    if !one.starts_with(other) && !other.starts_with(one) {
        return Ok(());
    }
    let (one, other) = (one.display(), other.display());
    Err(ErrorKind::InvalidArgument
        .because(format!("the data folders {other} and {one} are the same, or one is in the other")))
}

impl Discovery {
    fn has(&self, disk: u64) -> bool {
        self.folders.iter().any(|labelled| labelled.label.disk_id() == disk)
    }

    fn untried_path(&self, diskless: &BTreeMap<PathBuf, Option<Error>>) -> Option<PathBuf> {
        let is_tried =
            |path: &PathBuf| diskless.contains_key(path) || self.folders.iter().any(|it| it.folder.path() == path);
        let untried = self.manifest.disks.iter().find(|entry| !self.has(entry.id) && !is_tried(&entry.path))?;
        Some(untried.path.clone())
    }

    fn probe(&mut self, path: &Path, diskless: &mut BTreeMap<PathBuf, Option<Error>>) -> Result<()> {
        match LabelledFolder::probe(path) {
            Ok(Some(labelled)) => return self.add(labelled),
            Err(refusal) if refusal.is(ErrorKind::InvalidArgument) => return Err(refusal),
            nothing => diskless.insert(path.into(), nothing.err()),
        };
        Ok(())
    }

    fn add(&mut self, labelled: LabelledFolder) -> Result<()> {
        for LabelledFolder { folder, label } in &self.folders {
            let other = folder.path().display();
            if label.token != labelled.label.token {
                return Err(labelled.folder.refuse(format!("belongs to another node than {other} does")));
            }
            if (label.disk, label.disk_token) == (labelled.label.disk, labelled.label.disk_token) {
                return Err(labelled.folder.refuse(format!("is a copy of {other}")));
            }
        }
        let manifest = Manifest::read(&labelled.folder);
        if manifest.version > self.manifest.version {
            self.manifest = manifest;
        }
        self.folders.push(labelled);
        Ok(())
    }

    fn drop_removed(&mut self) -> Result<()> {
        let removed: Vec<_> =
            self.folders.extract_if(.., |labelled| self.manifest.removed.contains(&labelled.label.disk_id())).collect();
        for LabelledFolder { folder, label } in removed {
            let note = folder.refuse(format!("is not used: it was disk {}, which has been removed", label.disk_id()));
            if self.folders.is_empty() {
                return Err(note);
            }
            tracing::warn!("{note}");
        }
        Ok(())
    }

    /// The other disks are about to set their namespaces aside for the first's, so that must be whole.
    pub fn check_restore_is_complete(&self) -> Result<()> {
        let LabelledFolder { folder, label } = &self.folders[0];
        let supersedes = self.folders.iter().any(|other| other.label.generation < label.generation);
        if supersedes && label.established && !folder.has_files_in(LOG) {
            return Err(folder.refuse("has half of a restored namespace: run `o3 admin restore` again"));
        }
        Ok(())
    }
}
