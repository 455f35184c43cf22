//! The keys in which the target is known to fall short of the snapshot that it has reached.
//!
//! They are no drift, and each diff tries them again.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use super::error::{Result, unless_missing};
use super::sorter::{Sorted, Sorter, write_line};
use super::state::State;

pub struct Backlog {
    path: PathBuf,
    /// A pass that tries them all notes here those that are still left, to take the old file's place.
    successor: PathBuf,
    is_writable: bool,
    out: RefCell<Option<BufWriter<File>>>,
}

impl Backlog {
    pub fn new(state: &State) -> Self {
        let (path, successor) = (state.folder.join("backlog"), state.folder.join("backlog.new"));
        Self { path, successor, is_writable: state.is_writable(), out: RefCell::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.out.borrow().is_none() && !self.path.exists()
    }

    pub fn keys(&self) -> Result<Sorted<String>> {
        Sorter::from_file(&self.path)?.sorted()
    }

    /// For the next pass to try.
    pub fn add(&self, key: &str) -> Result<()> {
        if self.is_writable {
            let line = format!("\n{}", serde_json::Value::from(key));
            File::options().create(true).append(true).open(&self.path)?.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    pub fn begin_pass(&self) {
        self.out.take();
    }

    /// For a key that this pass could not sync.
    pub fn leave(&self, key: &str) -> Result<()> {
        if !self.is_writable {
            return Ok(());
        }
        let mut out = self.out.borrow_mut();
        let out = match &mut *out {
            Some(out) => out,
            None => out.insert(BufWriter::new(File::create(&self.successor)?)),
        };
        Ok(write_line(out, &key)?)
    }

    pub fn end_pass(&self) -> Result<()> {
        match self.out.take() {
            Some(mut out) => {
                out.flush()?;
                out.get_ref().sync_data()?;
                Ok(fs::rename(&self.successor, &self.path)?)
            }
            None if self.is_writable => unless_missing(fs::remove_file(&self.path)).map(drop),
            None => Ok(()),
        }
    }
}
