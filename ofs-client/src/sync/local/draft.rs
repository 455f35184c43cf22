//! A file that is being written, and gets its name only when it is whole.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, fstat, openat, statat, unlinkat};
use rustix::io::Errno;

use super::labels::set_mode;
use super::names::Names;
use super::{Local, NO_LINK, entry, is_folder};
use crate::LOCAL_WRITE_BYTES;
use crate::sync::details::Details;
use crate::sync::place::Entry;
use crate::sync::{Result, SyncError, short_hash};

const START: &str = ".o3-sync-";
const END: &str = ".part";

pub struct Draft {
    folder: OwnedFd,
    file: File,
    /// The same in each run, so that what a kill has left is replaced. Absent once the file has its real name.
    draft_name: Option<String>,
    name: String,
    key: String,
    modified: SystemTime,
    replaces: bool,
    names: Arc<Names>,
}

pub fn is_draft(name: &str) -> bool {
    let hash = name.strip_prefix(START).and_then(|rest| rest.strip_suffix(END));
    hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Draft {
    /// Without a mode, it has that of the file that it replaces, or else the usual one.
    pub fn create(local: &Local, source: &Entry, wanted: &Details) -> Result<Self> {
        let (folder, name) = local.parent(&source.key, true)?;
        let old = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => None,
            Ok(_) if !local.names.check_free_of_twin(&folder, name)? => None,
            Ok(old) if is_folder(&old) => return Err(SyncError::InTheWay),
            old => Some(old?.st_mode).filter(|&mode| FileType::from_raw_mode(mode) == FileType::RegularFile),
        };
        let mode = wanted.labels.mode.or(old).map(|mode| mode & 0o777);
        let draft_name = format!("{START}{}{END}", short_hash(&[name]));
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let create = || openat(&folder, &draft_name, flags, Mode::from_raw_mode(mode.unwrap_or(0o666)));
        let file = match create() {
            Err(Errno::EXIST) => unlinkat(&folder, &draft_name, AtFlags::empty()).and_then(|()| create()),
            created => created,
        };
        let (file, name, replaces) = (file?.into(), name.into(), old.is_some());
        let (key, modified) = (source.key.clone(), wanted.labels.modified.unwrap_or(source.modified));
        let names = local.names.clone();
        let draft = Self { folder, file, draft_name: Some(draft_name), name, key, modified, replaces, names };
        // The umask has had its say.
        mode.map(|mode| set_mode(&draft.file, mode, wanted.is_public)).transpose()?;
        Ok(draft)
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
        let draft_name = self.draft_name.as_deref().unwrap_or_default();
        self.names.rename(&self.folder, draft_name, &self.folder, &self.name)?;
        self.draft_name = None;
        // Its mtime is not the clock's, so any edit will show.
        Ok(Entry { is_fresh: false, ..entry(std::mem::take(&mut self.key), &fstat(&self.file)?) })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.draft_name {
            // If this fails, the next run removes it.
            let _ = unlinkat(&self.folder, name, AtFlags::empty());
        }
    }
}
