//! Finds small files to merge. RocksDB never merges files whose keys do not overlap, so rising keys would leave a file
//! for each flush: thousands a day, all of them open.

use std::ops::Range;

use rocksdb::LiveFile;

use super::Key;

const SMALL_BYTES: usize = 16 << 20;
pub(super) const WORTH_MERGING: usize = 32;

/// The keys of some small files that lie side by side.
pub(super) fn first_run(mut files: Vec<LiveFile>) -> Option<Range<Key>> {
    files.sort_by(|a, b| (level_of(a), &a.start_key).cmp(&(level_of(b), &b.start_key)));
    let mut runs = files.chunk_by(|a, b| level_of(a) == level_of(b) && a.size.max(b.size) < SMALL_BYTES);
    // The files of level 0 overlap, and RocksDB sees to those.
    let run = runs.find(|run| run[0].level > 0 && run.len() >= WORTH_MERGING)?;
    Some(Key(run.first()?.start_key.clone()?)..Key(run.last()?.end_key.clone()?))
}

fn level_of(file: &LiveFile) -> (&str, i32) {
    (&file.column_family_name, file.level)
}
