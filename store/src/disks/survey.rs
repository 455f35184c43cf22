//! Finds a node's disks when it starts: in the folders that it is given, and in those that they know of.

use std::cmp::Reverse;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use o3_proto::{Error, ErrorKind, Result};

use super::roll::Roll;
use super::{Folder, LOG, Label};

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
        Folder::is_labelled(path)?.then(|| Self::lock(path)).transpose()
    }

    /// Writes nothing unless the label changes, so that a server can start on a full disk.
    pub fn relabel(&mut self, label: Label) -> Result<()> {
        if label != self.label || !Folder::is_labelled(self.folder.path())? {
            self.folder.write_label(&label)?;
            self.label = label;
        }
        Ok(())
    }
}

pub fn survey(given: &[PathBuf]) -> Result<Survey> {
    let given = absolute(given)?;
    let (mut survey, mut tried) = (Survey::default(), Vec::<(PathBuf, Option<Error>)>::new());
    let is_tried = |tried: &[(PathBuf, _)], survey: &Survey, path: &Path| {
        tried.iter().any(|(other, _)| other == path) || survey.sites.iter().any(|site| site.folder.path() == path)
    };
    loop {
        let known = survey.roll.disks.iter().filter(|entry| !entry.removed && !survey.has(entry.id));
        let next = given.iter().chain(known.map(|entry| &entry.path)).find(|path| !is_tried(&tried, &survey, path));
        let Some(path) = next.cloned() else { break };
        match Site::probe(&path) {
            Ok(Some(site)) => survey.add(site)?,
            Ok(None) => tried.push((path, None)),
            Err(refusal) if refusal.is(ErrorKind::InvalidArgument) => return Err(refusal),
            Err(damage) => tried.push((path, Some(damage))),
        }
    }
    survey.drop_removed()?;
    let rank = |Site { folder, label }: &Site| {
        (label.disk != Some(0), label.generation, label.rejoining, folder.has_files_in(LOG))
    };
    survey.sites.sort_by_cached_key(|site| Reverse(rank(site)));

    let unfound: Vec<_> = survey.roll.disks.iter().filter(|entry| !survey.has(entry.id)).cloned().collect();
    for entry in unfound.iter().filter(|entry| !entry.removed) {
        let cause = tried.iter().find(|(path, _)| *path == entry.path).and_then(|(_, cause)| cause.clone());
        survey.absent.push((entry.id, entry.path.clone(), cause));
    }
    tried.retain(|(path, _)| given.contains(path) && unfound.iter().all(|entry| entry.path != *path));
    tried.iter().try_for_each(|(_, cause)| cause.clone().map_or(Ok(()), Err))?;
    for (path, _) in tried {
        let site = Site::lock(&path)?;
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
        let removed: Vec<_> = self.sites.extract_if(.., |site| self.roll.is_removed(site.label.disk_id())).collect();
        for Site { folder, label } in removed {
            let note = folder.refuse(format!("is not used: it was disk {}, which has been removed", label.disk_id()));
            if self.sites.is_empty() {
                return Err(note);
            }
            tracing::warn!("{note}");
        }
        Ok(())
    }
}
