//! GetObject and HeadObject.

use std::ops::Range;

use http::{HeaderMap, HeaderValue, StatusCode, header};
use o3_proto::{ErrorKind, FoundObject, GetPartList, Object, Part, Summary};
use o3_store::View;

use super::call::{Call, part_number};
use super::operation::Operation;
use super::{conditions, encryption, range};
use crate::context::present;
use crate::http::{Code, Headers, Reply, Result, http_date, parse_date};

pub async fn object(call: &Call<'_>, view: View, found: FoundObject) -> Result<Reply> {
    let with_bytes = call.operation == Operation::GetObject;
    let object = present(&found.object)?;
    let summary = object.summary();
    if call.caller.user().is_none() && call.query.iter().any(|(name, _)| name.starts_with("response-")) {
        return Err(Code::InvalidRequest.because("Only a signed request can override the reply's headers."));
    }
    let part = if call.query.has("partNumber") { Some(Box::pin(find_part(call, &view, object)).await?) } else { None };
    let cipher = encryption::cipher(call, &view, object.encryption(), encryption::CUSTOMER)?;
    match conditions::for_read(call.headers)?.map(|conditions| conditions.check_read(object)) {
        Some(Err(error)) if error.is(ErrorKind::NotModified) => return Ok(not_modified(call, object)),
        Some(outcome) => outcome?,
        None => {}
    }

    let range = match &part {
        Some(part) => Some(part.range.clone()).filter(|range| !range.is_empty()),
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
    if let Some(part) = part.as_ref().filter(|_| summary.part_count > 0) {
        reply.set("x-amz-mp-parts-count", part.count);
    }
    if call.headers.text("x-amz-checksum-mode")?.is_some_and(|mode| mode.eq_ignore_ascii_case("ENABLED")) {
        let mut whole = summary.clone();
        view.decrypt_digests(&mut whole, &cipher).await?;
        reply.set("x-o3-crc32c", format!("{:08x}", whole.crc32c));
        // A client checks the checksum against the bytes that it gets, so a range has none.
        let covered = part.as_ref().map(|part| part.summary.clone()).or(range.is_none().then_some(whole));
        if let Some(mut covered) = covered {
            view.decrypt_digests(&mut covered, &cipher).await?;
            reply.set_checksum(&covered).set_checksum_type(summary.checksum.as_ref());
        }
    }

    let range = part.map(|part| part.range).or(range).unwrap_or(0..summary.size);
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
    reply.with_version_of(call.bucket, object)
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

/// An object that no multipart upload made is one part. So is an edited file, whose ETag ends in `-1`.
pub async fn parts_of(view: &View, object: &Object) -> Result<Vec<Part>> {
    if object.summary().part_count > 0 {
        let parts = view.ask(GetPartList { content: object.content }).await?.parts;
        if !parts.is_empty() {
            return Ok(parts);
        }
    }
    Ok(vec![Part { number: 1, summary: object.summary.clone(), ..Part::default() }])
}

struct FoundPart {
    range: Range<u64>,
    summary: Summary,
    /// Of all the object's parts.
    count: usize,
}

/// Parts are counted by position, so that 1 to `x-amz-mp-parts-count` covers the object.
async fn find_part(call: &Call<'_>, view: &View, object: &Object) -> Result<FoundPart> {
    if call.headers.contains_key(header::RANGE) {
        return Err(Code::InvalidRequest.because("Give a Range or a partNumber, not both."));
    }
    let index = part_number(call.query)? as usize - 1;
    let parts = parts_of(view, object).await?;
    let part = parts.get(index).ok_or_else(|| Code::InvalidPart.because("The object has no part of that number."))?;
    let start: u64 = parts[..index].iter().map(|part| part.summary().size).sum();
    Ok(FoundPart { range: start..start + part.summary().size, summary: part.summary().clone(), count: parts.len() })
}
