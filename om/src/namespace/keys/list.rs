//! Lists keys in byte order, by a depth-first walk of the tree.

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{Directory, InSnapshot, ListEntry, ListObjects, Listing, Result, SNAPSHOT_DIRECTORY, Snapshot};
use prost::Message;

use crate::db::{Children, LIVE, State, Table, Tree, split_key};

/// A directory that the walk is in.
struct Level<'a> {
    children: Children<'a>,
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
    let (bucket, top) = (query.bucket, split_key(&query.prefix).0);
    let Some(InSnapshot { directory, name: Some(name), rest }) = InSnapshot::parse(&query.prefix) else {
        return walk_tree(&state.tree(bucket, LIVE), query, top, top, limit, &entry);
    };
    let (rest_top, names) = (split_key(rest.unwrap_or_default()).0, format!("{name}{}", rest.map_or("", |_| "/")));
    let (mut entries, mut last_common) = (Vec::new(), String::new());
    for snapshot in state.scan::<Snapshot>(Table::SnapshotNames.at(bucket).bytes(names)) {
        let Snapshot { name, epoch, .. } = snapshot?;
        let (tree, real_top) = (state.tree(bucket, epoch), format!("{directory}{rest_top}"));
        let shown_top = format!("{directory}{SNAPSHOT_DIRECTORY}/{name}/{rest_top}");
        let is_new = |common: &str| common > query.after.as_str() && common != last_common;
        match rest.is_none().then(|| common_prefix(&shown_top, &query.prefix, &query.delimiter)).flatten() {
            Some(common) if is_new(common) && tree.directory_id(&real_top)?.is_some() => {
                last_common = common.into();
                entries.push(entry(common.into(), None));
            }
            Some(_) => {}
            None => entries.extend(walk_tree(&tree, query, &real_top, &shown_top, limit - entries.len(), &entry)?),
        }
        if entries.len() == limit {
            break;
        }
    }
    Ok(entries)
}

/// Walks the directory at `real_top`, whose keys show, and are asked for, as if it were at `shown_top`.
pub fn walk_tree<M: Message + Default, E>(
    tree: &Tree<State>,
    query: &ListObjects,
    real_top: &str,
    shown_top: &str,
    limit: usize,
    entry: &impl Fn(String, Option<M>) -> E,
) -> Result<Vec<E>> {
    let (mut entries, mut path) = (Vec::new(), shown_top.to_owned());
    let Some(top) = tree.parent_id(real_top)? else { return Ok(entries) };
    let name_prefix = query.prefix.get(path.len()..).unwrap_or_default();
    let mut levels = Vec::from_iter(enter(tree, query, top, &path, name_prefix));

    while entries.len() < limit
        && let Some(level) = levels.last_mut()
    {
        let Some((name, value)) = level.children.next()? else {
            levels.pop();
            continue;
        };
        let is_directory = name.ends_with('/');
        path.truncate(level.path_length);
        path.push_str(name);

        let (key, object) = if let Some(common) = common_prefix(&path, &query.prefix, &query.delimiter) {
            // The rest of a directory is below it, and so is skipped by not entering it.
            if common.len() < path.len() || !is_directory {
                level.children.skip(&common[level.path_length..]);
            }
            (common, None)
        } else if is_directory {
            let directory = Directory::decode(value)?;
            levels.extend(enter(tree, query, directory.id, &path, ""));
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
fn enter<'a>(tree: &Tree<'a, State>, query: &ListObjects, id: u64, path: &str, name_prefix: &str) -> Option<Level<'a>> {
    let first_name = match query.after.strip_prefix(path) {
        Some(rest) => rest.split_inclusive('/').next().unwrap_or(""),
        None if query.after.as_str() < path => "",
        None => return None,
    };
    Some(Level { children: tree.children(id, name_prefix, first_name), path_length: path.len() })
}

/// The common prefix under which a listing shows `key`, if it has the delimiter after the prefix.
pub fn common_prefix<'a>(key: &'a str, prefix: &str, delimiter: &str) -> Option<&'a str> {
    if delimiter.is_empty() {
        return None;
    }
    key[prefix.len()..].find(delimiter).map(|start| &key[..prefix.len() + start + delimiter.len()])
}
