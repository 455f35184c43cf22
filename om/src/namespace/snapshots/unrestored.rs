//! Finds what a restore has to change, a bounded command's worth at a time.

use std::collections::BTreeMap;

use o3_proto::*;

use super::comparable;
use crate::db::{LIVE, Rows, State, Tree, split_key};
use crate::namespace::keys::list;

const KEYS_PER_SIDE: usize = 500;
/// A command's work grows with the depth of its keys, so a page ends when they have this many names in all.
const NAMES_PER_PAGE: usize = 4000;

/// The snapshot's, and then the live tree's.
type Pair<T> = [T; 2];

pub fn list(state: &State, query: &ListUnrestored) -> Result<Unrestored> {
    let &ListUnrestored { bucket, ref path, ref after, .. } = query;
    let trees = [state.snapshot(bucket, &query.snapshot)?.epoch, LIVE].map(|epoch| state.tree(bucket, epoch));
    let mut page = Unrestored { path: path.clone(), ..Unrestored::default() };
    let mut objects = BTreeMap::new();
    match (after.as_str(), path.as_str()) {
        ("", "") => page.directories.extend((!state.has_same_top(bucket, trees[0].epoch, LIVE)?).then(String::new)),
        ("", _) => {
            check_restorable(&trees, query)?;
            objects.insert(path.clone(), [trees[0].object(path)?, trees[1].object(path)?]);
        }
        _ => {}
    }
    page.next = list_both(&trees, query, &mut objects)?;

    let restored = |object: &Option<Object>| object.as_ref().map(Object::as_restored).map(comparable);
    let (mut names, mut last_directory) = (0, "");
    for (key, [old, live]) in &objects {
        let (directory, depth) = (split_key(key).0, key.split('/').count());
        if restored(old) != restored(live) || has_newer_grants(old, live) {
            page.keys.push(key.clone());
            names += depth;
        }
        if old.is_some() && directory != last_directory && !have_same_labels(&trees, directory, path.len())? {
            page.directories.push(directory.into());
            names += depth;
        }
        last_directory = if old.is_some() { directory } else { last_directory };
        if names >= NAMES_PER_PAGE {
            page.next = Some(key.clone());
            break;
        }
    }
    Ok(page)
}

/// An object that has only been made public since must not stay so.
fn has_newer_grants(old: &Option<Object>, live: &Option<Object>) -> bool {
    let [old, live] = [old, live].map(|object| object.as_ref().and_then(|object| object.properties().acl.as_ref()));
    live.is_some() && live != old
}

fn check_restorable([old, live]: &Pair<Tree<State>>, query: &ListUnrestored) -> Result<()> {
    let path = &query.path;
    if old.object(path)?.is_none() && old.directory(path)?.is_none() {
        return Err(no_such_path(path).context(format_args!("in the snapshot {:?}", query.snapshot)));
    }
    let existing = live.directories_to(split_key(path).0)?.len();
    match path.match_indices('/').nth(existing).map(|(slash, _)| &path[..slash]) {
        Some(missing) if live.object(missing)?.is_some() => {
            Err(ErrorKind::NotDirectory.because(format!("{missing:?} is now a file: move it away, or restore it too")))
        }
        _ => Ok(()),
    }
}

/// Adds the next keys of both sides, and returns the last of them unless there are no more.
fn list_both(
    trees: &Pair<Tree<State>>,
    query: &ListUnrestored,
    objects: &mut BTreeMap<String, Pair<Option<Object>>>,
) -> Result<Option<String>> {
    let prefix = if query.path.is_empty() { String::new() } else { format!("{}/", query.path) };
    let (page, mut next) =
        (ListObjects { prefix: prefix.clone(), after: query.after.clone(), ..Default::default() }, None);
    for (side, tree) in trees.iter().enumerate() {
        let listed = list::walk_tree(tree, &page, &prefix, &prefix, KEYS_PER_SIDE, &|key, object| (key, object))?;
        // Both sides are known only up to the end of the shorter full page.
        next = next.into_iter().chain(listed.get(KEYS_PER_SIDE - 1).map(|(key, _)| key.clone())).min();
        listed.into_iter().for_each(|(key, object)| objects.entry(key).or_default()[side] = object);
    }
    objects.retain(|key, _| next.as_ref().is_none_or(|last| key <= last));
    Ok(next)
}

/// Of the directories on the way to one, those whose paths are at least `shortest` bytes.
fn have_same_labels(trees: &Pair<Tree<State>>, directory: &str, shortest: usize) -> Result<bool> {
    let above = directory.match_indices('/').filter(|&(slash, _)| slash < shortest).count();
    let labels = |tree: &Tree<State>| -> Result<Vec<_>> {
        let on_the_way = tree.directories_to(directory)?.into_iter().skip(above);
        Ok(on_the_way.map(|found| (found.owner, found.attributes, found.xattrs)).collect())
    };
    Ok(labels(&trees[0])? == labels(&trees[1])?)
}
