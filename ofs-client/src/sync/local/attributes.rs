//! Times and modes of files, and what tells one top folder from another.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{FsWord, Mode, OFlags, XattrFlags, fchmod, fgetxattr, fsetxattr, fstat, fstatfs, fstatvfs, openat};
use rustix::io::Errno;

use super::{Local, NO_LINK, entry, is_folder, is_public};
use crate::sync::details::{Attributes, Details};
use crate::sync::entry::Entry;
use crate::sync::error::{Result, SyncError};
use crate::sync::source_id::SourceId;

const MAX_XATTR_BYTES: usize = 8192;
/// The types of tmpfs and overlayfs, which are new after each boot, or in each container.
const SHORT_LIVED: [FsWord; 2] = [0x0102_1994, 0x794c_7630];

impl Local {
    /// A folder stays open to its owner, or no later sync could write in it. It keeps no time.
    pub async fn set_attributes(&self, listed: &Entry, attributes: Attributes, may_expose: bool) -> Result<Entry> {
        let version = listed.version.clone();
        self.with_key(&listed.key, move |local, key| {
            let (folder, name, _) = local.locate(key)?.ok_or(SyncError::Changed)?;
            let file = File::from(openat(folder, name, NO_LINK | OFlags::NONBLOCK, Mode::empty())?);
            let stat = fstat(&file)?;
            if entry(key.into(), &stat).version != version {
                return Err(SyncError::Changed);
            }
            if let Some(mode) = attributes.mode {
                let kept = if is_folder(&stat) { 0o700 | (stat.st_mode & 0o7000) } else { 0 };
                set_mode(&file, mode | kept, may_expose || is_folder(&stat))?;
            }
            attributes.modified.filter(|_| !is_folder(&stat)).map(|time| file.set_modified(time)).transpose()?;
            Ok(Entry { is_fresh: false, ..entry(key.into(), &fstat(&file)?) })
        })
        .await
    }

    pub async fn make_folder(&self, key: &str, wanted: &Details) -> Result<Entry> {
        let mode = wanted.attributes.mode.filter(|_| !wanted.attributes.has_default_folder_mode());
        let make = move |local: &Self, key: &str| {
            let (folder, name) = local.parent(key, true)?;
            Ok(entry(key.into(), &fstat(local.enter(&folder, name, Some(mode.unwrap_or(0o777) | 0o700))?)?))
        };
        let made = self.with_key(key, make).await?;
        if mode.is_some() { self.set_attributes(&made, wanted.attributes, wanted.is_public).await } else { Ok(made) }
    }

    pub fn source_id(&self) -> Result<SourceId> {
        let folder = self.top.as_ref().ok_or(Errno::NOENT)?;
        let (top, is_lasting) = (folder.metadata()?, !SHORT_LIVED.contains(&fstatfs(folder)?.f_type));
        let filesystem = Some(fstatvfs(folder)?.f_fsid).filter(|&id| is_lasting && id != 0);
        let is_on_it = |path: &&std::path::Path| path.metadata().is_ok_and(|above| above.dev() == top.dev());
        let mount_point = self.path.ancestors().take_while(is_on_it).last().unwrap_or(&self.path);
        // The top of each filesystem of a kind has the same inode.
        let born = top.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let inode = format!("{} {}", top.ino(), born.unwrap_or_default().as_nanos());
        Ok(SourceId::Folder { mount_point: mount_point.display().to_string(), filesystem, inode })
    }

    pub fn xattr(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let mut value = [0; MAX_XATTR_BYTES];
        let length = self.top.as_ref().map(|top| fgetxattr(top, name, &mut value[..])).transpose()?;
        Ok(length.map(|length| value[..length].into()))
    }

    pub fn set_xattr(&self, name: &str, value: &str) -> Result<()> {
        match fsetxattr(self.top.as_ref().ok_or(Errno::NOENT)?, name, value.as_bytes(), XattrFlags::empty()) {
            Err(Errno::NOTSUP) => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

/// Some filesystems have no modes, and refuse or ignore them. That matters only if a private file is then open to all.
pub fn set_mode(file: &File, mode: u32, may_expose: bool) -> Result<()> {
    match fchmod(file, Mode::from_raw_mode(mode)) {
        Ok(()) | Err(Errno::PERM | Errno::NOTSUP) => {}
        Err(other) => return Err(other.into()),
    }
    if !may_expose && !is_public(mode) && is_public(fstat(file)?.st_mode) {
        return Err(SyncError::exposure("the target's filesystem lets every user read it: mount that with a umask"));
    }
    Ok(())
}
