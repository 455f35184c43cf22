//! Finds a node's disks when it starts: in the folders that it is given, and in those that they know of.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use o3_proto::{Error, ErrorKind, Result};

use super::roll::Roll;
use super::{Folder, LOG, Label};

/// A disk that hangs must not keep the others from being used.
const PROBE_PATIENCE: Duration = Duration::from_secs(10);

/// A folder that is locked, and what its label says or is to say.
#[derive(Clone)]
pub struct Site {
    pub folder: Arc<Folder>,
    pub label: Label,
}

#[derive(Default)]
pub struct Survey {
    /// Never empty. The first has the latest word on the node.
    pub sites: Vec<Site>,
    pub roll: Roll,
    /// The known disks that were not found, with the cause if that is more than their absence.
    pub absent: Vec<(u64, PathBuf, Option<Error>)>,
}

impl Site {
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
pub fn survey(given: &[PathBuf]) -> Result<Survey> {
    let (given, mut survey) = (absolute(given)?, Survey::default());
    // The folders where no disk was found, with the cause if that is more than their being empty.
    let mut barren = BTreeMap::new();
    given.iter().try_for_each(|path| survey.probe(path, &mut barren))?;
    let is_where_it_was =
        |site: &Site| survey.roll.find(site.label.disk_id()).is_some_and(|it| it.path == site.folder.path());
    let is_anchored = survey.sites.iter().any(is_where_it_was);
    while let Some(path) = survey.untried_path(&barren) {
        if !is_anchored && Folder::is_labelled(&path).unwrap_or(false) {
            let why = format!("has moved, or is a copy: name its node's other disks too, such as {}", path.display());
            return Err(survey.sites[0].folder.refuse(why));
        }
        survey.probe(&path, &mut barren)?;
    }
    survey.drop_removed()?;
    let rank = |Site { folder, label }: &Site| {
        (label.disk != Some(0), label.generation, label.rejoining, folder.has_files_in(LOG))
    };
    survey.sites.sort_by_cached_key(|site| Reverse(rank(site)));

    for entry in survey.roll.disks.iter().filter(|entry| !survey.has(entry.id)).cloned().collect::<Vec<_>>() {
        let cause = barren.remove(&entry.path).flatten();
        survey.absent.push((entry.id, entry.path, cause));
    }
    for (path, cause) in given.iter().filter_map(|path| barren.remove_entry(path)) {
        if survey.roll.paths.contains(&path) {
            tracing::warn!(
                "{} is not used: a disk was there before. `o3 admin disk add` makes it a new one",
                path.display()
            );
            continue;
        }
        let site = cause.map_or_else(|| Site::lock(&path), Err)?;
        let label = survey.sites.first().map_or(site.label, |first| first.label.for_new_disk());
        survey.sites.push(Site { label, folder: site.folder });
    }
    Ok(survey)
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

impl Survey {
    fn has(&self, disk: u64) -> bool {
        self.sites.iter().any(|site| site.label.disk_id() == disk)
    }

    fn untried_path(&self, barren: &BTreeMap<PathBuf, Option<Error>>) -> Option<PathBuf> {
        let is_tried =
            |path: &PathBuf| barren.contains_key(path) || self.sites.iter().any(|it| it.folder.path() == path);
        self.roll
            .disks
            .iter()
            .find(|entry| !self.has(entry.id) && !is_tried(&entry.path))
            .map(|entry| entry.path.clone())
    }

    fn probe(&mut self, path: &Path, barren: &mut BTreeMap<PathBuf, Option<Error>>) -> Result<()> {
        match Site::probe(path) {
            Ok(Some(site)) => return self.add(site),
            Err(refusal) if refusal.is(ErrorKind::InvalidArgument) => return Err(refusal),
            nothing => barren.insert(path.into(), nothing.err()),
        };
        Ok(())
    }

    fn add(&mut self, site: Site) -> Result<()> {
        for Site { folder, label } in &self.sites {
            let other = folder.path().display();
            if label.token != site.label.token {
                return Err(site.folder.refuse(format!("belongs to another node than {other} does")));
            }
            if (label.disk, label.disk_token) == (site.label.disk, site.label.disk_token) {
                return Err(site.folder.refuse(format!("is a copy of {other}")));
            }
        }
        let roll = Roll::read(&site.folder);
        if roll.version > self.roll.version {
            self.roll = roll;
        }
        self.sites.push(site);
        Ok(())
    }

    fn drop_removed(&mut self) -> Result<()> {
        let removed: Vec<_> =
            self.sites.extract_if(.., |site| self.roll.removed.contains(&site.label.disk_id())).collect();
        for Site { folder, label } in removed {
            let note = folder.refuse(format!("is not used: it was disk {}, which has been removed", label.disk_id()));
            if self.sites.is_empty() {
                return Err(note);
            }
            tracing::warn!("{note}");
        }
        Ok(())
    }

    /// The other disks are about to set their namespaces aside for the first's, so that must be whole.
    pub fn check_restore_is_complete(&self) -> Result<()> {
        let Site { folder, label } = &self.sites[0];
        let supersedes = self.sites.iter().any(|other| other.label.generation < label.generation);
        if supersedes && label.established && !folder.has_files_in(LOG) {
            return Err(folder.refuse("has half of a restored namespace: run `o3 admin restore` again"));
        }
        Ok(())
    }
}
