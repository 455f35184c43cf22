//! Reading a directory, a page at a time. Each entry goes with its attributes, which spares the kernel a lookup.

use std::collections::HashSet;
use std::time::Instant;

use ofs_client::FileStatus;
use tokio::sync::Mutex;

use super::Mount;
use super::failure::{Failure, Result};
use super::lookup::Entry;
use super::nodes::Ino;

const DOTS: [&str; 2] = [".", ".."];

pub type OpenDirectory = Mutex<Option<Place>>;

/// The page that reading has reached.
pub struct Place {
    /// The number of its first entry, among all the directory's.
    first: u64,
    entries: Vec<FileStatus>,
    as_of: Instant,
    cursor: Option<String>,
    /// Files with drafts come first, since the server may not have them. So later pages leave them out.
    listed_first: HashSet<String>,
}

impl Mount {
    pub fn open_directory(&self) -> u64 {
        self.directories.insert(Mutex::default())
    }

    /// Gives `add` each name from `offset` on, with the offset of the next, until it says that it has no room for one.
    pub async fn read_directory(
        &self,
        ino: Ino,
        handle: u64,
        offset: u64,
        mut add: impl FnMut(&str, &Entry, u64) -> bool,
    ) -> Result<()> {
        let _tree = self.tree.read().await;
        let open = self.directories.get(handle)?;
        let mut open = open.lock().await;
        let number = offset.saturating_sub(DOTS.len() as u64);
        let place = match open.take() {
            Some(place) if offset > 0 && place.first <= number => open.insert(place),
            _ => open.insert(self.first_page(ino).await?),
        };
        while number >= place.first + place.entries.len() as u64 && place.cursor.is_some() {
            let (first, as_of) = (place.first + place.entries.len() as u64, Instant::now());
            let page = self.fs.list_page(&self.path(ino)?, place.cursor.as_deref()).await?;
            (place.first, place.as_of, place.cursor) = (first, as_of, page.cursor);
            place.entries = page.entries.into_iter().filter(|entry| shows(entry, &place.listed_first)).collect();
        }

        let nodes = &mut *self.nodes.lock();
        let parent = nodes.get(ino)?.place.as_ref().map_or(ino, |(parent, _)| *parent);
        for (next, (name, ino)) in (1..).zip(DOTS.into_iter().zip([ino, parent])).skip(offset as usize) {
            if add(name, &self.entry(nodes, ino)?, next) {
                return Ok(());
            }
        }
        let is_outdated = nodes.listings.has_changed_since(ino, place.as_of);
        let numbered = (place.first + DOTS.len() as u64 + 1..).zip(&place.entries);
        for (next, status) in numbered.skip((number - place.first) as usize) {
            let is_known = nodes.child(ino, &status.name).is_some();
            let child = nodes.learn(ino, &status.name, Some(status.clone()), place.as_of)?;
            if is_outdated && !is_known {
                // This mount may have removed it since.
                nodes.distrust(child);
            }
            if add(&status.name, &self.entry(nodes, child)?, next) {
                nodes.forget(child, 1);
                break;
            }
        }
        Ok(())
    }

    async fn first_page(&self, ino: Ino) -> Result<Place> {
        let as_of = Instant::now();
        let named = |(name, status): (&str, &FileStatus)| {
            let mut status = status.clone();
            status.name = name.into();
            status
        };
        let mut entries: Vec<_> = self.nodes.lock().held_in(ino).map(named).collect();
        let listed_first = entries.iter().map(|entry| entry.name.clone()).collect();
        let page = self.fs.list_page(&self.path(ino)?, None).await?;
        // A file has taken the directory's name, and lists as itself.
        if page.entries.first().is_some_and(|entry| entry.name.is_empty()) {
            return Err(Failure::Stale);
        }
        entries.extend(page.entries.into_iter().filter(|entry| shows(entry, &listed_first)));
        Ok(Place { first: 0, entries, as_of, cursor: page.cursor, listed_first })
    }
}

fn shows(entry: &FileStatus, listed_first: &HashSet<String>) -> bool {
    !entry.name.contains('\0') && !listed_first.contains(&entry.name)
}
