//! The namespace at one log index.

use std::sync::Arc;

use o3_proto::{Catalog, CatalogRows, Result, System};
use prost::Message;

use super::cursor::Cursor;
use super::database::{Frozen, failure};
use super::{Database, Key, Rows, Table};

/// The log index at which a directory was last moved or removed. Buckets share these few, by id.
#[derive(Clone, Copy, Default)]
pub(super) struct TreeGenerations([u64; 32]);

impl TreeGenerations {
    pub(super) fn of(&self, bucket: u64) -> u64 {
        self.0[bucket as usize % self.0.len()]
    }

    pub(super) fn advance(&mut self, bucket: u64, index: u64) {
        self.0[bucket as usize % self.0.len()] = index;
    }
}

pub struct State {
    pub(super) frozen: Frozen,
    pub system: System,
    pub catalog: Arc<Catalog>,
    pub(super) generations: TreeGenerations,
}

impl State {
    /// `read_catalog` is given the rows as they are stored, which may be in the forms of earlier formats.
    pub fn load(database: Arc<Database>, read_catalog: fn(CatalogRows) -> Catalog) -> Result<Self> {
        let (system, catalog, generations) = Default::default();
        let mut state = Self { frozen: database.freeze(), system, catalog, generations };
        state.system = state.get(&Table::System.key())?.unwrap_or_default();
        state.catalog = Arc::new(read_catalog(CatalogRows {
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

    /// The last log index that it reflects.
    pub fn index(&self) -> u64 {
        self.system.applied_index()
    }

    pub fn database(&self) -> &Arc<Database> {
        self.frozen.borrow_owner()
    }

    /// Over the rows whose keys start with `prefix`, from the key `from` on.
    pub fn cursor(&self, prefix: &Key, from: Key) -> Cursor<'_> {
        Cursor::new(&self.frozen, from.max(prefix.clone())..prefix.end())
    }

    /// The same rows, decoded.
    pub fn scan_from<M: Message + Default>(
        &self,
        prefix: &Key,
        from: Key,
    ) -> impl Iterator<Item = Result<M>> + use<'_, M> {
        let mut cursor = self.cursor(prefix, from);
        std::iter::from_fn(move || cursor.next().transpose().map(|row| Ok(M::decode(row?.1)?)))
    }

    pub fn scan<M: Message + Default>(&self, prefix: Key) -> impl Iterator<Item = Result<M>> + use<'_, M> {
        self.scan_from(&prefix, prefix.clone())
    }

    pub fn all<M: Message + Default>(&self, prefix: Key) -> Result<Vec<M>> {
        self.scan(prefix).collect()
    }

    /// Whether this node remembers that a directory with this row has gone.
    pub fn has_lately_removed(&self, directory_row: &Key) -> bool {
        self.database().removed_directories.contains_key(directory_row)
    }
}

impl Rows for State {
    fn get<M: Message + Default>(&self, key: &Key) -> Result<Option<M>> {
        let family = self.database().family(key.family());
        let value = self.frozen.borrow_dependent().get_pinned_cf(family, &key.0).map_err(failure)?;
        Ok(value.map(|value| M::decode(&*value)).transpose()?)
    }

    fn encoded(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.frozen.borrow_dependent().get_cf(self.database().family(key.family()), &key.0).map_err(failure)
    }

    fn first(&self, prefix: &Key, from: Key) -> Result<Option<(Key, Vec<u8>)>> {
        Ok(self.cursor(prefix, from).next()?.map(|(row, value)| (Key(row.into()), value.into())))
    }
}
