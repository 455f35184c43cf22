//! A file that is being written, and gets its name only when it is whole.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, fstat, openat, statat, unlinkat};
use rustix::io::Errno;

use super::attributes::set_mode;
use super::case::CaseGuard;
use super::{Local, NO_LINK, PARTIAL_PREFIX, PARTIAL_SUFFIX, entry, is_folder};
use crate::LOCAL_WRITE_BYTES;
use crate::sync::checksum::short_hash;
use crate::sync::details::Details;
use crate::sync::entry::Entry;
use crate::sync::error::{Result, SyncError};

pub struct PartialFile {
    folder: OwnedFd,
    file: File,
    /// The same in each run, so that what a kill has left is replaced. Absent once the file has its real name.
    partial_name: Option<String>,
    name: String,
    key: String,
    modified: SystemTime,
    replaces: bool,
    case: Arc<CaseGuard>,
}

impl PartialFile {
    /// Without a mode, it has that of the file that it replaces, or else the usual one.
    pub fn create(local: &Local, source: &Entry, wanted: &Details) -> Result<Self> {
        let (folder, name) = local.parent(&source.key, true)?;
        let old = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => None,
            Ok(_) if !local.case.check_free_of_twin(&folder, name)? => None,
            Ok(old) if is_folder(&old) => return Err(SyncError::InTheWay),
            old => Some(old?.st_mode).filter(|&mode| FileType::from_raw_mode(mode) == FileType::RegularFile),
        };
        let mode = wanted.attributes.mode.or(old).map(|mode| mode & 0o777);
        let partial_name = format!("{PARTIAL_PREFIX}{}{PARTIAL_SUFFIX}", short_hash(&[name]));
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let create = || openat(&folder, &partial_name, flags, Mode::from_raw_mode(mode.unwrap_or(0o666)));
        let file = match create() {
            Err(Errno::EXIST) => unlinkat(&folder, &partial_name, AtFlags::empty()).and_then(|()| create()),
            created => created,
        };
        let (file, name, replaces) = (file?.into(), name.into(), old.is_some());
        let (key, modified) = (source.key.clone(), wanted.attributes.modified.unwrap_or(source.modified));
        let case = local.case.clone();
        let partial = Self { folder, file, partial_name: Some(partial_name), name, key, modified, replaces, case };
        // The umask has had its say.
        mode.map(|mode| set_mode(&partial.file, mode, wanted.is_public)).transpose()?;
        Ok(partial)
    }

    pub fn write(mut self, bytes: &Bytes) -> Result<Self> {
        bytes.chunks(LOCAL_WRITE_BYTES).try_for_each(|piece| self.file.write_all(piece))?;
        Ok(self)
    }

    pub fn finish(mut self) -> Result<Entry> {
        self.file.set_modified(self.modified)?;
        if self.replaces {
            // Or a power cut could leave neither the old bytes nor the new.
            self.file.sync_data()?;
        }
        let partial_name = self.partial_name.as_deref().unwrap_or_default();
        self.case.rename(&self.folder, partial_name, &self.folder, &self.name)?;
        self.partial_name = None;
        // Its mtime is not the clock's, so any edit will show.
        Ok(Entry { is_fresh: false, ..entry(std::mem::take(&mut self.key), &fstat(&self.file)?) })
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if let Some(name) = &self.partial_name {
            // If this fails, the next run removes it.
            let _ = unlinkat(&self.folder, name, AtFlags::empty());
        }
    }
}
