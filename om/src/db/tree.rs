//! The tree as it was at the end of an epoch: the live rows that are old enough, and the former rows that outlived it.

use o3_proto::{Directory, Location, Move, Object, Result};
use prost::Message;

use super::cursor::Cursor;
use super::{EntryKey, Key, LIVE, ROOT_DIRECTORY, Rows, State, Table, Txn, row, split_key};

/// A row of the tree, now or once. It is seen at the epochs from its birth up to, but not at, its death.
pub struct RowVersion {
    pub value: Vec<u8>,
    pub born: u64,
    pub died: u64,
}

impl RowVersion {
    pub fn new(is_directory: bool, value: Vec<u8>, died: u64) -> Result<Self> {
        let born = if is_directory { Directory::decode(&*value)?.born_epoch } else { Birth::decode(&*value)?.epoch };
        Ok(Self { value, born, died })
    }

    /// The row of the history that died in an epoch.
    pub fn former(rows: &impl Rows, entry: &EntryKey, died: u64) -> Result<Self> {
        Self::new(entry.is_directory(), rows.encoded(&entry.history().id(died))?.unwrap_or_default(), died)
    }

    pub fn decode<M: Message + Default>(&self) -> Result<M> {
        Ok(M::decode(&*self.value)?)
    }
}

/// The one field of an `Object` that decides who sees it.
#[derive(Message)]
struct Birth {
    #[prost(uint64, tag = "8")]
    epoch: u64,
}

/// One bucket's tree at one epoch.
pub struct Tree<'a, R> {
    pub rows: &'a R,
    pub bucket: u64,
    pub epoch: u64,
    /// Absent for a transaction, whose rows no cache knows yet.
    committed: Option<&'a State>,
}

impl Txn {
    pub fn tree(&self, bucket: u64, epoch: u64) -> Tree<'_, Self> {
        Tree { rows: self, bucket, epoch, committed: None }
    }
}

impl State {
    pub fn tree(&self, bucket: u64, epoch: u64) -> Tree<'_, Self> {
        Tree { rows: self, bucket, epoch, committed: Some(self) }
    }

    /// The id of the directory at `path`, which is empty or ends in a slash.
    fn cached_directory_id(&self, bucket: u64, path: &str) -> Result<Option<u64>> {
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

impl<R: Rows> Tree<'_, R> {
    pub fn row_version(&self, entry_key: &EntryKey) -> Result<Option<RowVersion>> {
        let seen = |value, died| -> Result<_> {
            let stored = RowVersion::new(entry_key.is_directory(), value, died)?;
            Ok((stored.born <= self.epoch).then_some(stored))
        };
        let live = self.rows.encoded(&entry_key.row())?.map(|value| seen(value, LIVE)).transpose()?.flatten();
        if live.is_some() || self.epoch == LIVE {
            return Ok(live);
        }
        let former = self.rows.first(&entry_key.history(), entry_key.history().id(self.epoch + 1))?;
        former.map_or(Ok(None), |(row, value)| seen(value, row.last_number()))
    }

    pub fn get<M: Message + Default>(&self, parent: u64, name: &str) -> Result<Option<M>> {
        if self.epoch == LIVE {
            return self.rows.get(&row::tree(self.bucket, parent, name));
        }
        let stored = self.row_version(&EntryKey { bucket: self.bucket, parent, name: name.into() })?;
        stored.map(|stored| stored.decode()).transpose()
    }

    /// The id of the directory at `path`, which is empty or ends in a slash.
    pub fn directory_id(&self, path: &str) -> Result<Option<u64>> {
        let found = self.directories_to(path)?;
        Ok((found.len() == path.matches('/').count()).then(|| found.last().map_or(ROOT_DIRECTORY, |last| last.id)))
    }

    /// The directories that such a path goes through, from the top, as far as they exist.
    pub fn directories_to(&self, path: &str) -> Result<Vec<Directory>> {
        let mut found = Vec::<Directory>::new();
        for name in path.split_inclusive('/') {
            let Some(next) = self.get(found.last().map_or(ROOT_DIRECTORY, |last| last.id), name)? else { break };
            found.push(next);
        }
        Ok(found)
    }

    /// `path` has no slash at its end.
    pub fn directory(&self, path: &str) -> Result<Option<Directory>> {
        let (parent, name) = split_key(path);
        self.parent_id(parent)?.map_or(Ok(None), |parent| self.get(parent, &format!("{name}/")))
    }

    /// In a snapshot, no file has a writer.
    pub fn object(&self, key: &str) -> Result<Option<Object>> {
        let (parent, name) = split_key(key);
        let found: Option<Object> = self.parent_id(parent)?.map_or(Ok(None), |parent| self.get(parent, name))?;
        Ok(if self.epoch == LIVE { found } else { found.map(|object| Object { writer: 0, ..object }) })
    }

    /// As `directory_id`, for finding rows: it may give an id that has none where there is no directory.
    pub fn parent_id(&self, path: &str) -> Result<Option<u64>> {
        match self.committed {
            Some(state) if self.epoch == LIVE => state.cached_directory_id(self.bucket, path),
            _ => self.directory_id(path),
        }
    }

    pub fn has_own_object(&self, directory: &Directory) -> Result<bool> {
        Ok(self.get::<()>(directory.id, "")?.is_some())
    }

    /// To the filesystem, a directory's own object is not one of its children.
    pub fn shown(&self, directory: Directory) -> Result<Directory> {
        let children = directory.children - u64::from(self.has_own_object(&directory)?);
        Ok(Directory { children, ..directory })
    }
}

impl<'a> Tree<'a, State> {
    /// Where a directory was, if it had been made by then: where its next move took it from, or else where it is now.
    pub fn location(&self, id: u64) -> Result<Option<Location>> {
        let moves = row::moves(self.bucket, id);
        match self.rows.scan_from::<Move>(&moves, moves.clone().id(self.epoch).end()).next().transpose()? {
            Some(next_move) => Ok(next_move.from),
            None => self.rows.get(&row::location(self.bucket, id)),
        }
    }

    /// The rows of a directory whose names have a prefix, from the name `from` on.
    pub fn children(&self, parent: u64, prefix: &str, from: &str) -> Children<'a> {
        let rows = row::tree(self.bucket, parent, "");
        let past = (self.epoch != LIVE).then(|| {
            let rows = Table::History.at(self.bucket).id(parent);
            let cursor = self.rows.cursor(&rows.clone().shifted(prefix), rows.clone().shifted(from));
            Box::new(Past { cursor, rows, epoch: self.epoch, ahead: [None, None], last: Child::default() })
        });
        Children { live: self.rows.cursor(&rows.clone().bytes(prefix), rows.clone().bytes(from)), rows, past }
    }
}

pub struct Children<'a> {
    live: Cursor<'a>,
    /// What the keys of the live rows start with.
    rows: Key,
    past: Option<Box<Past<'a>>>,
}

type Child = (String, Vec<u8>);

struct Past<'a> {
    cursor: Cursor<'a>,
    rows: Key,
    epoch: u64,
    /// The next live row and the next former one, once they have been looked for.
    ahead: [Option<Option<Child>>; 2],
    last: Child,
}

impl Children<'_> {
    /// The next name and its row.
    pub fn next(&mut self) -> Result<Option<(&str, &[u8])>> {
        let Some(past) = &mut self.past else { return next_live(&mut self.live, &self.rows) };
        while past.ahead[0].is_none() {
            past.ahead[0] = match next_live(&mut self.live, &self.rows)? {
                Some((name, value)) => past.if_seen(name.into(), value.into())?.map(Some),
                None => Some(None),
            };
        }
        while past.ahead[1].is_none() {
            past.ahead[1] = past.try_next_former()?;
        }
        let found = past.ahead.iter_mut().filter(|side| matches!(side, Some(Some(_))));
        let Some(first) = found.min_by(|a, b| a.cmp(b)).and_then(Option::take).flatten() else { return Ok(None) };
        past.last = first;
        Ok(Some((&past.last.0, &past.last.1)))
    }

    /// Passes over the names that start with `prefix`.
    pub fn skip(&mut self, prefix: &str) {
        self.live.skip_to(self.rows.clone().bytes(prefix).end());
        if let Some(past) = &mut self.past {
            past.cursor.skip_to(past.rows.clone().shifted(prefix).end());
            for side in &mut past.ahead {
                side.take_if(|child| child.as_ref().is_some_and(|(name, _)| name.starts_with(prefix)));
            }
        }
    }
}

fn next_live<'c>(cursor: &'c mut Cursor, rows: &Key) -> Result<Option<(&'c str, &'c [u8])>> {
    let Some((row, value)) = cursor.next()? else { return Ok(None) };
    let name = str::from_utf8(&row[rows.0.len()..]).map_err(|error| o3_proto::ErrorKind::Internal.because(error))?;
    Ok(Some((name, value)))
}

impl Past<'_> {
    fn if_seen(&self, name: String, value: Vec<u8>) -> Result<Option<Child>> {
        let stored = RowVersion::new(name.ends_with('/'), value, LIVE)?;
        Ok((stored.born <= self.epoch).then_some((name, stored.value)))
    }

    /// Absent if the row that it met is not seen. It seeks past a name's other rows, however many they are.
    fn try_next_former(&mut self) -> Result<Option<Option<Child>>> {
        let Some((row, value)) = self.cursor.next()? else { return Ok(Some(None)) };
        let (name, died, value) =
            (row::unshifted(&row[self.rows.0.len()..]), Key(row.into()).last_number(), value.to_vec());
        let of_name = self.rows.clone().shifted(&name).bytes([0]);
        if died <= self.epoch {
            self.cursor.skip_to(of_name.id(self.epoch + 1));
            return Ok(None);
        }
        self.cursor.skip_to(of_name.end());
        Ok(self.if_seen(name, value)?.map(Some))
    }
}
