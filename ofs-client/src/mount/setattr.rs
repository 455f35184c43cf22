//! The modes, owners, times and lengths that programs ask for.

use std::time::{Duration, SystemTime};

use fuser::Errno;

use super::commit::lock_inode;
use super::failure::Result;
use super::inode::{AttributeUpdate, Ino};
use super::state::{Entry, MountState, User};
use crate::CreateOptions;

const STORED_MODE_BITS: u32 = 0o1777;
/// The server cannot store them.
const SET_ID_BITS: u32 = 0o6000;

/// What `chmod`, `chown`, `utimensat` or `truncate` asks for.
pub struct Changes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub modified: Option<SystemTime>,
    pub accessed: Option<SystemTime>,
    pub length: Option<u64>,
    /// A descriptor is open, whose `close` will store the change.
    pub can_wait: bool,
}

pub fn options_for_new(mount: &MountState, maker: User, mode: u32) -> CreateOptions {
    CreateOptions {
        needs_parent: true,
        mode: Some((mode & STORED_MODE_BITS) as u16),
        owner: name_if_changed(Some(maker.uid), mount.mounter.uid),
        group: name_if_changed(Some(maker.gid), mount.mounter.gid),
        ..CreateOptions::default()
    }
}

pub async fn setattr(mount: &MountState, ino: Ino, changes: Changes) -> Result<Entry> {
    mount.inodes.lock().check_changeable(ino)?;
    if changes.mode.is_some_and(|mode| mode & SET_ID_BITS != 0) {
        return Err(Errno::EPERM.into());
    }
    let (modified, accessed) = (as_stored(changes.modified)?, as_stored(changes.accessed)?);
    let _paths = mount.rename_lock.read().await;
    let mut locked = lock_inode(mount, ino).await?;
    if let Some(length) = changes.length {
        locked.resize(length).await?;
        if !changes.can_wait {
            locked.commit().await?;
        }
    }
    let user = mount.user_of(&mount.inodes.lock().get(ino)?.status);
    locked
        .set_attributes(AttributeUpdate {
            mode: changes.mode.map(|mode| (mode & STORED_MODE_BITS) as u16),
            owner: name_if_changed(changes.uid, user.uid),
            group: name_if_changed(changes.gid, user.gid),
            modified,
            accessed,
        })
        .await?;
    drop(locked);
    mount.entry(&mount.inodes.lock(), ino)
}

/// The server keeps milliseconds since 1970.
fn as_stored(time: Option<SystemTime>) -> Result<Option<SystemTime>> {
    let Some(time) = time else { return Ok(None) };
    let millis = time.duration_since(SystemTime::UNIX_EPOCH).ok().and_then(|since| since.as_millis().try_into().ok());
    Ok(Some(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.ok_or(Errno::EINVAL)?)))
}

fn name_if_changed(wanted: Option<u32>, shown: u32) -> Option<String> {
    wanted.filter(|&wanted| wanted != shown).map(|wanted| wanted.to_string())
}
