//! On a filesystem that ignores case, a name can lead to a file that has another. That file is then only in the way.

use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, openat, statat};
use rustix::io::Errno;

use crate::sync::state::unless_missing;
use crate::sync::{Result, SyncError};

/// For a name that leads to something. It fails as `NOENT` if only the kernel's cache still has that.
pub fn check_spelling(folder: &OwnedFd, name: &str) -> Result<()> {
    let swap =
        |letter: char| if letter.is_lowercase() { only(letter.to_uppercase()) } else { only(letter.to_lowercase()) };
    let other: String = match name.contains(|letter: char| letter.is_ascii_alphabetic()) {
        // Filesystems agree on these letters alone.
        true => name.chars().map(|letter| swap(letter).filter(|_| letter.is_ascii()).unwrap_or(letter)).collect(),
        false => name.chars().map(|letter| swap(letter).unwrap_or(letter)).collect(),
    };
    if other == name {
        return Ok(());
    }
    let Ok(twin) = statat(folder, &other, AtFlags::SYMLINK_NOFOLLOW) else { return Ok(()) };
    let (lower, mut has_twin) = (name.to_lowercase(), false);
    for found in Dir::new(openat(folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)? {
        let found = found?;
        let spelling = found.file_name().to_string_lossy();
        if spelling == name {
            return Ok(());
        }
        has_twin |= found.ino() == twin.st_ino || spelling.to_lowercase() == lower;
    }
    Err(if has_twin { SyncError::InTheWay } else { Errno::NOENT.into() })
}

/// For a name that is about to be given. Says whether something has it.
pub fn check_free_of_twin(folder: &OwnedFd, name: &str) -> Result<bool> {
    if statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_err() {
        return Ok(false);
    }
    match check_spelling(folder, name) {
        Err(SyncError::Local(cause)) => unless_missing::<()>(Err(cause)).map(|_| false),
        checked => checked.map(|()| true),
    }
}

fn only(mut letters: impl Iterator<Item = char>) -> Option<char> {
    letters.next().filter(|_| letters.next().is_none())
}
