//! PutObject and UploadPart: a request's body becomes stored bytes.

use http::{StatusCode, header};
use o3_proto::Summary;
use o3_store::{View, Writer};

use super::multipart::{find_upload, part_number, upload_ref};
use super::{Call, conditions, metadata};
use crate::body::{Body, Decoder};
use crate::checksum::Algorithm;
use crate::error::{Code, Result};
use crate::reply::Reply;

/// For one PUT, and for one part.
pub const MAX_PUT_BYTES: u64 = 5 << 30;
/// A larger body is worth a look at its conditions before it is sent.
const SMALL_BODY_BYTES: u64 = 1 << 20;

pub async fn object(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let target = call.target(metadata::from_request(call.headers)?, conditions::for_write(call.headers)?);
    let decoder = decoder(call, body)?;
    let is_large = decoder.declared_bytes().is_none_or(|bytes| bytes > SMALL_BODY_BYTES);
    if let Some(conditions) = target.conditions.as_ref().filter(|_| is_large) {
        match call.find(&view, false).await {
            Ok(found) => conditions.judge_write(found.object.as_ref())?,
            Err(error) if error.code == Code::NoSuchKey => conditions.judge_write(None)?,
            Err(error) => return Err(error),
        }
    }
    let writer = writer(call, view, decoder.declared_bytes())?;
    let written = decoder.receive(writer).await?;
    let mut reply = acknowledgement(&written.summary);
    reply.set_checksum_type(written.summary.checksum.as_ref());
    written.put_object(target).await?;
    Ok(reply)
}

pub async fn part(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let (upload, number) = (upload_ref(call)?, part_number(call.query)?);
    let mut decoder = decoder(call, body)?;
    if let Some(checksum) = find_upload(&view, &upload).await?.checksum {
        decoder.require_checksum(Algorithm::of(&checksum))?;
    }
    let writer = writer(call, view, decoder.declared_bytes())?;
    let written = decoder.receive(writer).await?;
    let reply = acknowledgement(&written.summary);
    written.put_part(upload, number).await?;
    Ok(reply)
}

fn decoder<'w, 'a>(call: &Call, body: Body<'w, 'a>) -> Result<Decoder<'w, 'a>> {
    if !call.headers.contains_key(header::CONTENT_LENGTH) && !call.headers.contains_key(header::TRANSFER_ENCODING) {
        return Err(Code::MissingContentLength.because("You must provide the Content-Length HTTP header."));
    }
    body.decoder(call.headers, MAX_PUT_BYTES)
}

/// Ends the view, which must not be held while bytes move.
pub fn writer(call: &Call, view: View, size: Option<u64>) -> Result<Writer> {
    Ok(call.store.writer(view.catalog().bucket_by_id(call.bucket)?, size, Default::default()))
}

fn acknowledgement(summary: &Summary) -> Reply {
    let mut reply = Reply::new(StatusCode::OK);
    reply.set_etag(summary).set_checksum(summary);
    reply
}
