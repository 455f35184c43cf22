//! Lists a folder in the order of its keys, which is not that of its names: the folder `a` comes after `a.txt`.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, fstat, openat, statat, unlinkat};
use rustix::io::Errno;

use super::{Local, NO_LINK, entry, is_folder, is_partial, is_public};
use crate::sync::entry::{Entry, Kind, Listing, Pages, listing};
use crate::sync::error::{Result, SyncError};
use crate::sync::sorter::Sorter;

const PAGE_ENTRIES: usize = 256;
/// Bounds the depth.
const MAX_KEY_BYTES: usize = 4096;

/// A name, with a slash if it is a folder's or could stand for one, and what it is known to be.
type Name = (String, Seen);

#[derive(Eq, Ord, PartialEq, PartialOrd, serde::Deserialize, serde::Serialize)]
enum Seen {
    Plain,
    BehindSpecial,
    Misnamed,
}

struct Walk {
    local: Local,
    pages: Pages,
    page: Vec<Entry>,
}

impl Local {
    pub fn list(&self, directory: &str) -> Listing {
        let (pages, entries) = listing();
        let (mut walk, directory) = (Walk { local: self.clone(), pages, page: Vec::new() }, directory.to_owned());
        tokio::task::spawn_blocking(move || {
            let end = walk.run(directory).map(|()| Vec::new());
            // This fails only if the reader has gone.
            let _ = walk.pages.blocking_send(end);
        });
        entries
    }
}

impl Walk {
    fn run(&mut self, directory: String) -> Result<()> {
        let local = self.local.clone();
        match (&local.top, local.locate(&directory)?) {
            (Some(top), _) if directory.is_empty() => self.folder(top.as_fd(), ".", directory, true)?,
            (_, Some((parent, name, _))) => self.folder(parent.as_fd(), name, directory.clone(), true)?,
            _ => {}
        }
        if self.page.is_empty() { Ok(()) } else { self.send() }
    }

    /// `is_open` says whether every user may enter the folders on the way from the top.
    fn folder(&mut self, parent: BorrowedFd, name: &str, key: String, mut is_open: bool) -> Result<()> {
        if self.local.state_key.as_deref() == Some(&key) {
            return self.emit(Entry::bare(key, Kind::Hidden));
        }
        let (folder, names) = match self.read(parent, name, &key) {
            Err(cause) if !key.is_empty() => return self.emit(Entry::bare(key, Kind::Unreadable(cause.to_string()))),
            read => read?,
        };
        if !key.is_empty() {
            let stat = fstat(&folder)?;
            is_open &= is_public(stat.st_mode);
            self.emit(Entry { kind: Kind::Folder { is_empty: names.is_empty() }, ..entry(key.clone(), &stat) })?;
        }
        for name in names.sorted()? {
            let (name, seen) = name?;
            let below = format!("{key}{name}");
            match (seen, name.strip_suffix('/')) {
                (Seen::BehindSpecial, _) => self.emit(Entry::bare(below, Kind::Hidden))?,
                (Seen::Misnamed, _) => self.emit(Entry::bare(below, Kind::Misnamed))?,
                (Seen::Plain, Some(name)) => self.folder(folder.as_fd(), name, below, is_open)?,
                (Seen::Plain, None) => match statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW) {
                    Ok(stat) if !is_folder(&stat) => {
                        let mut file = entry(below, &stat);
                        file.details.iter_mut().for_each(|details| details.is_public &= is_open);
                        self.emit(file)?;
                    }
                    Err(Errno::NOENT) => {}
                    other => {
                        let cause = other.map_or_else(SyncError::from, |_| SyncError::Changed);
                        self.emit(Entry::bare(below, Kind::Unreadable(cause.to_string())))?;
                    }
                },
            }
        }
        Ok(())
    }

    fn read(&self, parent: BorrowedFd, name: &str, key: &str) -> Result<(OwnedFd, Sorter<Name>)> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        let folder = openat(parent, name, NO_LINK | OFlags::DIRECTORY, Mode::empty())?;
        let mut names = Sorter::default();
        for found in Dir::read_from(&folder)? {
            let found = found?;
            let name = match found.file_name().to_str() {
                Ok("." | "..") => continue,
                Ok(name) => name,
                Err(_) => {
                    names.push((found.file_name().to_string_lossy().into(), Seen::Misnamed))?;
                    continue;
                }
            };
            let file_type = match found.file_type() {
                FileType::Unknown => FileType::from_raw_mode(statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode),
                known => known,
            };
            match file_type {
                // No download into this folder can have begun before it is listed, so a kill has left this one.
                FileType::RegularFile if is_partial(name) && self.local.is_target => {
                    unlinkat(&folder, name, AtFlags::empty())?;
                }
                _ if is_partial(name) => {}
                FileType::RegularFile => names.push((name.into(), Seen::Plain))?,
                FileType::Directory => names.push((format!("{name}/"), Seen::Plain))?,
                _ => {
                    names.push((name.into(), Seen::Plain))?;
                    names.push((format!("{name}/"), Seen::BehindSpecial))?;
                }
            }
        }
        Ok((folder, names))
    }

    fn emit(&mut self, entry: Entry) -> Result<()> {
        self.page.push(entry);
        if self.page.len() < PAGE_ENTRIES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<()> {
        self.pages.blocking_send(Ok(std::mem::take(&mut self.page))).map_err(|_| Errno::CANCELED.into())
    }
}
