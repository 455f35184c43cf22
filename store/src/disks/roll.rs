//! Which disks a node has had, and where. It tells a mount that is missing from a folder that is new.

use std::path::{Path, PathBuf};

use o3_proto::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::{Folder, Home};

const FILE: &str = "disks.toml";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Roll {
    /// Of the copies that disks have, the highest is the latest.
    pub version: u64,
    pub disks: Vec<Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: u64,
    pub path: PathBuf,
    /// Kept, so that a flag that still names its path does not bring it back.
    pub removed: bool,
}

impl Roll {
    /// A copy that cannot be read is passed over: the other disks have theirs.
    pub fn read(folder: &Folder) -> Self {
        folder.read(FILE).ok().flatten().and_then(|text| toml::from_slice(&text).ok()).unwrap_or_default()
    }

    /// A node that has only ever had one disk needs none.
    pub fn save(&mut self, home: &Home) -> Result<()> {
        if self.disks.len() > 1 {
            self.version += 1;
            let text = toml::to_string(self).map_err(|error| ErrorKind::InvalidArgument.because(error))?;
            home.write(FILE, text.as_bytes())?;
        }
        Ok(())
    }

    pub fn set(&mut self, id: u64, path: &Path, removed: bool) {
        self.disks.retain(|entry| entry.id != id);
        self.disks.push(Entry { id, path: path.into(), removed });
    }

    pub fn is_removed(&self, id: u64) -> bool {
        self.disks.iter().any(|entry| entry.id == id && entry.removed)
    }
}
