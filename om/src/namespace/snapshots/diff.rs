//! What changed between two epochs, read from the notes of the epochs between them.
//!
//! An entry key may be noted in many epochs. Its earlier row is reported at the note of that row's death, and its later
//! row at that of its birth, so each is reported once and nothing has to be remembered from page to page.

use std::collections::HashMap;

use o3_proto::DifferenceKind::*;
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::*;

use super::comparable;
use crate::db::{EntryKey, Key, LIVE, ROOT_DIRECTORY, RowVersion, Rows, State, Table, Tree, row};

const NOTES_PER_PAGE: usize = 5000;
const EARLY: usize = 0;
const LATE: usize = 1;

pub fn diff(state: &State, query: &DiffSnapshots) -> Result<Diff> {
    let bucket = state.catalog.bucket_by_id(query.bucket)?.id;
    let epoch =
        |name: &str| if name.is_empty() { Ok(LIVE) } else { state.snapshot(bucket, name).map(|found| found.epoch) };
    let (from, to) = (epoch(&query.from)?, epoch(&query.to)?);
    let trees = [from.min(to), from.max(to)].map(|epoch| state.tree(bucket, epoch));
    let path = if query.path.is_empty() { String::new() } else { format!("{}/", query.path) };
    let tops = [trees[EARLY].directory_id(&path)?, trees[LATE].directory_id(&path)?];

    let mut differ = Differ { state, bucket, trees, tops, paths: HashMap::new(), found: Vec::new() };
    let next = match tops {
        [None, None] => {
            let why = format!("{:?} is not a directory on either side of the diff", query.path);
            return Err(ErrorKind::NoSuchKey.because(why));
        }
        _ if from == to => None,
        [early, late] if early == late => differ.read_notes(&query.cursor)?,
        _ => differ.replace_all(&query.cursor)?,
    };
    let reverse = |found: Difference| {
        let kind = match found.kind() {
            Created => Deleted,
            Deleted => Created,
            same => same,
        };
        Difference { kind: kind.into(), path: found.new_path, new_path: found.path }
    };
    let differences = if from > to { differ.found.into_iter().map(reverse).collect() } else { differ.found };
    Ok(Diff { differences, next: next.map(Into::into) })
}

struct Differ<'a> {
    state: &'a State,
    bucket: u64,
    trees: [Tree<'a, State>; 2],
    tops: [Option<u64>; 2],
    /// Of directories, by side and id. Absent for one that is not below the top on that side.
    paths: HashMap<(usize, u64), Option<String>>,
    found: Vec<Difference>,
}

/// A row, with what identifies it.
struct Item {
    entry_key: EntryKey,
    stored: RowVersion,
    id: u64,
}

impl Differ<'_> {
    fn read_notes(&mut self, cursor: &[u8]) -> Result<Option<Vec<u8>>> {
        let notes = Table::ChangeNotes.at(self.bucket);
        let start = notes.clone().id(self.trees[EARLY].epoch + 1);
        if cursor.is_empty() && self.has_top_changed(start.clone())? {
            self.add(Modified, String::new(), String::new());
        }
        let (mut rows, mut count) = (self.state.cursor(&notes, start.max(notes.clone().bytes(cursor))), 0);
        while let Some(row) = rows.next()?.map(|(row, _)| Key(row.into())) {
            let (entry_key, epoch) = EntryKey::of_epoch_row(&row);
            if epoch > self.trees[LATE].epoch {
                break;
            }
            if count == NOTES_PER_PAGE || self.found.len() >= MAX_PAGE_KEYS as usize {
                return Ok(Some(row.0[notes.0.len()..].into()));
            }
            count += 1;
            self.examine(&entry_key, epoch)?;
        }
        Ok(None)
    }

    /// A bucket's top directory has no row to tell. Any other top is reported as directories are.
    fn has_top_changed(&self, start: Key) -> Result<bool> {
        if self.tops[EARLY] != Some(ROOT_DIRECTORY) {
            return Ok(false);
        }
        let mut rows = self.state.cursor(&Table::ChangeNotes.at(self.bucket), start);
        while let Some((entry_key, epoch)) = rows.next()?.map(|(row, _)| EntryKey::of_epoch_row(&Key(row.into())))
            && epoch <= self.trees[LATE].epoch
        {
            let id = |side| Result::<_>::Ok(self.item(side, &entry_key)?.map(|item| item.id));
            if entry_key.parent != ROOT_DIRECTORY {
                rows.skip_to(Table::ChangeNotes.at(self.bucket).id(epoch + 1));
            } else if id(EARLY)? != id(LATE)? {
                return Ok(true);
            }
        }
        Ok(!self.state.has_same_top(self.bucket, self.trees[EARLY].epoch, self.trees[LATE].epoch)?)
    }

    fn examine(&mut self, entry_key: &EntryKey, epoch: u64) -> Result<()> {
        let (early, late) = (self.item(EARLY, entry_key)?, self.item(LATE, entry_key)?);
        let died_here = early.as_ref().is_some_and(|item| item.stored.died == epoch);
        let born_here = late.as_ref().is_some_and(|item| item.stored.born == epoch);
        if entry_key.name.is_empty() {
            let has_changed = died_here || (born_here && early.is_none());
            return if has_changed { self.own_object(entry_key, early, late) } else { Ok(()) };
        }
        if !died_here && !born_here {
            return Ok(());
        }
        let (went, came) = (self.follow(EARLY, early.as_ref())?, self.follow(LATE, late.as_ref())?);
        if let (true, Some(early), Some([(_, path), (late, new_path)])) = (died_here, &early, &went) {
            if late.entry_key != early.entry_key && !path.is_empty() {
                self.add(Renamed, path.clone(), new_path.clone());
            }
            if !are_alike(early, late)? {
                self.add(Modified, path.clone(), new_path.clone());
            }
        }
        // What is in a directory that only one side has is covered by that directory's own entry.
        let Some((path, new_path)) = self.path(EARLY, entry_key)?.zip(self.path(LATE, entry_key)?) else {
            return Ok(());
        };
        match (early.filter(|_| went.is_none()), late.filter(|_| came.is_none())) {
            (Some(early), Some(late)) if !entry_key.is_directory() => {
                if died_here && !are_alike(&early, &late)? {
                    self.add(Modified, path, new_path);
                }
            }
            (early, late) => {
                if died_here && early.is_some() {
                    self.add(Deleted, path.clone(), new_path.clone());
                }
                if born_here && late.is_some() {
                    self.add(Created, path, new_path);
                }
            }
        }
        Ok(())
    }

    /// A change to a directory's own object is a change to the directory, unless that is reported anyway.
    fn own_object(&mut self, entry_key: &EntryKey, early: Option<Item>, late: Option<Item>) -> Result<()> {
        let Some((path, new_path)) = self.path(EARLY, entry_key)?.zip(self.path(LATE, entry_key)?) else {
            return Ok(());
        };
        let directories = self.directory(EARLY, entry_key.parent)?.zip(self.directory(LATE, entry_key.parent)?);
        let is_alike = |pair: Option<(Item, Item)>| pair.map_or(Ok(false), |(early, late)| are_alike(&early, &late));
        if is_alike(directories)? && !is_alike(early.zip(late))? {
            self.add(Modified, path, new_path);
        }
        Ok(())
    }

    /// An item and the same one on the other side, with their paths, if both are below the top.
    fn follow(&mut self, side: usize, item: Option<&Item>) -> Result<Option<[(Item, String); 2]>> {
        let Some(item) = item else { return Ok(None) };
        let moves = self.moves_between(item.id)?;
        let location = match (side, moves.first().zip(moves.last())) {
            (_, None) => Some(item.entry_key.location()),
            (EARLY, Some((_, last))) => last.to.clone(),
            (_, Some((first, _))) => first.from.clone(),
        };
        let Some(location) = location.filter(|location| !location.name.is_empty()) else { return Ok(None) };
        let mut entry_keys = [item.entry_key.clone(), EntryKey::new(self.bucket, location)];
        entry_keys.rotate_left(side);
        let mut end = |side: usize| -> Result<Option<(Item, String)>> {
            let found = self.item(side, &entry_keys[side])?.filter(|found| found.id == item.id);
            let is_top = found.is_some() && self.tops[side] == Some(item.id);
            Ok(found.zip(if is_top { Some(String::new()) } else { self.path(side, &entry_keys[side])? }))
        };
        Ok(end(EARLY)?.zip(end(LATE)?).map(Into::into))
    }

    /// Those between the two sides, the oldest first.
    fn moves_between(&self, id: u64) -> Result<Vec<Move>> {
        let (prefix, mut moves) = (row::moves(self.bucket, id), Vec::new());
        let mut rows = self.state.cursor(&prefix, prefix.clone().id(self.trees[EARLY].epoch).end());
        while let Some((row, value)) = rows.next()?
            && Key(row.into()).last_number() <= self.trees[LATE].epoch
        {
            moves.push(prost::Message::decode(value)?);
        }
        Ok(moves)
    }

    fn item(&self, side: usize, entry_key: &EntryKey) -> Result<Option<Item>> {
        let Some(stored) = self.trees[side].row_version(entry_key)? else { return Ok(None) };
        let id = if entry_key.is_directory() {
            stored.decode::<Directory>()?.id
        } else {
            stored.decode::<ListedObject>()?.id
        };
        Ok(Some(Item { entry_key: entry_key.clone(), stored, id }))
    }

    fn directory(&self, side: usize, id: u64) -> Result<Option<Item>> {
        let location = self.trees[side].location(id)?;
        let found = location.map(|location| self.item(side, &EntryKey::new(self.bucket, location))).transpose()?;
        Ok(found.flatten().filter(|found| found.id == id))
    }

    /// The path of an entry key on one side, if its directory is at or below the top there.
    fn path(&mut self, side: usize, entry_key: &EntryKey) -> Result<Option<String>> {
        let (mut id, mut unknown) = (entry_key.parent, Vec::new());
        let mut path = loop {
            if self.tops[side] == Some(id) {
                break Some(String::new());
            }
            if let Some(known) = self.paths.get(&(side, id)) {
                break known.clone();
            }
            let Some(Item { entry_key, .. }) = self.directory(side, id)? else {
                unknown.push((id, String::new()));
                break None;
            };
            unknown.push((std::mem::replace(&mut id, entry_key.parent), entry_key.name));
        };
        for (id, name) in unknown.into_iter().rev() {
            path = path.map(|path| path + &name);
            self.paths.insert((side, id), path.clone());
        }
        Ok(path.map(|path| path + &entry_key.name))
    }

    /// For a path at which the two sides have different directories: all of one goes, and all of the other comes.
    fn replace_all(&mut self, cursor: &[u8]) -> Result<Option<Vec<u8>>> {
        if cursor.is_empty() {
            self.add(Modified, String::new(), String::new());
        }
        let (first_side, name) = cursor.split_first().map_or((EARLY, &[][..]), |(&side, name)| (side.into(), name));
        for side in first_side..=LATE {
            let Some(top) = self.tops[side] else { continue };
            let from = if side == first_side { String::from_utf8_lossy(name) } else { "".into() };
            let mut children = self.trees[side].children(top, "", &from);
            while let Some((name, _)) = children.next()? {
                if self.found.len() >= MAX_PAGE_KEYS as usize {
                    return Ok(Some([&[side as u8], name.as_bytes()].concat()));
                }
                if !name.is_empty() {
                    self.add([Deleted, Created][side], name.into(), name.into());
                }
            }
        }
        Ok(None)
    }

    fn add(&mut self, kind: DifferenceKind, path: String, new_path: String) {
        self.found.push(Difference { kind: kind.into(), path, new_path });
    }
}

fn are_alike(early: &Item, late: &Item) -> Result<bool> {
    if !early.entry_key.is_directory() {
        let lock = |object: &Object| (object.properties().retention, object.properties().legal_hold);
        let shown = |item: &Item| item.stored.decode().map(|object| (lock(&object), comparable(object.as_copied())));
        return Ok(shown(early)? == shown(late)?);
    }
    let shown =
        |item: &Item| item.stored.decode().map(|directory| Directory { longest_path: 0, born_epoch: 0, ..directory });
    Ok(shown(early)? == shown(late)?)
}
