//! Remembers which versions of a key in the source and the target have the same bytes, where their ETags cannot tell.
//!
//! Such a fact stays true, so the file's lines may be in any order, and losing some only costs a comparison.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use super::copy::CHUNK_BYTES;
use super::place::Entry;
use super::sorter::{Sorted, Sorter, write_line};
use super::state::{State, unless_missing};
use super::{Result, short_hash};

/// A key, and a hash of its two versions.
type Fact = (String, String);

pub struct Ledger {
    path: PathBuf,
    /// A pass over all keys writes the facts that still matter here, to take the old file's place.
    successor: Option<PathBuf>,
    is_whole: bool,
    facts: RefCell<Option<Sorted<Fact>>>,
    out: Option<RefCell<BufWriter<File>>>,
}

impl Ledger {
    pub fn open(state: &State, is_whole: bool) -> Result<Self> {
        let (path, successor) = (state.folder.join("ledger"), state.folder.join("ledger.new"));
        let mut ledger = Self { path, successor: None, is_whole, facts: RefCell::new(None), out: None };
        if !state.is_writable() {
            return Ok(ledger);
        }
        let mut out = File::options().create(true).append(true).open(&ledger.path)?;
        if let Some(mut unfinished) = unless_missing(File::open(&successor))? {
            // The last line may have been cut short.
            out.write_all(b"\n")?;
            io::copy(&mut unfinished, &mut out)?;
            out.write_all(b"\n")?;
            fs::remove_file(&successor)?;
        }
        if is_whole {
            out = File::create(ledger.successor.insert(successor))?;
        }
        ledger.out = Some(RefCell::new(BufWriter::new(out)));
        Ok(ledger)
    }

    /// Must be asked in the order of the keys. A pass over a few keys loads the file only for a large one.
    pub fn knows(&self, source: &Entry, target: &Entry) -> Result<bool> {
        let mut facts = self.facts.borrow_mut();
        let facts = match &mut *facts {
            Some(facts) => facts,
            None if self.is_whole || source.size > CHUNK_BYTES => facts.insert(self.load()?),
            None => return Ok(false),
        };
        let versions = versions(source, target);
        while facts.peek().is_some_and(|(key, _)| *key <= source.key) {
            if facts.next().transpose()?.is_some_and(|fact| fact.0 == source.key && fact.1 == versions) {
                return if self.is_whole { self.learn(source, target).map(|()| true) } else { Ok(true) };
            }
        }
        Ok(false)
    }

    fn load(&self) -> Result<Sorted<Fact>> {
        let mut facts = Sorter::default();
        for line in
            unless_missing(File::open(&self.path))?.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'))
        {
            if let Ok(fact) = serde_json::from_slice(&line?) {
                facts.push(fact)?;
            }
        }
        facts.sorted()
    }

    pub fn learn(&self, source: &Entry, target: &Entry) -> Result<()> {
        let is_worth_it = source.size > 0 && source.version != target.version && !source.is_fresh && !target.is_fresh;
        let Some(mut out) = self.out.as_ref().filter(|_| is_worth_it).map(RefCell::borrow_mut) else { return Ok(()) };
        write_line(&mut *out, &(&source.key, versions(source, target)))?;
        if source.size > CHUNK_BYTES {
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
