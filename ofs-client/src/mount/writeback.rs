//! When dirty data is stored: at `fsync`, as it grows old, before its directory is renamed, and at the unmount.

use std::sync::Arc;
use std::time::Duration;

use super::commit::lock_inode;
use super::failure::Result;
use super::inode::Ino;
use super::state::MountState;
use crate::FsPath;

const CHECK_EVERY: Duration = Duration::from_secs(5);
/// As long as Linux lets a written page wait.
const MAX_DIRTY_AGE: Duration = Duration::from_secs(30);

pub async fn run(mount: Arc<MountState>) {
    loop {
        tokio::time::sleep(CHECK_EVERY).await;
        mount.inodes.lock().listings.prune();
        for ino in pinned(&mount) {
            // Lost data is logged, and its writer hears of it.
            let _ = commit_if_old(&mount, ino).await;
        }
    }
}

async fn commit_if_old(mount: &MountState, ino: Ino) -> Result<()> {
    let _paths = mount.rename_lock.read().await;
    let mut locked = lock_inode(mount, ino).await?;
    let is_old = locked.dirty.as_ref().is_some_and(|dirty| dirty.started.elapsed() >= MAX_DIRTY_AGE);
    // In a versioned bucket it would make a version, and the next write would copy the whole file.
    if is_old && !mount.fs.bucket_defaults(&mount.path(ino)?).await?.is_versioned {
        locked.commit().await?;
    }
    Ok(())
}

pub async fn fsync(mount: &MountState, ino: Ino) -> Result<()> {
    let _paths = mount.rename_lock.read().await;
    lock_inode(mount, ino).await?.commit().await
}

/// Every entry is durable already, but for the new files that are still dirty.
pub async fn fsyncdir(mount: &MountState, directory: Ino) -> Result<()> {
    let names: Vec<String> = mount.inodes.lock().pinned_in(directory).map(|(name, _)| name.into()).collect();
    for name in names {
        let child = mount.inodes.lock().child(directory, &name);
        if let Some(ino) = child {
            fsync(mount, ino).await?;
        }
    }
    Ok(())
}

/// Says how many files lost their dirty data. The caller holds `rename_lock`.
pub async fn commit_below(mount: &MountState, directory: &FsPath) -> usize {
    let commit = async |ino| lock_inode(mount, ino).await?.commit().await;
    let mut lost = 0;
    for ino in pinned(mount) {
        // One whose directory another client has taken away has no path, and counts as lost.
        if mount.path(ino).ok().is_none_or(|path| path.is_within(directory)) {
            lost += usize::from(commit(ino).await.is_err());
        }
    }
    lost
}

fn pinned(mount: &MountState) -> Vec<Ino> {
    mount.inodes.lock().pinned.iter().copied().collect()
}
