//! Finds the object at a key, or one version of it.

use o3_proto::{Bucket, ErrorKind, FoundObject, GetObject, InSnapshot, Object, Result};

use crate::db::{LIVE, Rows, State, row};
use crate::namespace::content;

pub fn object(state: &State, query: &GetObject) -> Result<FoundObject> {
    let &GetObject { bucket, ref key, version, or_marker, .. } = query;
    let by_version = version.is_some() || or_marker;
    let found = if by_version { find_version(state, bucket, key, version) } else { current(state, bucket, key) };
    match found?.filter(|object| or_marker || !object.is_delete_marker) {
        Some(object) => content::attach(state, object, query.with_content),
        None if version.is_some() => Err(ErrorKind::NoSuchVersion.because("the version does not exist")),
        None => Err(ErrorKind::NoSuchKey.because("the key does not exist")),
    }
}

/// The object at a key of the live tree, or of a snapshot.
pub fn current(state: &State, bucket: u64, key: &str) -> Result<Option<Object>> {
    match InSnapshot::parse(key) {
        None => state.tree(bucket, LIVE).object(key),
        Some(inside @ InSnapshot { name: Some(name), rest: Some(_), .. }) => {
            state.tree(bucket, state.snapshot(bucket, name)?.epoch).object(&inside.original())
        }
        Some(_) => Ok(None),
    }
}

/// The latest one if no version is given. It may be a delete marker.
pub fn find_version(state: &State, bucket: u64, key: &str, version: Option<u64>) -> Result<Option<Object>> {
    let current =
        current(state, bucket, key)?.filter(|current| version.is_none_or(|wanted| wanted == current.version()));
    if current.is_some() || !state.catalog.bucket_by_id(bucket).is_ok_and(Bucket::keeps_versions) {
        return Ok(current);
    }
    match version {
        Some(version) => state.noncurrent(bucket, key, version),
        None => state.scan(row::versions(bucket, key)).next().transpose(),
    }
}
