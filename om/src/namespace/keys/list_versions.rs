//! Lists versions: the current ones from the tree, and the others from their flat table.

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::*;
use prost::Message;

use super::get;
use super::list::{self, common_prefix};
use crate::db::{State, Table, row};

pub fn list(state: &State, query: &ListVersions) -> Result<VersionListing> {
    let ListVersions { bucket, prefix, delimiter, after_key: after, .. } = query.clone();
    let limit = query.limit.min(MAX_PAGE_KEYS) as usize;
    if limit == 0 {
        return Ok(VersionListing::default());
    }
    // If the null version has gone, its place is not known, and the rest of its key must not be skipped.
    let below_id = match query.after_id {
        Some(0) => get::find_version(state, bucket, &after, Some(0))?.map_or(u64::MAX, |null| null.id),
        id => id.unwrap_or(0),
    };
    let latest = |key, object: Option<Object>| VersionEntry { key, is_latest: object.is_some(), object };

    // An older version becomes the current one when those that the last page listed are deleted.
    let is_listed = after.starts_with(&prefix) && common_prefix(&after, &prefix, &delimiter).is_none();
    let promoted = if is_listed && below_id > 0 { get::current(state, bucket, &after)? } else { None };
    let promoted = promoted.filter(|current| current.id < below_id).map(|current| latest(after.clone(), Some(current)));
    let mut entries = Vec::from_iter(promoted);
    entries.extend(list::walk(state, &ListObjects { bucket, prefix, delimiter, after, limit: 0 }, limit + 1, latest)?);
    if !query.only_current {
        entries.extend(list_noncurrent(state, query, below_id, limit + 1)?);
    }
    entries.sort_by(|a, b| a.key.cmp(&b.key));
    entries.dedup_by(|a, b| a.key == b.key && a.object.is_none());
    let truncated = entries.len() > limit;
    entries.truncate(limit);

    for of_one_key in entries.chunk_by_mut(|a, b| a.key == b.key) {
        let VersionEntry { key, object: Some(first), is_latest } = &mut of_one_key[0] else { continue };
        *is_latest |= *key != query.after_key
            || get::find_version(state, bucket, key, None)?.is_some_and(|top| top.id == first.id);
    }
    Ok(VersionListing { entries, truncated })
}

fn list_noncurrent(state: &State, query: &ListVersions, below_id: u64, limit: usize) -> Result<Vec<VersionEntry>> {
    let under = |prefix: &str| Table::Versions.at(query.bucket).shifted(prefix);
    let bucket_length = under("").0.len();
    let start = row::version(query.bucket, &query.after_key, below_id).end();
    let (mut cursor, mut entries) = (state.cursor(&under(&query.prefix), start), Vec::new());
    while entries.len() < limit
        && let Some((row, value)) = cursor.next()?
    {
        let key = row::unshifted(&row[bucket_length..]);
        match common_prefix(&key, &query.prefix, &query.delimiter) {
            Some(common) => {
                cursor.skip_to(under(common).end());
                let entry = VersionEntry { key: common.into(), ..VersionEntry::default() };
                entries.extend((common > query.after_key.as_str()).then_some(entry));
            }
            None => entries.push(VersionEntry { object: Some(Object::decode(value)?), key, is_latest: false }),
        }
    }
    Ok(entries)
}
