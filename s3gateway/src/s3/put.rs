//! PutObject and UploadPart: a request's body becomes stored bytes.

use http::{StatusCode, header};
use o3_proto::{Summary, Target};
use o3_store::{View, Written};

use super::call::{Call, find_upload, part_number, upload_ref};
use super::conditions;
use super::encryption::Protection;
use super::new_object::{Created, NewObject};
use super::operation::Operation;
use crate::http::{Algorithm, Body, Code, Decoder, Reply, Result, SDK_ALGORITHM};

/// For one PUT, and for one part.
pub const MAX_PUT_BYTES: u64 = 5 << 30;
/// A larger body is worth a look at its conditions before it is sent.
const SMALL_BODY_BYTES: u64 = 1 << 20;

pub async fn object(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let new = NewObject::from_request(call).await?;
    let decoder = decoder(call, body)?;
    if decoder.declared_bytes().is_none_or(|bytes| bytes > SMALL_BODY_BYTES)
        && let Some(conditions) = conditions::for_write(call.headers)?
    {
        conditions::judge_early(&conditions, call.peek(&view, call.key).await?.as_ref())?;
    }
    let writer = new.protection.writer(call, view, decoder.declared_bytes())?;
    let target = new.into_target(call)?;
    commit(call, decoder.receive(writer).await?, target).await
}

pub async fn commit(call: &Call<'_>, written: Written, target: Target) -> Result<Reply> {
    let mut reply = acknowledgement(&written.summary);
    reply.set_checksum_type(written.summary.checksum.as_ref());
    let created = Created::new(&written.summary, &target.properties);
    let stamp = written.put_object(target).await?;
    Ok(created.describe(call, stamp, reply))
}

pub async fn part(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let (name, number) = (upload_ref(call)?, part_number(call.query)?);
    let mut decoder = decoder(call, body)?;
    let upload = find_upload(&view, &name).await?;
    if let Some(checksum) = &upload.checksum {
        decoder.require_checksum(Algorithm::of(checksum))?;
    }
    let protection = Protection::for_addition(call, upload.properties().encryption.as_ref())?;
    let writer = protection.writer(call, view, decoder.declared_bytes())?.for_part(&name, number);
    let written = decoder.receive(writer).await?;
    let mut reply = acknowledgement(&written.summary);
    reply.set_encryption(call, protection.encryption.as_ref());
    written.put_part(name, number, None).await?;
    Ok(reply)
}

pub fn decoder<'w, 'a>(call: &Call, body: Body<'w, 'a>) -> Result<Decoder<'w, 'a>> {
    if !call.headers.contains_key(header::CONTENT_LENGTH) && !call.headers.contains_key(header::TRANSFER_ENCODING) {
        return Err(Code::MissingContentLength.because("You must provide the Content-Length HTTP header."));
    }
    let decoder = body.decoder(call.headers, MAX_PUT_BYTES)?;
    // On AWS, a part's own checksum overrides the name.
    let named = Algorithm::named_by(call.headers, SDK_ALGORITHM)?.filter(|_| call.operation != Operation::UploadPart);
    match named.filter(|&named| decoder.algorithm() != Some(named)) {
        Some(named) => {
            Err(Code::BadDigest.because(format!("{SDK_ALGORITHM} is {}, but the checksum is not.", named.name)))
        }
        None => Ok(decoder),
    }
}

pub fn acknowledgement(summary: &Summary) -> Reply {
    let mut reply = Reply::new(StatusCode::OK);
    reply.set_etag(summary).set_checksum(summary);
    reply
}
