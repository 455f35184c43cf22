//! Lists unfinished multipart uploads and their parts.

use o3_proto::limits::{MAX_PAGE_KEYS, MAX_PARTS};
use o3_proto::*;
use prost::Message;

use super::list::common_prefix;
use crate::db::{Rows, State, Table, row};

pub fn list(state: &State, query: &ListUploads) -> Result<UploadListing> {
    let under = |prefix: &str| Table::Uploads.at(query.bucket).shifted(prefix);
    let after =
        UploadRef { bucket: query.bucket, key: query.after_key.clone(), id: query.after_id.unwrap_or(u64::MAX) };
    let mut cursor = state.cursor(&under(&query.prefix), row::upload(&after).end());
    let mut listing = UploadListing::default();
    while query.limit > 0
        && let Some((_, value)) = cursor.next()?
    {
        let upload = Upload::decode(value)?;
        let entry = match common_prefix(&upload.key, &query.prefix, &query.delimiter) {
            Some(common) => {
                cursor.skip_to(under(common).end());
                if common <= query.after_key.as_str() {
                    continue;
                }
                UploadEntry { key: common.to_owned(), upload: None }
            }
            None => UploadEntry { key: upload.key.clone(), upload: Some(upload) },
        };
        if listing.entries.len() == query.limit.min(MAX_PAGE_KEYS) as usize {
            listing.truncated = true;
            break;
        }
        listing.entries.push(entry);
    }
    Ok(listing)
}

pub fn list_parts(state: &State, query: ListParts) -> Result<PartListing> {
    let reference = query.upload.unwrap_or_default();
    let upload = Some(state.upload(&reference)?);
    if query.limit == 0 {
        return Ok(PartListing { upload, ..PartListing::default() });
    }
    let mut rows = state.scan_from(&row::parts(&reference), row::part(&reference, query.after).end());
    let parts = rows.by_ref().take(query.limit.min(MAX_PARTS) as usize).collect::<Result<_>>()?;
    Ok(PartListing { upload, parts, truncated: rows.next().transpose()?.is_some() })
}
