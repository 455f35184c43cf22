//! The filesystem's view of a bucket.

use o3_proto::limits::{MAX_PAGE_KEYS, is_path_name};
use o3_proto::*;
use prost::Message;

use super::{current, with_content};
use crate::db::{Cursor, ROOT_DIRECTORY, Rows, State, Table, keys, split_key};

const FRAGMENTED_PER_PAGE: usize = 100;

pub fn get(state: &State, query: &GetPath) -> Result<FoundPath> {
    let &GetPath { bucket, ref path, .. } = query;
    if let Some(directory) = directory(state, bucket, path)? {
        return Ok(FoundPath { directory: Some(state.shown(bucket, directory)?), file: None });
    }
    let file = current(state, bucket, path)?.ok_or_else(|| no_such_path(path))?;
    Ok(FoundPath { directory: None, file: Some(with_content(state, file, query.with_content)?) })
}

fn directory(state: &State, bucket: u64, path: &str) -> Result<Option<Directory>> {
    if path.is_empty() {
        return state.top_directory(state.catalog.bucket_by_id(bucket)?).map(Some);
    }
    let (parent, name) = split_key(path);
    let Some(parent) = state.directory_id(bucket, parent)? else { return Ok(None) };
    state.get(&keys::tree(bucket, parent, name).bytes("/"))
}

pub fn list(state: &State, query: &ListDirectory) -> Result<DirectoryListing> {
    let &ListDirectory { bucket, ref path, ref after, limit } = query;
    let Some(directory) = directory(state, bucket, path)? else {
        let file = current(state, bucket, path)?.ok_or_else(|| no_such_path(path))?;
        return Ok(DirectoryListing { entries: vec![file.into()], next: None });
    };
    let rows = keys::tree(bucket, if path.is_empty() { ROOT_DIRECTORY } else { directory.id }, "");
    let mut cursor = Cursor::new(state, &rows, rows.clone().bytes(after).bytes([0]));
    let (mut listing, limit) = (DirectoryListing::default(), limit.clamp(1, MAX_PAGE_KEYS) as usize);
    // A file's name is decided when the next row is seen: only then can the search for its directory be spared.
    let mut undecided: Option<Entry> = None;
    loop {
        let next = cursor.next()?.map(|(row, value)| (&row[rows.0.len()..], value));
        if let Some(file) = undecided.take() {
            let rest = next.and_then(|(name, _)| name.strip_prefix(file.name.as_bytes()));
            let may_be_hidden = rest.is_some_and(|rest| rest <= &b"/"[..]);
            if !may_be_hidden || state.get::<()>(&rows.clone().bytes(&file.name).bytes("/"))?.is_none() {
                listing.entries.push(file);
            }
        }
        let Some((name, value)) = next else { return Ok(listing) };
        if let Some(last) = listing.entries.get(limit - 1) {
            listing.next = Some(if last.directory.is_some() { format!("{}/", last.name) } else { last.name.clone() });
            return Ok(listing);
        }
        let name = str::from_utf8(name).map_err(|error| ErrorKind::Internal.because(error))?;
        match name.strip_suffix('/') {
            Some(name) if is_path_name(name) => {
                let directory = state.shown(bucket, Directory::decode(value)?)?;
                listing.entries.push(Entry { name: name.into(), ..directory.into() });
            }
            None if is_path_name(name) => {
                undecided =
                    Some(Entry { name: name.into(), file: Some(ListedObject::decode(value)?), directory: None });
            }
            _ => {}
        }
    }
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
