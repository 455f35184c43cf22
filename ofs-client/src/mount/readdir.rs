//! Reading a directory, a page at a time. Each entry goes with its attributes, which spares the kernel a lookup.

use std::collections::HashSet;
use std::time::Instant;

use super::failure::{Result, STALE};
use super::handles::DirectoryPage;
use super::inode::Ino;
use super::state::{Entry, MountState};
use crate::FileStatus;

const DOTS: [&str; 2] = [".", ".."];

/// Gives `add` each name from `offset` on, with the offset of the next, until it says that it has no room for one.
pub async fn readdir(
    mount: &MountState,
    ino: Ino,
    handle: u64,
    offset: u64,
    mut add: impl FnMut(&str, &Entry, u64) -> bool,
) -> Result<()> {
    let _paths = mount.rename_lock.read().await;
    let open = mount.directories.get(handle)?;
    let mut open = open.lock().await;
    let number = offset.saturating_sub(DOTS.len() as u64);
    let page = match open.take() {
        Some(page) if offset > 0 && page.first <= number => open.insert(page),
        _ => open.insert(first_page(mount, ino).await?),
    };
    while number >= page.first + page.entries.len() as u64 && page.cursor.is_some() {
        let (first, as_of) = (page.first + page.entries.len() as u64, Instant::now());
        let next = mount.fs.list_page(&mount.path(ino)?, page.cursor.as_deref()).await?;
        (page.first, page.as_of, page.cursor) = (first, as_of, next.cursor);
        page.entries = next.entries.into_iter().filter(|entry| shows(entry, &page.listed_first)).collect();
    }

    let inodes = &mut *mount.inodes.lock();
    let parent = inodes.get(ino)?.dentry.as_ref().map_or(ino, |(parent, _)| *parent);
    for (next, (name, ino)) in (1..).zip(DOTS.into_iter().zip([ino, parent])).skip(offset as usize) {
        if add(name, &mount.entry(inodes, ino)?, next) {
            return Ok(());
        }
    }
    let is_outdated = inodes.listings.has_changed_since(ino, page.as_of);
    let numbered = (page.first + DOTS.len() as u64 + 1..).zip(&page.entries);
    for (next, status) in numbered.skip((number - page.first) as usize) {
        let is_known = inodes.child(ino, &status.name).is_some();
        let child = inodes.remember(ino, &status.name, Some(status.clone()), page.as_of)?;
        if is_outdated && !is_known {
            // This mount may have removed it since.
            inodes.expire(child);
        }
        if add(&status.name, &mount.entry(inodes, child)?, next) {
            inodes.forget(child, 1);
            break;
        }
    }
    Ok(())
}

async fn first_page(mount: &MountState, ino: Ino) -> Result<DirectoryPage> {
    let as_of = Instant::now();
    let named = |(name, status): (&str, &FileStatus)| FileStatus { name: name.into(), ..status.clone() };
    let mut entries: Vec<_> = mount.inodes.lock().pinned_in(ino).map(named).collect();
    let listed_first = entries.iter().map(|entry| entry.name.clone()).collect();
    let page = mount.fs.list_page(&mount.path(ino)?, None).await?;
    // A file has taken the directory's name, and lists as itself.
    if page.entries.first().is_some_and(|entry| entry.name.is_empty()) {
        return Err(STALE);
    }
    entries.extend(page.entries.into_iter().filter(|entry| shows(entry, &listed_first)));
    Ok(DirectoryPage { first: 0, entries, as_of, cursor: page.cursor, listed_first })
}

fn shows(entry: &FileStatus, listed_first: &HashSet<String>) -> bool {
    !entry.name.contains('\0') && !listed_first.contains(&entry.name)
}
