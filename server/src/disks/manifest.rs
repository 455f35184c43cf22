//! Which disks a node has had, and where. It tells a mount that is missing from a folder that is new.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use o3_proto::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::node_files::NodeFiles;

const FILE: &str = "disks.toml";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Of the copies that disks have, the highest is the latest.
    pub version: u64,
    pub disks: Vec<Entry>,
    /// Kept, so that a flag that still names one does not bring it back.
    pub removed: BTreeSet<u64>,
    /// Wherever a disk has been. An empty folder there may be a mount point with nothing mounted.
    pub paths: BTreeSet<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: u64,
    pub path: PathBuf,
    /// The last generation of the namespace that was seen to list it. One restored since may never have known it.
    pub listed_in: u64,
}

impl Manifest {
    /// A copy that cannot be read is passed over: the other disks have theirs.
    pub fn read(folder: &Folder) -> Self {
        folder.read(FILE).ok().flatten().and_then(|text| toml::from_slice(&text).ok()).unwrap_or_default()
    }

    /// A node that has only ever had one disk needs none.
    pub fn save(&mut self, node_files: &NodeFiles) -> Result<()> {
        if self.disks.len() + self.removed.len() > 1 {
            self.version += 1;
            let text = toml::to_string(self).map_err(|error| ErrorKind::InvalidArgument.because(error))?;
            node_files.write(FILE, text.as_bytes())?;
        }
        Ok(())
    }

    /// Notes where a disk now is.
    pub fn note_path(&mut self, id: u64, path: &Path) -> &mut Entry {
        let listed_in = self.disks.extract_if(.., |entry| entry.id == id).last().map_or(0, |entry| entry.listed_in);
        self.paths.insert(path.into());
        self.disks.push_mut(Entry { id, path: path.into(), listed_in })
    }

    pub fn remove(&mut self, id: u64) {
        self.disks.retain(|entry| entry.id != id);
        self.removed.insert(id);
    }
}
