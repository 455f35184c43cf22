//! The filesystem's view of a bucket.

use o3_proto::limits::{MAX_PAGE_KEYS, is_path_name};
use o3_proto::*;
use prost::Message;

use crate::db::{LIVE, ROOT_DIRECTORY, Rows, State, Table, Tree, row};
use crate::namespace::content;

const FRAGMENTED_PER_PAGE: usize = 100;

enum Named<'a> {
    File(Object),
    /// With the tree that it is in, and its id there.
    Directory(Directory, Tree<'a, State>, u64),
    /// The `.snapshot` of the directory at this path.
    Snapshots(&'a str),
}

fn look_up<'a>(state: &'a State, bucket: u64, path: &'a str) -> Result<Named<'a>> {
    let found = match InSnapshot::parse(path) {
        None => in_tree(state.tree(bucket, LIVE), path)?,
        Some(InSnapshot { directory, name: None, .. }) => Some(Named::Snapshots(directory.trim_end_matches('/'))),
        Some(InSnapshot { directory, name: Some(name), rest: None }) => {
            snapshot_top(state, bucket, directory.trim_end_matches('/'), &state.snapshot(bucket, name)?)?
        }
        Some(inside @ InSnapshot { name: Some(name), .. }) => {
            in_tree(state.tree(bucket, state.snapshot(bucket, name)?.epoch), &inside.original())?
        }
    };
    found.ok_or_else(|| no_such_path(path))
}

fn in_tree<'a>(tree: Tree<'a, State>, path: &str) -> Result<Option<Named<'a>>> {
    if path.is_empty() {
        let top = tree.rows.top_directory(tree.rows.catalog.bucket_by_id(tree.bucket)?, tree.epoch)?;
        return Ok(Some(Named::Directory(top, tree, ROOT_DIRECTORY)));
    }
    let Some(directory) = tree.directory(path)? else { return Ok(tree.object(path)?.map(Named::File)) };
    let id = directory.id;
    Ok(Some(Named::Directory(tree.shown(directory)?, tree, id)))
}

/// It has the snapshot's time, by which DistCp tells which of two is the older.
fn snapshot_top<'a>(state: &'a State, bucket: u64, path: &str, snapshot: &Snapshot) -> Result<Option<Named<'a>>> {
    let Some(Named::Directory(mut directory, tree, id)) = in_tree(state.tree(bucket, snapshot.epoch), path)? else {
        return Ok(None);
    };
    directory.modified_ms = snapshot.created_ms;
    directory.attributes.iter_mut().for_each(|attributes| attributes.modified_ms = None);
    Ok(Some(Named::Directory(directory, tree, id)))
}

pub fn get(state: &State, query: &GetPath) -> Result<FoundPath> {
    let directory = match look_up(state, query.bucket, &query.path)? {
        Named::File(file) => {
            return Ok(FoundPath { directory: None, file: Some(content::attach(state, file, query.with_content)?) });
        }
        Named::Directory(directory, ..) => directory,
        Named::Snapshots(path) => {
            let children = list_snapshots(state, query.bucket, path, "", 1)?.entries.len() as u64;
            match in_tree(state.tree(query.bucket, LIVE), path)? {
                Some(Named::Directory(directory, ..)) => Directory { id: 0, children, xattrs: Vec::new(), ..directory },
                // So that a deleted directory can be found by its old path.
                _ if children > 0 => Directory { children, ..Directory::default() },
                _ => return Err(no_such_path(&query.path)),
            }
        }
    };
    Ok(FoundPath { directory: Some(directory), file: None })
}

pub fn list(state: &State, query: &ListDirectory) -> Result<DirectoryListing> {
    let limit = query.limit.clamp(1, MAX_PAGE_KEYS) as usize;
    match look_up(state, query.bucket, &query.path)? {
        Named::File(file) => Ok(DirectoryListing { entries: vec![file.into()], next: None }),
        Named::Directory(_, tree, id) => {
            let as_directory = query.after_is_gone.then(|| format!("{}/", query.after));
            let as_directory = as_directory.filter(|name| state.has_lately_removed(&row::tree(query.bucket, id, name)));
            list_children(&tree, id, as_directory.as_ref().unwrap_or(&query.after), limit)
        }
        Named::Snapshots(path) => list_snapshots(state, query.bucket, path, &query.after, limit),
    }
}

fn list_children(tree: &Tree<State>, id: u64, after: &str, limit: usize) -> Result<DirectoryListing> {
    let (mut children, mut listing) = (tree.children(id, "", &format!("{after}\0")), DirectoryListing::default());
    // A file's name is decided when the next row is seen: only then can the search for its directory be spared.
    let mut undecided: Option<Entry> = None;
    loop {
        let next = children.next()?;
        if let Some(file) = undecided.take() {
            let may_be_hidden =
                next.and_then(|(name, _)| name.strip_prefix(&file.name)).is_some_and(|rest| rest <= "/");
            if !may_be_hidden || tree.get::<()>(id, &format!("{}/", file.name))?.is_none() {
                listing.entries.push(file);
            }
        }
        let Some((name, value)) = next else { return Ok(listing) };
        if let Some(last) = listing.entries.get(limit - 1) {
            listing.next = Some(if last.directory.is_some() { format!("{}/", last.name) } else { last.name.clone() });
            return Ok(listing);
        }
        match name.strip_suffix('/') {
            Some(name) if is_path_name(name) => {
                listing.entries.push(Entry { name: name.into(), ..tree.shown(Directory::decode(value)?)?.into() });
            }
            None if is_path_name(name) => {
                let mut file = ListedObject::decode(value)?;
                file.writer = if tree.epoch == LIVE { file.writer } else { 0 };
                undecided = Some(Entry { name: name.into(), file: Some(file), directory: None });
            }
            _ => {}
        }
    }
}

/// Those that have a directory at this path.
fn list_snapshots(state: &State, bucket: u64, path: &str, after: &str, limit: usize) -> Result<DirectoryListing> {
    let (names, mut listing) = (Table::SnapshotNames.at(bucket), DirectoryListing::default());
    for snapshot in state.scan_from::<Snapshot>(&names, names.clone().bytes(after).bytes([0])) {
        if let Some(last) = listing.entries.get(limit - 1) {
            listing.next = Some(format!("{}/", last.name));
            break;
        }
        let snapshot = snapshot?;
        if let Some(Named::Directory(directory, ..)) = snapshot_top(state, bucket, path, &snapshot)? {
            listing.entries.push(Entry { name: snapshot.name, ..directory.into() });
        }
    }
    Ok(listing)
}

pub fn list_fragmented(state: &State, after_object: u64) -> Result<FragmentedFiles> {
    let notes = state.scan_from(&Table::Fragmented.key(), Table::Fragmented.at(after_object).end());
    let with_key = |note: Result<Fragmented>| {
        let note = note?;
        let Location { parent, name } = note.location.clone().unwrap_or_default();
        let key = state.key_of(note.bucket, parent)?.map(|directory| directory + &name).unwrap_or_default();
        Ok(Fragmented { key, ..note })
    };
    Ok(FragmentedFiles { files: notes.take(FRAGMENTED_PER_PAGE).map(with_key).collect::<Result<_>>()? })
}
