//! The inodes, by number and by name, and how long what the server said of each is trusted. Nothing here does I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fuser::Errno;

use super::failure::{Result, STALE};
use super::inode::{Ino, Inode, ROOT};
use super::listing_cache::ListingCache;
use crate::{FileStatus, FsPath};

pub struct InodeTable {
    root: FsPath,
    lifetime: Duration,
    inodes: HashMap<Ino, Inode>,
    next: Ino,
    /// Those that this mount is changing. What the server says of them does not count.
    pub pinned: HashSet<Ino>,
    pub listings: ListingCache,
}

impl InodeTable {
    pub fn new(root: FsPath, status: FileStatus, lifetime: Duration, as_of: Instant) -> Self {
        let (inodes, pinned, listings) = (HashMap::new(), HashSet::new(), ListingCache::new(lifetime));
        let mut all = Self { root, lifetime, inodes, next: ROOT, pinned, listings };
        all.add(status, as_of);
        all
    }

    pub fn get(&self, ino: Ino) -> Result<&Inode> {
        self.inodes.get(&ino).ok_or(STALE)
    }

    pub fn get_mut(&mut self, ino: Ino) -> Result<&mut Inode> {
        self.inodes.get_mut(&ino).ok_or(STALE)
    }

    pub fn child(&self, parent: Ino, name: &str) -> Option<Ino> {
        self.inodes.get(&parent)?.children.get(name).copied()
    }

    pub fn path(&self, mut ino: Ino) -> Result<FsPath> {
        let mut names = Vec::new();
        while ino != ROOT {
            let (parent, name) = self.get(ino)?.dentry.as_ref().ok_or(STALE)?;
            names.push(name);
            ino = *parent;
        }
        Ok(names.into_iter().rev().try_fold(self.root.clone(), |path, name| path.join(name))?)
    }

    /// The path of an entry that is to be made, replaced or removed.
    pub fn path_to_change(&self, parent: Ino, name: &str) -> Result<FsPath> {
        let path = self.path(parent)?.join(name)?;
        if path.is_in_snapshot() { Err(Errno::EROFS.into()) } else { Ok(path) }
    }

    pub fn check_changeable(&self, ino: Ino) -> Result<()> {
        if self.path(ino).is_ok_and(|path| path.is_in_snapshot()) { Err(Errno::EROFS.into()) } else { Ok(()) }
    }

    /// The pinned entries of a directory, which the server may not have yet.
    pub fn pinned_in(&self, directory: Ino) -> impl Iterator<Item = (&str, &FileStatus)> {
        self.pinned.iter().filter_map(move |ino| {
            let inode = self.inodes.get(ino)?;
            let (_, name) = inode.dentry.as_ref().filter(|(parent, _)| *parent == directory)?;
            Some((name.as_str(), &inode.status))
        })
    }

    /// How much longer an inode's status can be trusted.
    pub fn time_to_live(&self, ino: Ino) -> Duration {
        let left = |inode: &Inode| inode.expires.saturating_duration_since(Instant::now());
        if self.pinned.contains(&ino) { self.lifetime } else { self.inodes.get(&ino).map_or(Duration::ZERO, left) }
    }

    pub fn is_fresh(&self, ino: Ino) -> bool {
        self.pinned.contains(&ino) || !self.time_to_live(ino).is_zero()
    }

    /// Takes in what the server said of an inode, when asked at `as_of`. Says whether the inode still has its name.
    pub fn update(&mut self, ino: Ino, found: Option<&FileStatus>, as_of: Instant) -> bool {
        let Some(inode) = self.inodes.get_mut(&ino) else { return false };
        if self.pinned.contains(&ino) || inode.as_of > as_of {
            return true;
        }
        let known = &inode.status;
        let Some(found) = found.filter(|it| it.file_type == known.file_type && it.lineage == known.lineage) else {
            self.unlink(ino);
            return false;
        };
        (inode.status, inode.as_of, inode.expires) = (found.clone(), as_of, as_of + self.lifetime);
        true
    }

    /// As `update`, for a name. The inode that it gives is counted as looked up.
    pub fn remember(&mut self, parent: Ino, name: &str, found: Option<FileStatus>, as_of: Instant) -> Result<Ino> {
        match self.child(parent, name) {
            Some(ino) if self.update(ino, found.as_ref(), as_of) => self.count_lookup(ino),
            _ => {
                let ino = self.add(found.ok_or(Errno::ENOENT)?, as_of);
                self.link(ino, parent, name);
                Ok(ino)
            }
        }
    }

    /// Adds what this mount has just made. It is counted as looked up.
    pub fn create(&mut self, parent: Ino, name: &str, status: FileStatus) -> Ino {
        let ino = self.add(status, Instant::now());
        self.rename(ino, parent, name);
        ino
    }

    /// Gives an inode a name, which any other inode loses.
    pub fn rename(&mut self, ino: Ino, parent: Ino, name: &str) {
        self.remove(parent, name);
        if let Some((old_parent, old_name)) = self.inodes.get(&ino).and_then(|inode| inode.dentry.clone()) {
            self.remove(old_parent, &old_name);
        }
        self.link(ino, parent, name);
    }

    /// Notes that this mount has taken away or replaced whatever had a name.
    pub fn remove(&mut self, parent: Ino, name: &str) {
        if let Some(ino) = self.child(parent, name) {
            self.unlink(ino);
        }
        self.listings.invalidate(parent, name);
        if let Some(parent) = self.inodes.get_mut(&parent) {
            parent.status.modified = SystemTime::now();
        }
    }

    /// Takes its name from an inode that has turned out to be out of date.
    pub fn detach(&mut self, ino: Ino) {
        self.invalidate(ino);
        self.unlink(ino);
    }

    /// Makes the next use of an inode ask the server.
    pub fn invalidate(&mut self, ino: Ino) {
        self.mark_changed(ino);
        self.expire(ino);
    }

    /// As `invalidate`, but a fresh listing may answer.
    pub fn expire(&mut self, ino: Ino) {
        self.inodes.entry(ino).and_modify(|inode| inode.expires = inode.as_of);
    }

    /// Takes the status that a change from this mount was answered with.
    pub fn store(&mut self, ino: Ino, status: FileStatus) {
        let expires = Instant::now() + self.lifetime;
        self.inodes.entry(ino).and_modify(|inode| (inode.status, inode.expires) = (status, expires));
    }

    /// Makes all that the server has said of an inode so far count as older than its status.
    pub fn mark_changed(&mut self, ino: Ino) {
        let Some(inode) = self.inodes.get_mut(&ino) else { return };
        inode.as_of = Instant::now();
        if let Some((parent, name)) = &inode.dentry {
            self.listings.invalidate(*parent, name);
        }
    }

    pub fn count_lookup(&mut self, ino: Ino) -> Result<Ino> {
        self.get_mut(ino)?.lookups += 1;
        Ok(ino)
    }

    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        let Some(inode) = self.inodes.get_mut(&ino) else { return };
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 && ino != ROOT && !self.pinned.contains(&ino) {
            self.unlink(ino);
            self.inodes.remove(&ino);
        }
    }

    fn add(&mut self, status: FileStatus, as_of: Instant) -> Ino {
        let inode = Inode {
            dentry: None,
            status,
            dirty: Arc::default(),
            failure: None,
            open_handles: 0,
            as_of,
            expires: as_of + self.lifetime,
            lookups: 1,
            children: HashMap::new(),
        };
        self.inodes.insert(self.next, inode);
        self.next += 1;
        self.next - 1
    }

    fn link(&mut self, ino: Ino, parent: Ino, name: &str) {
        self.inodes.entry(ino).and_modify(|inode| inode.dentry = Some((parent, name.into())));
        self.inodes.entry(parent).and_modify(|parent| _ = parent.children.insert(name.into(), ino));
    }

    fn unlink(&mut self, ino: Ino) {
        if let Some((parent, name)) = self.inodes.get_mut(&ino).and_then(|inode| inode.dentry.take()) {
            self.inodes.entry(parent).and_modify(|parent| _ = parent.children.remove(&name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(lineage: &str, length: u64) -> Option<FileStatus> {
        Some(FileStatus { lineage: lineage.into(), length, ..FileStatus::default() })
    }

    fn inodes() -> InodeTable {
        InodeTable::new("/v/b".parse().unwrap(), FileStatus::default(), Duration::from_secs(60), Instant::now())
    }

    #[test]
    fn an_append_keeps_the_inode_and_a_replacement_does_not() {
        let mut inodes = inodes();
        let first = inodes.remember(ROOT, "a", file("1", 1), Instant::now()).unwrap();
        assert_eq!(inodes.remember(ROOT, "a", file("1", 2), Instant::now()).unwrap(), first);
        let second = inodes.remember(ROOT, "a", file("2", 2), Instant::now()).unwrap();
        assert_eq!(inodes.path(first).unwrap_err().errno(), Errno::ESTALE);

        inodes.forget(first, 2);
        assert!(inodes.get(first).is_err());
        assert_eq!(inodes.child(ROOT, "a"), Some(second));
    }

    #[test]
    fn a_slow_reply_does_not_undo_a_change() {
        let mut inodes = inodes();
        let asked = Instant::now() - Duration::from_millis(1);
        let ino = inodes.create(ROOT, "a", file("2", 5).unwrap());
        for old in [None, file("1", 1)] {
            assert_eq!(inodes.remember(ROOT, "a", old, asked).unwrap(), ino);
        }
        assert_eq!(inodes.get(ino).unwrap().status.length, 5);

        inodes.listings.insert(ROOT, Vec::new(), asked);
        assert!(inodes.listings.find(ROOT, "a").is_none());
    }
}
