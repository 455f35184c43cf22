//! Opens RocksDB, and does the things to it that are not reads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use o3_proto::{Error, ErrorKind, Result};
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, Cache, ColumnFamily, CompactOptions, DB, FlushOptions, LiveFile,
    LogLevel, Options, Snapshot, WriteBatch, WriteOptions,
};

use super::slowness::Slowness;
use super::tables::FAMILIES;
use super::{Key, Table, small_files};

const MEMTABLE_BYTES: usize = 32 << 20;
const LEAST_CACHE_BYTES: u64 = 32 << 20;
const MOST_CACHE_BYTES: u64 = 384 << 20;
/// Indexes and filters are about a fortieth of the files, and RocksDB keeps half of a cache for them.
const FILE_BYTES_PER_CACHE_BYTE: u64 = 20;
const CACHED_DIRECTORIES: usize = 1 << 16;
const REMEMBERED_REMOVALS: usize = 1 << 12;

pub struct Database {
    rocks: DB,
    /// From a bucket and a directory's path to its id, and the tree generation in which that held.
    pub(super) directories: quick_cache::sync::Cache<Key, (u64, u64)>,
    /// The rows of the directories that went most lately, unless a file of that name has gone since. Only queries read it.
    pub(super) removed_directories: quick_cache::sync::Cache<Key, ()>,
    pub slowness: Slowness,
    /// Absent if the cache was given a size.
    growing_cache: Option<Cache>,
    compacting: AtomicBool,
    // After `rocks`, so that the files go once it has closed them.
    folder: Folder,
}

self_cell::self_cell!(
    /// The rows as they were at one instant.
    pub struct Frozen {
        owner: Arc<Database>,
        #[covariant]
        dependent: Snapshot,
    }
);

struct Folder {
    path: PathBuf,
    obsolete: AtomicBool,
}

impl Drop for Folder {
    fn drop(&mut self) {
        if *self.obsolete.get_mut() {
            // What this misses is removed at the next start.
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

pub(super) fn failure(error: rocksdb::Error) -> Error {
    let kind = match error.kind() {
        rocksdb::ErrorKind::Corruption => ErrorKind::Damaged,
        _ if error.as_ref().contains("No space left") => ErrorKind::DiskFull,
        _ => ErrorKind::Internal,
    };
    kind.because(format!("the namespace database: {error}"))
}

impl Database {
    /// Without `cache_bytes`, the cache grows with the namespace.
    pub fn open(path: &Path, cache_bytes: Option<u64>) -> Result<Arc<Self>> {
        let cache = Cache::new_lru_cache(cache_bytes.unwrap_or(LEAST_CACHE_BYTES) as usize);
        let mut blocks = BlockBasedOptions::default();
        blocks.set_block_cache(&cache);
        blocks.set_bloom_filter(10.0, false);
        // Indexes and filters grow with the namespace, so they too must fit in the cache, a piece at a time.
        blocks.set_cache_index_and_filter_blocks(true);
        blocks.set_pin_l0_filter_and_index_blocks_in_cache(true);
        blocks.set_index_type(rocksdb::BlockBasedIndexType::TwoLevelIndexSearch);
        blocks.set_partition_filters(true);
        blocks.set_pin_top_level_index_and_filter(true);

        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        // Nothing is written to RocksDB's own log, so a flush must take all families to the same applied index.
        options.set_atomic_flush(true);
        options.set_block_based_table_factory(&blocks);
        options.set_compression_type(rocksdb::DBCompressionType::None);
        options.set_write_buffer_size(MEMTABLE_BYTES);
        options.set_memtable_whole_key_filtering(true);
        options.set_memtable_prefix_bloom_ratio(0.02);
        options.set_allow_concurrent_memtable_write(false);
        // Deleted rows give back their space without waiting for later writes to push them down.
        options.add_compact_on_deletion_collector_factory(1024, 256, 0.2);
        options.set_avoid_unnecessary_blocking_io(true);
        options.set_max_file_opening_threads(1);
        options.set_log_level(LogLevel::Warn);
        options.set_keep_log_file_num(2);
        options.set_max_log_file_size(1 << 20);
        options.set_stats_dump_period_sec(0);

        let family = |name| {
            let mut options = options.clone();
            // Content is looked up by an id that a row gave, so a filter on the last level would never say no.
            options.set_optimize_filters_for_hits(name == Table::Contents.key().family());
            (name, options)
        };
        let database = Arc::new(Self {
            rocks: DB::open_cf_with_opts(&options, path, FAMILIES.map(family)).map_err(failure)?,
            directories: quick_cache::sync::Cache::new(CACHED_DIRECTORIES),
            removed_directories: quick_cache::sync::Cache::new(REMEMBERED_REMOVALS),
            slowness: Slowness::default(),
            growing_cache: cache_bytes.is_none().then_some(cache),
            compacting: AtomicBool::new(false),
            folder: Folder { path: path.to_owned(), obsolete: AtomicBool::new(false) },
        });
        database.fit_cache(&database.rocks.live_files().map_err(failure)?);
        Ok(database)
    }

    /// Rows are in the page cache anyway. But each lookup and each new key needs indexes and filters, so those must fit.
    fn fit_cache(&self, files: &[LiveFile]) {
        if let Some(mut cache) = self.growing_cache.clone() {
            let growth = files.iter().map(|file| file.size as u64).sum::<u64>() / FILE_BYTES_PER_CACHE_BYTE;
            cache.set_capacity(MOST_CACHE_BYTES.min(LEAST_CACHE_BYTES + growth) as usize);
        }
    }

    pub(super) fn freeze(self: Arc<Self>) -> Frozen {
        Frozen::new(self, |database| database.rocks.snapshot())
    }

    pub(super) fn family(&self, name: &str) -> &ColumnFamily {
        self.rocks.cf_handle(name).expect("every family is opened")
    }

    /// Writes rows at once, with no sync. Unless `may_stall`, it fails where it would wait for a compaction.
    pub(super) fn write(&self, rows: &BTreeMap<Key, Option<Vec<u8>>>, may_stall: bool) -> Result<()> {
        let mut batch = WriteBatch::default();
        for (key, value) in rows {
            match value {
                Some(value) => batch.put_cf(self.family(key.family()), &key.0, value),
                None => batch.delete_cf(self.family(key.family()), &key.0),
            }
        }
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        options.set_no_slowdown(!may_stall);
        self.rocks.write_opt(batch, &options).map_err(failure)
    }

    /// Makes all that has been written durable.
    pub fn flush(self: &Arc<Self>) -> Result<()> {
        self.rocks.flush_cfs_opt(&FAMILIES.map(|name| self.family(name)), &FlushOptions::default()).map_err(failure)?;
        let files = self.rocks.live_files().map_err(failure)?;
        self.fit_cache(&files);
        if let Some(keys) = small_files::first_run(files) {
            self.compact_soon(keys, BottommostLevelCompaction::ForceOptimized);
        }
        Ok(())
    }

    /// Makes a folder that holds the database as it is now, out of hard links.
    pub fn checkpoint(&self, folder: &Path) -> Result<()> {
        Checkpoint::new(&self.rocks).and_then(|checkpoint| checkpoint.create_checkpoint(folder)).map_err(failure)
    }

    /// Has its files removed once the last view of it has gone.
    pub fn mark_obsolete(&self) {
        self.folder.obsolete.store(true, Ordering::Relaxed);
    }

    /// Starts to compact a range, unless another is being compacted.
    pub(super) fn compact_soon(self: &Arc<Self>, keys: Range<Key>, last_level: BottommostLevelCompaction) {
        if self.compacting.swap(true, Ordering::Acquire) {
            return;
        }
        let database = self.clone();
        thread::spawn(move || {
            let (family, mut options) = (database.family(keys.start.family()), CompactOptions::default());
            options.set_bottommost_level_compaction(last_level);
            database.rocks.compact_range_cf_opt(family, Some(&keys.start.0), Some(&keys.end.0), &options);
            database.compacting.store(false, Ordering::Release);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trickle_of_rising_keys_leaves_few_files() {
        let folder = tempfile::tempdir().unwrap();
        let (database, flushes) = (Database::open(folder.path(), None).unwrap(), 4 * small_files::WORTH_MERGING);
        for id in 0..flushes as u64 {
            database.write(&[(Table::Contents.at(id), Some(vec![id as u8]))].into(), true).unwrap();
            database.flush().unwrap();
            while database.compacting.load(Ordering::Acquire) {
                thread::yield_now();
            }
        }
        assert!(database.rocks.live_files().unwrap().len() < flushes / 2);
        let rows = database.rocks.iterator_cf(database.family("contents"), rocksdb::IteratorMode::Start);
        assert!(rows.map(|row| usize::from(row.unwrap().1[0])).eq(0..flushes));
    }
}
