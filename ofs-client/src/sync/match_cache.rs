//! Remembers which versions of a key in the source and the target have the same bytes, where their ETags cannot tell,
//! and the same details, where their listings cannot.
//!
//! A match of bytes stays true, and one of details until another voids it, so the file's lines may be in any
//! order, and losing some only costs a comparison.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use super::checksum::short_hash;
use super::entry::{CHUNK_BYTES, CLOCK_STEP, Entry};
use super::error::{Result, unless_missing};
use super::options::Waivers;
use super::sorter::{Sorted, Sorter, write_line};
use super::state::State;

/// A key, and a hash of its two versions.
type Match = (String, String);
/// In place of a hash: a diff has changed the key's details in the target.
const VOID: &str = "";

/// The hashes of one key.
#[derive(Default)]
pub struct Matches(Vec<String>);

impl Matches {
    pub fn has_same_bytes(&self, source: &Entry, target: &Entry) -> bool {
        !self.0.is_empty() && self.0.contains(&versions(source, target))
    }
}

pub struct MatchCache {
    path: PathBuf,
    /// A pass over all keys writes the matches that still matter here, to take the old file's place.
    successor: Option<PathBuf>,
    is_whole: bool,
    /// What was compared depends on them.
    waivers: Waivers,
    matches: RefCell<Option<Sorted<Match>>>,
    out: Option<RefCell<BufWriter<File>>>,
}

impl MatchCache {
    pub fn open(state: &State, is_whole: bool, waivers: Waivers) -> Result<Self> {
        let (path, successor) = (state.folder.join("ledger"), state.folder.join("ledger.new"));
        let mut cache = Self { path, successor: None, is_whole, waivers, matches: RefCell::new(None), out: None };
        if !state.is_writable() {
            return Ok(cache);
        }
        let mut out = File::options().create(true).append(true).open(&cache.path)?;
        if let Some(mut unfinished) = unless_missing(File::open(&successor))? {
            // The last line may have been cut short.
            out.write_all(b"\n")?;
            io::copy(&mut unfinished, &mut out)?;
            out.write_all(b"\n")?;
            fs::remove_file(&successor)?;
        }
        if is_whole {
            out = File::create(cache.successor.insert(successor))?;
        }
        cache.out = Some(RefCell::new(BufWriter::new(out)));
        Ok(cache)
    }

    /// Must be asked in the order of the keys. A pass over a few keys loads the file only for a large one.
    pub fn look_up(&self, source: &Entry) -> Result<Matches> {
        let (mut matches, mut known) = (self.matches.borrow_mut(), Matches::default());
        let matches = match &mut *matches {
            Some(matches) => matches,
            None if self.is_whole || source.size > CHUNK_BYTES => {
                matches.insert(Sorter::from_file(&self.path)?.sorted()?)
            }
            None => return Ok(known),
        };
        while matches.peek().is_some_and(|(key, _)| *key <= source.key) {
            known.0.extend(matches.next().transpose()?.filter(|found| found.0 == source.key).map(|found| found.1));
        }
        Ok(known)
    }

    /// For a match that `look_up` has given, and that still matters.
    pub fn keep(&self, source: &Entry, target: &Entry) -> Result<()> {
        if self.is_whole { self.remember(source, target) } else { Ok(()) }
    }

    pub fn has_same_details(&self, known: &Matches, source: &Entry, target: &Entry) -> bool {
        self.is_whole && !known.0.iter().any(|hash| hash == VOID) && known.0.contains(&self.revisions(source, target))
    }

    pub fn remember_details(&self, source: &Entry, target: &Entry) -> Result<()> {
        // A date in whole seconds is all that tells of new metadata in other stores.
        let could_change_unseen = source.details.is_none() && source.modified + CLOCK_STEP > SystemTime::now();
        match self.is_whole {
            true if source.is_fresh || target.is_fresh || could_change_unseen => Ok(()),
            true => self.write(source, &self.revisions(source, target)),
            false => self.write(source, VOID),
        }
    }

    fn revisions(&self, source: &Entry, target: &Entry) -> String {
        let revision = source.details.as_ref().map(|details| (&details.revision, details.attributes.mode));
        let rest = format!("{revision:?} {:?} {:?}", source.modified, self.waivers);
        short_hash(&[&source.version, &target.version, &rest])
    }

    pub fn remember(&self, source: &Entry, target: &Entry) -> Result<()> {
        let is_worth_it = source.size > 0 && source.version != target.version && !source.is_fresh && !target.is_fresh;
        if is_worth_it { self.write(source, &versions(source, target)) } else { Ok(()) }
    }

    fn write(&self, source: &Entry, hash: &str) -> Result<()> {
        let Some(mut out) = self.out.as_ref().map(RefCell::borrow_mut) else { return Ok(()) };
        write_line(&mut *out, &(&source.key, hash))?;
        if source.size > CHUNK_BYTES || hash == VOID {
            out.flush()?;
        }
        Ok(())
    }

    /// For a pass that has reached the last key.
    pub fn close(self) -> Result<()> {
        self.out.map(|out| out.into_inner().flush()).transpose()?;
        Ok(self.successor.map_or(Ok(()), |successor| fs::rename(successor, self.path))?)
    }
}

fn versions(source: &Entry, target: &Entry) -> String {
    short_hash(&[&source.version, &target.version])
}
