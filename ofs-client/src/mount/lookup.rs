//! From names to inodes, and from inodes to their attributes.

use std::time::Instant;

use futures::{StreamExt, TryStreamExt};

use super::failure::{Result, STALE};
use super::inode::{Ino, ROOT};
use super::listing_cache::MAX_ENTRIES;
use super::state::{Entry, MountState};
use crate::{FileStatus, FsPath};

pub async fn lookup(mount: &MountState, parent: Ino, name: &str) -> Result<Entry> {
    let _paths = mount.rename_lock.read().await;
    {
        let inodes = &mut *mount.inodes.lock();
        if let Some(ino) = inodes.child(parent, name).filter(|&ino| inodes.is_fresh(ino)) {
            inodes.count_lookup(ino)?;
            return mount.entry(inodes, ino);
        }
    }
    let (found, as_of) = find(mount, parent, name).await?;
    let inodes = &mut *mount.inodes.lock();
    let ino = inodes.remember(parent, name, found, as_of)?;
    mount.entry(inodes, ino)
}

pub async fn getattr(mount: &MountState, ino: Ino) -> Result<Entry> {
    let _paths = mount.rename_lock.read().await;
    let (is_fresh, dentry) = {
        let inodes = mount.inodes.lock();
        (inodes.is_fresh(ino), inodes.get(ino)?.dentry.clone())
    };
    let asked = match dentry {
        _ if is_fresh => None,
        Some((parent, name)) => Some(find(mount, parent, &name).await?),
        None if ino == ROOT => Some(fetch_status(mount, mount.path(ROOT)?).await?),
        None => None,
    };
    let inodes = &mut *mount.inodes.lock();
    let is_current = asked.is_none_or(|(found, as_of)| inodes.update(ino, found.as_ref(), as_of));
    let inode = inodes.get(ino)?;
    let has_name = is_current && (ino == ROOT || inode.dentry.is_some());
    let lives_on_unnamed = inode.open_handles > 0 && inode.failure.is_none();
    if has_name || lives_on_unnamed { mount.entry(inodes, ino) } else { Err(STALE) }
}

/// What the server has under a name, and as of when.
async fn find(mount: &MountState, parent: Ino, name: &str) -> Result<(Option<FileStatus>, Instant)> {
    let listed = || mount.inodes.lock().listings.find(parent, name).map(|(found, as_of)| (found.cloned(), as_of));
    if let Some(listed) = listed() {
        return Ok(listed);
    }
    let directory = mount.path(parent)?;
    let children = mount.inodes.lock().get(parent)?.status.children;
    if mount.inodes.lock().listings.is_worth_fetching(parent, children) {
        let as_of = Instant::now();
        // A caller who may not list can still ask for one name.
        if let Ok(entries) = mount.fs.list(&directory).take(MAX_ENTRIES).try_collect().await {
            mount.inodes.lock().listings.insert(parent, entries, as_of);
        }
    }
    match listed() {
        Some(listed) => Ok(listed),
        None => fetch_status(mount, directory.join(name)?).await,
    }
}

async fn fetch_status(mount: &MountState, path: FsPath) -> Result<(Option<FileStatus>, Instant)> {
    let as_of = Instant::now();
    Ok((mount.fs.find(&path).await?, as_of))
}
