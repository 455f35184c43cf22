//! Whole listings, which answer the lookups in a directory that gets many.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::inode::Ino;
use crate::FileStatus;
use crate::path::SNAPSHOT_DIRECTORY;

/// A directory with more is never listed for the sake of lookups.
pub const MAX_ENTRIES: usize = 50_000;
/// About as many entries of a listing as cost what one request for one status does.
const ENTRIES_A_REQUEST: usize = 32;

/// A directory in which something has lately happened.
struct Directory {
    /// When it last had a lookup that only the server could answer, or a change from this mount.
    active: Instant,
    changed: Option<Instant>,
    misses: usize,
    known_size: usize,
    listing: Option<Listing>,
}

struct Listing {
    as_of: Instant,
    /// With `None`, this mount has changed the entry since.
    entries: HashMap<String, Option<FileStatus>>,
}

pub struct ListingCache {
    lifetime: Duration,
    directories: HashMap<Ino, Directory>,
    /// Changes before this may have been forgotten.
    pruned_up_to: Option<Instant>,
}

impl ListingCache {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, directories: HashMap::new(), pruned_up_to: None }
    }

    /// What a fresh listing says of a name, if anything, and as of when.
    pub fn find(&self, directory: Ino, name: &str) -> Option<(Option<&FileStatus>, Instant)> {
        let listing = self.directories.get(&directory)?.listing.as_ref()?;
        match listing.entries.get(name) {
            _ if listing.as_of.elapsed() >= self.lifetime => None,
            Some(None) => None,
            None if name == SNAPSHOT_DIRECTORY => None,
            entry => Some((entry.and_then(Option::as_ref), listing.as_of)),
        }
    }

    /// Counts a lookup that needs the server, and says if such lookups have by now cost as much as a listing would.
    /// So neither way costs more than about twice the better one.
    pub fn is_worth_fetching(&mut self, directory: Ino, children: u64) -> bool {
        let lifetime = self.lifetime;
        let directory = self.touch(directory);
        if lifetime.is_zero() || directory.listing.as_ref().is_some_and(|it| it.as_of.elapsed() < lifetime) {
            return false;
        }
        directory.misses += 1;
        let size = directory.known_size.max(children as usize);
        let is_worth_it = size < MAX_ENTRIES && directory.misses > 2 + size / ENTRIES_A_REQUEST;
        if is_worth_it {
            directory.misses = 0;
        }
        is_worth_it
    }

    /// Takes all of a directory's entries, or else `MAX_ENTRIES` of them.
    pub fn insert(&mut self, directory: Ino, entries: Vec<FileStatus>, as_of: Instant) {
        let is_current = !self.has_changed_since(directory, as_of);
        let directory = self.touch(directory);
        directory.known_size = entries.len();
        if is_current && entries.len() < MAX_ENTRIES {
            let entries = entries.into_iter().map(|mut entry| (std::mem::take(&mut entry.name), Some(entry)));
            directory.listing = Some(Listing { as_of, entries: entries.collect() });
        }
    }

    /// Notes that no listing so far is right about a name.
    pub fn invalidate(&mut self, directory: Ino, name: &str) {
        let directory = self.touch(directory);
        directory.changed = Some(directory.active);
        if let Some(listing) = &mut directory.listing {
            listing.entries.insert(name.into(), None);
        }
    }

    pub fn has_changed_since(&self, directory: Ino, moment: Instant) -> bool {
        let changed = self.directories.get(&directory).and_then(|directory| directory.changed);
        changed.or(self.pruned_up_to).is_some_and(|changed| changed > moment)
    }

    pub fn prune(&mut self) {
        self.directories.retain(|_, directory| {
            directory.listing.take_if(|listing| listing.as_of.elapsed() >= self.lifetime);
            let stays = directory.active.elapsed() < self.lifetime;
            if !stays {
                self.pruned_up_to = self.pruned_up_to.max(directory.changed);
            }
            stays
        });
    }

    fn touch(&mut self, directory: Ino) -> &mut Directory {
        let active = Instant::now();
        let new = Directory { active, changed: None, misses: 0, known_size: 0, listing: None };
        let directory = self.directories.entry(directory).or_insert(new);
        directory.active = active;
        directory
    }
}
