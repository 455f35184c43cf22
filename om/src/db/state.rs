//! The namespace at one log index.

use std::sync::Arc;

use o3_proto::{Catalog, CatalogRows, Directory, Result, System};
use prost::Message;
use rocksdb::Snapshot;

use super::database::failure;
use super::*;

self_cell::self_cell!(
    struct Frozen {
        owner: Arc<Database>,
        #[covariant]
        dependent: Snapshot,
    }
);

/// The log index at which a directory was last moved or removed. Buckets share these few, by id.
#[derive(Clone, Copy, Default)]
pub(super) struct TreeGenerations([u64; 32]);

impl TreeGenerations {
    fn of(&self, bucket: u64) -> u64 {
        self.0[bucket as usize % self.0.len()]
    }

    pub(super) fn advance(&mut self, bucket: u64, index: u64) {
        self.0[bucket as usize % self.0.len()] = index;
    }
}

pub struct State {
    frozen: Frozen,
    pub system: System,
    pub catalog: Arc<Catalog>,
    pub(super) generations: TreeGenerations,
}

impl State {
    pub fn load(database: Arc<Database>) -> Result<Self> {
        let mut state = Self::freeze(database, System::default(), Arc::default(), TreeGenerations::default());
        state.system = state.get(&Table::System.key())?.unwrap_or_default();
        state.catalog = Arc::new(Catalog::from(CatalogRows {
            version: state.system.catalog_version,
            protocol: state.system.protocol,
            volumes: state.all(Table::Volumes.key())?,
            buckets: state.all(Table::Buckets.key())?,
            users: state.all(Table::Users.key())?,
            keys: state.all(Table::AccessKeys.key())?,
            nodes: state.all(Table::Nodes.key())?,
            encryption_keys: state.all(Table::EncryptionKeys.key())?,
            webhooks: state.all(Table::Webhooks.key())?,
        }));
        Ok(state)
    }

    pub(super) fn freeze(
        database: Arc<Database>,
        system: System,
        catalog: Arc<Catalog>,
        generations: TreeGenerations,
    ) -> Self {
        Self { frozen: Frozen::new(database, |database| database.rocks.snapshot()), system, catalog, generations }
    }

    /// The last log index that it reflects.
    pub fn index(&self) -> u64 {
        self.system.applied_index()
    }

    pub fn database(&self) -> &Arc<Database> {
        self.frozen.borrow_owner()
    }

    pub(super) fn frozen_rows(&self) -> &Snapshot<'_> {
        self.frozen.borrow_dependent()
    }

    pub fn get<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        let value = self.frozen_rows().get_pinned_cf(self.database().family(key.family()), &key.0).map_err(failure)?;
        Ok(value.map(|value| M::decode(&*value)).transpose()?)
    }

    pub(super) fn get_encoded(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.frozen_rows().get_cf(self.database().family(key.family()), &key.0).map_err(failure)
    }

    /// The rows whose keys start with `prefix`, from the key `from` on.
    pub fn scan_from<M: Message + Default>(
        &self,
        prefix: &Key,
        from: Key,
    ) -> impl Iterator<Item = Result<M>> + use<'_, M> {
        let mut cursor = Cursor::new(self, prefix, from);
        std::iter::from_fn(move || cursor.next().transpose().map(|row| Ok(M::decode(row?.1)?)))
    }

    pub fn scan<M: Message + Default>(&self, prefix: Key) -> impl Iterator<Item = Result<M>> + use<'_, M> {
        self.scan_from(&prefix, prefix.clone())
    }

    pub fn all<M: Message + Default>(&self, prefix: Key) -> Result<Vec<M>> {
        self.scan(prefix).collect()
    }

    pub fn has_any(&self, prefix: Key) -> Result<bool> {
        Ok(Cursor::new(self, &prefix, prefix.clone()).next()?.is_some())
    }

    /// Whether this node remembers that a directory with this row has gone.
    pub fn has_lately_removed(&self, directory_row: &Key) -> bool {
        self.database().removed_directories.contains_key(directory_row)
    }

    /// The id of the directory at `path`, which is empty or ends in a slash.
    pub(super) fn cached_directory_id(&self, bucket: u64, path: &str) -> Result<Option<u64>> {
        // Where directories are too many to cache, their parents seldom are.
        self.cached_or(bucket, path, || {
            let (tree, above) = (self.tree(bucket, LIVE), split_key(path.strip_suffix('/').unwrap_or(path)).0);
            let Some(parent) = self.cached_or(bucket, above, || tree.directory_id(above))? else { return Ok(None) };
            Ok(tree.get(parent, &path[above.len()..])?.map(|Directory { id, .. }| id))
        })
    }

    fn cached_or(&self, bucket: u64, path: &str, find: impl FnOnce() -> Result<Option<u64>>) -> Result<Option<u64>> {
        if path.is_empty() {
            return Ok(Some(ROOT_DIRECTORY));
        }
        let (cache, generation) = (&self.database().directories, self.generations.of(bucket));
        let cache_key = Table::Tree.at(bucket).bytes(path);
        // An id cached by a later state may not exist yet in this one. Then it has no rows, which is the right answer.
        if let Some((id, _)) = cache.get(&cache_key).filter(|cached| cached.1 == generation) {
            return Ok(Some(id));
        }
        Ok(find()?.inspect(|&id| cache.insert(cache_key, (id, generation))))
    }
}
