//! A change to a file's mode, owner or times, which may have to wait for the file's bytes.

use std::time::SystemTime;

use crate::{FileStatus, FileSystem, FsPath, Result};

#[derive(Default)]
pub struct AttributeUpdate {
    pub mode: Option<u16>,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub modified: Option<SystemTime>,
    pub accessed: Option<SystemTime>,
}

impl AttributeUpdate {
    pub fn merge(&mut self, later: &Self) {
        self.mode = later.mode.or(self.mode);
        self.owner = later.owner.clone().or(self.owner.take());
        self.group = later.group.clone().or(self.group.take());
        self.modified = later.modified.or(self.modified);
        self.accessed = later.accessed.or(self.accessed);
    }

    pub fn missing_from(self, status: &FileStatus) -> Self {
        Self {
            mode: self.mode.filter(|mode| *mode != status.mode),
            owner: self.owner.filter(|owner| *owner != status.owner),
            group: self.group.filter(|group| *group != status.group),
            modified: self.modified.filter(|modified| *modified != status.modified),
            accessed: self.accessed.filter(|accessed| *accessed != status.accessed),
        }
    }

    pub fn apply(self, status: &mut FileStatus) {
        status.mode = self.mode.unwrap_or(status.mode);
        status.owner = self.owner.unwrap_or_else(|| status.owner.clone());
        status.group = self.group.unwrap_or_else(|| status.group.clone());
        status.modified = self.modified.unwrap_or(status.modified);
        status.accessed = self.accessed.unwrap_or(status.accessed);
    }

    pub async fn send(&self, fs: &FileSystem, path: &FsPath) -> Result<()> {
        if let Some(mode) = self.mode {
            fs.set_mode(path, mode).await?;
        }
        if self.owner.is_some() || self.group.is_some() {
            fs.set_owner(path, self.owner.as_deref(), self.group.as_deref()).await?;
        }
        if self.modified.is_some() || self.accessed.is_some() {
            fs.set_times(path, self.modified, self.accessed).await?;
        }
        Ok(())
    }
}
