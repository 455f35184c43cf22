//! Sorts any number of records in bounded memory, with the help of temporary files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Result, SyncError, unless_missing};

const RECORDS_IN_MEMORY: usize = if cfg!(test) { 7 } else { 50_000 };
const FILES_PER_MERGE: usize = if cfg!(test) { 3 } else { 64 };

pub trait Record: Ord + Serialize + DeserializeOwned + Send + 'static {}
impl<T: Ord + Serialize + DeserializeOwned + Send + 'static> Record for T {}

type Run<T> = Box<dyn Iterator<Item = io::Result<T>> + Send>;

pub struct Sorter<T> {
    records: Vec<T>,
    /// Each is sorted. Those of one tier are of about one size.
    tiers: Vec<Vec<File>>,
}

pub struct Sorted<T> {
    runs: Vec<Run<T>>,
    /// The least record left in each run.
    heads: BinaryHeap<Reverse<(T, usize)>>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { records: Vec::new(), tiers: Vec::new() }
    }
}

impl<T: Record> Sorter<T> {
    /// The records of a file of JSON lines, if it exists. A line that a kill has cut short is left out.
    pub fn from_file(path: &Path) -> Result<Self> {
        let mut sorter = Self::default();
        for line in unless_missing(File::open(path))?.into_iter().flat_map(|file| BufReader::new(file).split(b'\n')) {
            if let Ok(record) = serde_json::from_slice(&line?) {
                sorter.push(record)?;
            }
        }
        Ok(sorter)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.tiers.is_empty()
    }

    pub fn push(&mut self, record: T) -> Result<()> {
        self.records.push(record);
        if self.records.len() < RECORDS_IN_MEMORY {
            return Ok(());
        }
        self.records.sort_unstable();
        let mut file = spill(self.records.drain(..).map(Ok))?;
        for tier in &mut self.tiers {
            tier.push(file);
            if tier.len() < FILES_PER_MERGE {
                return Ok(());
            }
            file = spill(Sorted::<T>::merging(tier.drain(..).map(read).collect())?)?;
        }
        self.tiers.push(vec![file]);
        Ok(())
    }

    pub fn sorted(mut self) -> Result<Sorted<T>> {
        self.records.sort_unstable();
        let in_memory: Run<T> = Box::new(self.records.into_iter().map(Ok));
        Sorted::merging(self.tiers.into_iter().flatten().map(read).chain([in_memory]).collect())
    }
}

fn spill<T: Record>(records: impl Iterator<Item = Result<T>>) -> Result<File> {
    let write = || {
        let mut out = BufWriter::new(tempfile::tempfile()?);
        for record in records {
            write_line(&mut out, &record?)?;
        }
        let mut file = out.into_inner().map_err(io::Error::from)?;
        file.rewind()?;
        Ok::<_, SyncError>(file)
    };
    write().map_err(|cause| cause.at(format!("a temporary file in {}", std::env::temp_dir().display())))
}

pub fn write_line(out: &mut impl Write, record: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, record)?;
    out.write_all(b"\n")
}

fn read<T: Record>(file: File) -> Run<T> {
    Box::new(BufReader::new(file).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
}

impl<T: Record> Sorted<T> {
    fn merging(runs: Vec<Run<T>>) -> Result<Self> {
        let mut sorted = Self { runs, heads: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.refill(run))?;
        Ok(sorted)
    }

    fn refill(&mut self, run: usize) -> Result<()> {
        self.heads.extend(self.runs[run].next().transpose()?.map(|record| Reverse((record, run))));
        Ok(())
    }

    pub fn peek(&self) -> Option<&T> {
        self.heads.peek().map(|Reverse((record, _))| record)
    }
}

impl<T: Record> Iterator for Sorted<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let Reverse((record, run)) = self.heads.pop()?;
        Some(self.refill(run).map(|()| record))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_from_any_number_of_tiers() {
        for count in [0, 1, 6, 7, 8, 21, 22, 63, 500] {
            let mut records: Vec<_> = (0..count).map(|number| format!("{}\n\"", number * 7919 % 101)).collect();
            let mut sorter = Sorter::default();
            records.iter().for_each(|record| sorter.push(record.clone()).unwrap());
            assert!(sorter.records.len() < RECORDS_IN_MEMORY && sorter.is_empty() == (count == 0));
            records.sort();
            assert_eq!(sorter.sorted().unwrap().collect::<Result<Vec<_>>>().unwrap(), records);
        }
    }
}
