//! Sorts a diff into the steps of its three stages.

use std::cmp::Reverse;
use std::collections::HashSet;

use futures::TryStreamExt;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::sync::entry::is_directory;
use crate::sync::error::Result;
use crate::sync::pairs::Scopes;
use crate::sync::sorter::Sorter;
use crate::{Change, Difference};

const MAX_RENAMED_DIRECTORIES: usize = 100_000;

#[derive(Default)]
pub struct Plan {
    pub leaving: Moves,
    pub arriving: Moves,
    pub modified: Scopes,
    /// Where the target may lack keys when all has moved.
    pub incomplete: Scopes,
    /// Each is a `rename_hash`. Those past the limit are left out.
    pub renamed_directories: HashSet<u128>,
}

#[derive(Default)]
pub struct Moves {
    pub files: Sorter<Move>,
    /// Directories leave from the inside out, and arrive from the outside in.
    pub directories: Sorter<(Reverse<String>, String, Move)>,
}

#[derive(Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Move {
    pub from: String,
    /// Absent if it is deleted.
    pub to: Option<String>,
    /// The rename that this is a step of: its paths in the two snapshots.
    pub rename: Option<(String, String)>,
}

/// A path that something leaves or arrives at, with the rename that arrives. A file's has a slash added, because in
/// a local folder it is in the way of a directory of that name.
type End = (String, Option<(String, String)>);

impl Moves {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.directories.is_empty()
    }

    fn add(&mut self, step: Move, is_arrival: bool) -> Result<()> {
        match step.to.clone().filter(|_| is_arrival) {
            _ if !is_directory(&step.from) => self.files.push(step),
            Some(to) => self.directories.push((Reverse(String::new()), to, step)),
            None => self.directories.push((Reverse(step.from.clone()), String::new(), step)),
        }
    }
}

impl Plan {
    pub async fn new(
        mut differences: BoxStream<'_, crate::Result<Difference>>,
        staging: &str,
        trusts_renames: bool,
        is_for_folder: bool,
    ) -> Result<Self> {
        let (mut plan, mut ends) = (Self::default(), Sorter::<End>::default());
        while let Some(Difference { change, path, new_path }) = differences.try_next().await? {
            if matches!(change, Change::Delete | Change::Rename) {
                ends.push((as_directory(&path), None))?;
                // A folder cannot hold both `a` and `a/`, so when one goes there may be room for the other.
                if let Some(twin) = is_for_folder.then(|| twin(&path)).flatten() {
                    plan.incomplete.add(&twin)?;
                }
            }
            match change {
                Change::Create => plan.incomplete.add(&new_path)?,
                Change::Modify => plan.modified.add_key(&new_path)?,
                Change::Delete => plan.leaving.add(Move { from: path, to: None, rename: None }, false)?,
                Change::Rename => {
                    if !trusts_renames || !is_directory(&path) {
                        plan.incomplete.add(&new_path)?;
                    }
                    if is_directory(&path) && plan.renamed_directories.len() < MAX_RENAMED_DIRECTORIES {
                        plan.renamed_directories.insert(rename_hash(&path, &new_path));
                    }
                    ends.push((as_directory(&new_path), Some((path, new_path))))?;
                }
            }
        }
        plan.add_renames(ends, staging).map(|()| plan)
    }

    /// A rename is done in one step if no other path that moves is at, above or below the one that it leads to.
    fn add_renames(&mut self, ends: Sorter<End>, staging: &str) -> Result<()> {
        let (mut ends, mut outermost) = (ends.sorted()?, None::<String>);
        while let Some((end, rename)) = ends.next().transpose()? {
            let is_covered = outermost.as_ref().is_some_and(|outermost| end.starts_with(outermost));
            let is_free = !is_covered && !ends.peek().is_some_and(|(next, _)| next.starts_with(&end));
            if !is_covered {
                outermost = Some(end);
            }
            let Some((path, new_path)) = &rename else { continue };
            let step = |from: &str, to: &str| Move { from: from.into(), to: Some(to.into()), rename: rename.clone() };
            if is_free {
                self.leaving.add(step(path, new_path), false)?;
                continue;
            }
            let slash = if is_directory(path) { "/" } else { "" };
            let staged = format!("{staging}{:032x}{slash}", xxh3_128(path.as_bytes()));
            self.leaving.add(step(path, &staged), false)?;
            self.arriving.add(step(&staged, new_path), true)?;
        }
        Ok(())
    }
}

pub fn rename_hash(path: &str, new_path: &str) -> u128 {
    xxh3_128(format!("{}:{path}{new_path}", path.len()).as_bytes())
}

fn as_directory(path: &str) -> String {
    if is_directory(path) { path.into() } else { format!("{path}/") }
}

/// The file with a directory's name, or the directory with a file's.
fn twin(path: &str) -> Option<String> {
    match path.strip_suffix('/') {
        Some(file) => (!is_directory(file)).then(|| file.into()),
        None => Some(as_directory(path)),
    }
}
