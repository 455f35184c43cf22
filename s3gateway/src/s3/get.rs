//! GetObject and HeadObject.

use std::ops::Range;

use http::{HeaderMap, HeaderValue, StatusCode, header};
use o3_proto::{ErrorKind, FoundObject, GetPartList, Object, Summary};
use o3_store::View;

use super::multipart::part_number;
use super::operation::Operation;
use super::{Call, conditions, encryption, present, range};
use crate::error::{Code, Result};
use crate::headers::Headers;
use crate::reply::Reply;
use crate::time::{http_date, parse_date};

pub async fn object(call: &Call<'_>, view: View, found: FoundObject) -> Result<Reply> {
    let with_bytes = call.operation == Operation::GetObject;
    let object = present(&found.object)?;
    let summary = object.summary();
    if call.caller.user().is_none() && call.query.iter().any(|(name, _)| name.starts_with("response-")) {
        return Err(Code::InvalidRequest.because("Only a signed request can override the reply's headers."));
    }
    let part = if call.query.has("partNumber") { Some(Box::pin(find_part(call, &view, object)).await?) } else { None };
    let cipher = encryption::cipher(call, &view, object.encryption(), encryption::CUSTOMER)?;
    match conditions::for_read(call.headers)?.map(|conditions| conditions.judge_read(object)) {
        Some(Err(error)) if error.is(ErrorKind::NotModified) => return Ok(not_modified(call, object)),
        Some(outcome) => outcome?,
        None => {}
    }

    let range = match &part {
        Some((range, _)) => Some(range.clone()).filter(|range| !range.is_empty()),
        None => requested_range(call.headers, object)?,
    };
    let mut reply =
        reply_about(call, object, if range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK });
    reply.set(header::ACCEPT_RANGES, HeaderValue::from_static("bytes")).set_metadata(&object.headers, call.query)?;
    reply.set_properties(call, object);
    if call.version.is_none() {
        reply.set_expiration(call, object);
    }
    if let Some(range) = &range {
        reply.set(header::CONTENT_RANGE, format!("bytes {}-{}/{}", range.start, range.end - 1, summary.size));
    }
    if part.is_some() && summary.part_count > 0 {
        reply.set("x-amz-mp-parts-count", summary.part_count);
    }
    if call.headers.text("x-amz-checksum-mode")?.is_some_and(|mode| mode.eq_ignore_ascii_case("ENABLED")) {
        reply.set("x-o3-crc32c", format!("{:08x}", summary.crc32c));
        // A client checks the checksum against the bytes that it gets, so a range has none.
        let covered = part.as_ref().map(|(_, summary)| summary).or(range.is_none().then_some(summary));
        if let Some(covered) = covered {
            reply.set_checksum(covered).set_checksum_type(summary.checksum.as_ref());
        }
    }

    let range = part.map(|(range, _)| range).or(range).unwrap_or(0..summary.size);
    let length = range.end - range.start;
    reply.set(header::CONTENT_LENGTH, length);
    if !with_bytes || length == 0 {
        return Ok(reply);
    }
    let reader = view.read(&found, range, cipher);
    drop(view);
    reply.with_stream(reader, length).await
}

fn reply_about(call: &Call, object: &Object, status: StatusCode) -> Reply {
    let mut reply = Reply::new(status);
    reply.set_etag(object.summary()).set(header::LAST_MODIFIED, http_date(object.modified_ms));
    reply.set_version_of(call.bucket, object);
    reply
}

fn not_modified(call: &Call, object: &Object) -> Reply {
    let mut reply = reply_about(call, object, StatusCode::NOT_MODIFIED);
    reply.set_stored(object.headers.iter().filter(|header| matches!(&*header.name, "cache-control" | "expires")));
    reply
}

fn requested_range(headers: &HeaderMap, object: &Object) -> Result<Option<Range<u64>>> {
    let Some(text) = headers.get(header::RANGE).and_then(|value| value.to_str().ok()) else { return Ok(None) };
    // A download that resumes on a changed object has to start again.
    let is_unchanged = headers.text("if-range")?.is_none_or(|validator| {
        validator.trim_matches('"') == object.summary().etag()
            || parse_date(validator) == Some((object.modified_ms / 1000) as i64)
    });
    if is_unchanged { range::for_read(text, object.summary().size) } else { Ok(None) }
}

/// Parts are counted by position, so that 1 to `x-amz-mp-parts-count` covers the object. A plain object is one part.
async fn find_part(call: &Call<'_>, view: &View, object: &Object) -> Result<(Range<u64>, Summary)> {
    if call.headers.contains_key(header::RANGE) {
        return Err(Code::InvalidRequest.because("Give a Range or a partNumber, not both."));
    }
    let index = part_number(call.query)? as usize - 1;
    let summary = object.summary();
    if summary.part_count == 0 && index == 0 {
        return Ok((0..summary.size, summary.clone()));
    }
    let parts = view.ask(GetPartList { content: object.content }).await?.parts;
    let part = parts.get(index).ok_or_else(|| Code::InvalidPart.because("The object has no part of that number."))?;
    let start: u64 = parts[..index].iter().map(|part| part.summary().size).sum();
    Ok((start..start + part.summary().size, part.summary().clone()))
}
