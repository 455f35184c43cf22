//! Lists keys in byte order, by a depth-first walk of the tree.

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{Directory, ErrorKind, ListEntry, ListObjects, Listing, Result};
use prost::Message;

use super::common_prefix;
use crate::db::{Cursor, Key, State, keys, split_key};

/// A directory that the walk is in.
struct Level<'a> {
    cursor: Cursor<'a>,
    /// What the keys of its rows start with.
    rows: Key,
    path_length: usize,
}

pub fn list(state: &State, query: &ListObjects) -> Result<Listing> {
    let limit = query.limit.min(MAX_PAGE_KEYS) as usize;
    if limit == 0 {
        return Ok(Listing::default());
    }
    let mut entries = walk(state, query, limit + 1, |key, object| ListEntry { key, object })?;
    let truncated = entries.len() > limit;
    entries.truncate(limit);
    Ok(Listing { entries, truncated })
}

/// The first `limit` keys and common prefixes. A key comes with its row, of which `M` may be a part.
pub fn walk<M: Message + Default, E>(
    state: &State,
    query: &ListObjects,
    limit: usize,
    entry: impl Fn(String, Option<M>) -> E,
) -> Result<Vec<E>> {
    let (top_path, name_prefix) = split_key(&query.prefix);
    let mut entries = Vec::new();
    let Some(top) = state.directory_id(query.bucket, top_path)? else { return Ok(entries) };
    let mut path = top_path.to_owned();
    let mut levels = Vec::from_iter(enter(state, query, top, &path, name_prefix));

    while entries.len() < limit
        && let Some(level) = levels.last_mut()
    {
        let Some((row, value)) = level.cursor.next()? else {
            levels.pop();
            continue;
        };
        let name = str::from_utf8(&row[level.rows.0.len()..]).map_err(|error| ErrorKind::Internal.because(error))?;
        let is_directory = name.ends_with('/');
        path.truncate(level.path_length);
        path.push_str(name);

        let (key, object) = if let Some(common) = common_prefix(&path, &query.prefix, &query.delimiter) {
            // The rest of a directory is below it, and so is skipped by not entering it.
            if common.len() < path.len() || !is_directory {
                level.cursor.skip_to(level.rows.clone().bytes(&common[level.path_length..]).end());
            }
            (common, None)
        } else if is_directory {
            let directory = Directory::decode(value)?;
            levels.extend(enter(state, query, directory.id, &path, ""));
            continue;
        } else {
            (path.as_str(), Some(M::decode(value)?))
        };
        if key > query.after.as_str() {
            entries.push(entry(key.to_owned(), object));
        }
    }
    Ok(entries)
}

/// Starts on the rows of a directory whose names have a prefix, at the first that can lead past `query.after`.
fn enter<'a>(state: &'a State, query: &ListObjects, id: u64, path: &str, name_prefix: &str) -> Option<Level<'a>> {
    let first_name = match query.after.strip_prefix(path) {
        Some(rest) => rest.split_inclusive('/').next().unwrap_or(""),
        None if query.after.as_str() < path => "",
        None => return None,
    };
    let row = |name| keys::tree(query.bucket, id, name);
    Some(Level {
        cursor: Cursor::new(state, &row(name_prefix), row(first_name)),
        rows: row(""),
        path_length: path.len(),
    })
}
