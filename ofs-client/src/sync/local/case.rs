//! On a filesystem that ignores case, a name can lead to a file that has another. That file is then only in the way.

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, openat, renameat, statat};
use rustix::io::Errno;

use crate::sync::error::{Result, SyncError, unless_missing};

#[derive(Default)]
pub struct CaseGuard {
    /// Held while a name is checked and given, so that two that differ only in case do not both pass.
    naming: Mutex<()>,
    /// Once a name has led to another, the kernel may remember it after the file has gone.
    has_seen_twin: AtomicBool,
}

impl CaseGuard {
    /// For a name that leads to something. It fails as `NOENT` if only the kernel's cache still has that.
    pub fn check_case(&self, folder: &OwnedFd, name: &str) -> Result<()> {
        let other = in_other_case(name);
        let twin = (other != name).then(|| statat(folder, &other, AtFlags::SYMLINK_NOFOLLOW).ok()).flatten();
        if other == name || (twin.is_none() && !self.has_seen_twin.load(Relaxed)) {
            return Ok(());
        }
        let (lower, mut has_twin) = (name.to_lowercase(), false);
        for found in Dir::new(openat(folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)? {
            let found = found?;
            let actual = found.file_name().to_string_lossy();
            if actual == name {
                return Ok(());
            }
            has_twin |= twin.is_some_and(|twin| found.ino() == twin.st_ino) || actual.to_lowercase() == lower;
        }
        self.has_seen_twin.store(true, Relaxed);
        Err(if has_twin { SyncError::InTheWay } else { Errno::NOENT.into() })
    }

    /// For a name that is about to be given. Says whether something has it.
    pub fn check_free_of_twin(&self, folder: &OwnedFd, name: &str) -> Result<bool> {
        if statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_err() {
            return Ok(false);
        }
        match self.check_case(folder, name) {
            Err(SyncError::Local(cause)) => unless_missing::<()>(Err(cause)).map(|_| false),
            checked => checked.map(|()| true),
        }
    }

    pub fn rename(&self, folder: &OwnedFd, name: &str, new_folder: &OwnedFd, new_name: &str) -> Result<()> {
        let _naming = self.naming.lock();
        self.check_free_of_twin(new_folder, new_name)?;
        renameat(folder, name, new_folder, new_name).map_err(in_the_way)
    }

    /// Some filesystems take this for a rename onto itself, and do nothing.
    pub fn change_case(&self, folder: &OwnedFd, name: &str, new_name: &str) -> Result<()> {
        renameat(folder, name, folder, new_name).map_err(in_the_way)?;
        self.check_case(folder, new_name)
    }
}

/// Filesystems agree only on the letters of ASCII, so the others are changed only where there are none of those.
fn in_other_case(name: &str) -> String {
    let has_ascii = name.contains(|letter: char| letter.is_ascii_alphabetic());
    let swap = |letter: char| match letter.is_lowercase() {
        _ if has_ascii && !letter.is_ascii() => None,
        true => only(letter.to_uppercase()),
        false => only(letter.to_lowercase()),
    };
    name.chars().map(|letter| swap(letter).unwrap_or(letter)).collect()
}

fn only(mut letters: impl Iterator<Item = char>) -> Option<char> {
    letters.next().filter(|_| letters.next().is_none())
}

pub fn in_the_way(number: Errno) -> SyncError {
    match number {
        Errno::NOTDIR | Errno::ISDIR | Errno::LOOP => SyncError::InTheWay,
        other => other.into(),
    }
}
