//! The files and directories that the kernel knows, by inode number. Nothing here does I/O.
//!
//! A file's node stands for one lineage, so the kernel's cache of it never mixes two files. When another client puts a
//! new file under its name, the node is detached, and the name gets a new one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ofs_client::{FileStatus, FsPath};
use tokio::sync::RwLock;

use super::draft::Draft;
use super::failure::{Failure, Result};
use super::listings::Listings;

pub type Ino = u64;
pub const ROOT: Ino = 1;

pub struct Node {
    /// The parent and the name. The root has none, nor has a detached node.
    pub place: Option<(Ino, String)>,
    /// As programs see it, with the changes of the draft.
    pub status: FileStatus,
    pub draft: Arc<RwLock<Option<Box<Draft>>>>,
    /// Why its draft was lost.
    pub failure: Option<Box<Failure>>,
    pub open_handles: u32,
    /// A reply to a request that was sent before this may be older than `status`.
    as_of: Instant,
    expires: Instant,
    /// The kernel counts the replies that name a node, and gives the count back when it forgets it.
    lookups: u64,
    children: HashMap<String, Ino>,
}

pub struct Nodes {
    root: FsPath,
    lifetime: Duration,
    nodes: HashMap<Ino, Node>,
    next: Ino,
    /// Those that this mount is changing. What the server says of them does not count.
    pub held: HashSet<Ino>,
    pub listings: Listings,
}

impl Nodes {
    pub fn new(root: FsPath, status: FileStatus, lifetime: Duration, as_of: Instant) -> Self {
        let (nodes, held, listings) = (HashMap::new(), HashSet::new(), Listings::new(lifetime));
        let mut all = Self { root, lifetime, nodes, next: ROOT, held, listings };
        all.add(status, as_of);
        all
    }

    pub fn get(&self, ino: Ino) -> Result<&Node> {
        self.nodes.get(&ino).ok_or(Failure::Stale)
    }

    pub fn get_mut(&mut self, ino: Ino) -> Result<&mut Node> {
        self.nodes.get_mut(&ino).ok_or(Failure::Stale)
    }

    pub fn child(&self, parent: Ino, name: &str) -> Option<Ino> {
        self.nodes.get(&parent)?.children.get(name).copied()
    }

    pub fn path(&self, mut ino: Ino) -> Result<FsPath> {
        let mut names = Vec::new();
        while ino != ROOT {
            let (parent, name) = self.get(ino)?.place.as_ref().ok_or(Failure::Stale)?;
            names.push(name);
            ino = *parent;
        }
        Ok(names.into_iter().rev().try_fold(self.root.clone(), |path, name| path.join(name))?)
    }

    /// The path of an entry that is to be made, replaced or removed.
    pub fn path_to_change(&self, parent: Ino, name: &str) -> Result<FsPath> {
        let path = self.path(parent)?.join(name)?;
        if path.is_in_snapshot() { Err(Failure::InSnapshot) } else { Ok(path) }
    }

    pub fn check_changeable(&self, ino: Ino) -> Result<()> {
        if self.path(ino).is_ok_and(|path| path.is_in_snapshot()) { Err(Failure::InSnapshot) } else { Ok(()) }
    }

    /// The held entries of a directory, which the server may not have yet.
    pub fn held_in(&self, directory: Ino) -> impl Iterator<Item = (&str, &FileStatus)> {
        self.held.iter().filter_map(move |ino| {
            let node = self.nodes.get(ino)?;
            let (_, name) = node.place.as_ref().filter(|(parent, _)| *parent == directory)?;
            Some((name.as_str(), &node.status))
        })
    }

    /// How much longer a node's status can be trusted.
    pub fn time_to_live(&self, ino: Ino) -> Duration {
        let left = |node: &Node| node.expires.saturating_duration_since(Instant::now());
        if self.held.contains(&ino) { self.lifetime } else { self.nodes.get(&ino).map_or(Duration::ZERO, left) }
    }

    pub fn is_fresh(&self, ino: Ino) -> bool {
        self.held.contains(&ino) || !self.time_to_live(ino).is_zero()
    }

    /// Takes in what the server said of a node, when asked at `as_of`. Says whether the node still has its name.
    pub fn update(&mut self, ino: Ino, found: Option<&FileStatus>, as_of: Instant) -> bool {
        let Some(node) = self.nodes.get_mut(&ino) else { return false };
        if self.held.contains(&ino) || node.as_of > as_of {
            return true;
        }
        match found.filter(|found| (found.file_type, &found.lineage) == (node.status.file_type, &node.status.lineage)) {
            Some(found) => (node.status, node.as_of, node.expires) = (found.clone(), as_of, as_of + self.lifetime),
            None => {
                self.unlink(ino);
                return false;
            }
        }
        true
    }

    /// As `update`, for a name. The node that it gives is counted as looked up.
    pub fn learn(&mut self, parent: Ino, name: &str, found: Option<FileStatus>, as_of: Instant) -> Result<Ino> {
        match self.child(parent, name) {
            Some(ino) if self.update(ino, found.as_ref(), as_of) => self.count_lookup(ino),
            _ => {
                let ino = self.add(found.ok_or(Failure::NotFound)?, as_of);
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

    /// Gives a node a name, which any other node loses.
    pub fn rename(&mut self, ino: Ino, parent: Ino, name: &str) {
        self.remove(parent, name);
        if let Some((old_parent, old_name)) = self.nodes.get(&ino).and_then(|node| node.place.clone()) {
            self.remove(old_parent, &old_name);
        }
        self.link(ino, parent, name);
    }

    /// Notes that this mount has taken away or replaced whatever had a name.
    pub fn remove(&mut self, parent: Ino, name: &str) {
        if let Some(ino) = self.child(parent, name) {
            self.unlink(ino);
        }
        self.listings.doubt(parent, name);
        if let Some(parent) = self.nodes.get_mut(&parent) {
            parent.status.modified = SystemTime::now();
        }
    }

    /// Takes its name from a node that has turned out to be out of date.
    pub fn detach(&mut self, ino: Ino) {
        self.expire(ino);
        self.unlink(ino);
    }

    /// Makes the next use of a node ask the server.
    pub fn expire(&mut self, ino: Ino) {
        self.note_change(ino);
        self.distrust(ino);
    }

    /// As `expire`, but a fresh listing may answer.
    pub fn distrust(&mut self, ino: Ino) {
        self.nodes.entry(ino).and_modify(|node| node.expires = node.as_of);
    }

    /// Takes the status that a change from this mount was answered with.
    pub fn store(&mut self, ino: Ino, status: FileStatus) {
        let expires = Instant::now() + self.lifetime;
        self.nodes.entry(ino).and_modify(|node| (node.status, node.expires) = (status, expires));
    }

    /// Makes all that the server has said of a node so far count as older than its status.
    pub fn note_change(&mut self, ino: Ino) {
        let Some(node) = self.nodes.get_mut(&ino) else { return };
        node.as_of = Instant::now();
        if let Some((parent, name)) = &node.place {
            self.listings.doubt(*parent, name);
        }
    }

    pub fn count_lookup(&mut self, ino: Ino) -> Result<Ino> {
        self.get_mut(ino)?.lookups += 1;
        Ok(ino)
    }

    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        let Some(node) = self.nodes.get_mut(&ino) else { return };
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups == 0 && ino != ROOT && !self.held.contains(&ino) {
            self.unlink(ino);
            self.nodes.remove(&ino);
        }
    }

    fn add(&mut self, status: FileStatus, as_of: Instant) -> Ino {
        let node = Node {
            place: None,
            status,
            draft: Arc::default(),
            failure: None,
            open_handles: 0,
            as_of,
            expires: as_of + self.lifetime,
            lookups: 1,
            children: HashMap::new(),
        };
        self.nodes.insert(self.next, node);
        self.next += 1;
        self.next - 1
    }

    fn link(&mut self, ino: Ino, parent: Ino, name: &str) {
        self.nodes.entry(ino).and_modify(|node| node.place = Some((parent, name.into())));
        self.nodes.entry(parent).and_modify(|parent| _ = parent.children.insert(name.into(), ino));
    }

    fn unlink(&mut self, ino: Ino) {
        if let Some((parent, name)) = self.nodes.get_mut(&ino).and_then(|node| node.place.take()) {
            self.nodes.entry(parent).and_modify(|parent| _ = parent.children.remove(&name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(lineage: &str, length: u64) -> Option<FileStatus> {
        let mut status = FileStatus::default();
        (status.lineage, status.length) = (lineage.into(), length);
        Some(status)
    }

    fn nodes() -> Nodes {
        Nodes::new("/v/b".parse().unwrap(), FileStatus::default(), Duration::from_secs(60), Instant::now())
    }

    #[test]
    fn an_append_keeps_the_node_and_a_replacement_does_not() {
        let mut nodes = nodes();
        let first = nodes.learn(ROOT, "a", file("1", 1), Instant::now()).unwrap();
        assert_eq!(nodes.learn(ROOT, "a", file("1", 2), Instant::now()).unwrap(), first);
        let second = nodes.learn(ROOT, "a", file("2", 2), Instant::now()).unwrap();
        assert!(matches!(nodes.path(first), Err(Failure::Stale)));

        nodes.forget(first, 2);
        assert!(nodes.get(first).is_err());
        assert_eq!(nodes.child(ROOT, "a"), Some(second));
    }

    #[test]
    fn a_slow_reply_does_not_undo_a_change() {
        let mut nodes = nodes();
        let asked = Instant::now() - Duration::from_millis(1);
        let ino = nodes.create(ROOT, "a", file("2", 5).unwrap());
        for old in [None, file("1", 1)] {
            assert_eq!(nodes.learn(ROOT, "a", old, asked).unwrap(), ino);
        }
        assert_eq!(nodes.get(ino).unwrap().status.length, 5);

        nodes.listings.insert(ROOT, Vec::new(), asked);
        assert!(nodes.listings.find(ROOT, "a").is_none());
    }
}
