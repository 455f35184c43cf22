//! Holds a rename to what policies were asked about, so that no tag or ACL slips in between the check and the move.

use bytes::Bytes;
use o3_proto::limits::MAX_CHECKED_ENTRIES;
use o3_proto::*;
use prost::Message;

use crate::db::{EntryKey, Txn, row};

pub fn check_object(seen: Option<Bytes>, object: &Object) -> Result<()> {
    let Some(seen) = seen else { return Ok(()) };
    let mut digest = PropertiesDigest::default();
    digest.add("", object);
    compare(digest, &seen)
}

pub fn check_directory(txn: &Txn, seen: Option<Bytes>, bucket: u64, directory: &Directory) -> Result<()> {
    let Some(seen) = seen else { return Ok(()) };
    let mut digest = PropertiesDigest::default();
    // The rows that are yet to be seen, the next one last.
    let (mut rows, mut count) = (vec![("/".to_owned(), directory.encode_to_vec(), true)], 0);
    while let Some((rest, row, is_directory)) = rows.pop() {
        if !is_directory {
            digest.add(&rest, &Object::decode(&*row)?);
            continue;
        }
        let prefix = row::tree(bucket, Directory::decode(&*row)?.id, "");
        let children = txn.scan_range(prefix.clone()..prefix.end(), MAX_CHECKED_ENTRIES + 1 - count)?;
        count += children.len();
        PropertiesDigest::check_count(count)?;
        for (key, row) in children.into_iter().rev() {
            let entry_key = EntryKey::of_row(&key);
            rows.push(([&*rest, &entry_key.name].concat(), row, entry_key.is_directory()));
        }
    }
    compare(digest, &seen)
}

fn compare(digest: PropertiesDigest, seen: &Bytes) -> Result<()> {
    (digest.finish() == *seen).then_some(()).ok_or_else(|| ErrorKind::Raced.because("the source has changed"))
}
