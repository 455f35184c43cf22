//! A PutObject with `x-amz-write-offset-bytes`, which adds to the end of an object.

use o3_access::acl;
use o3_proto::{AppendObject, Object};
use o3_store::{View, Written};

use super::call::Call;
use super::encryption::Protection;
use super::new_object::NewObject;
use super::operation::WRITE_OFFSET;
use super::{conditions, metadata, put, tags};
use crate::context::present;
use crate::http::{Body, Code, Decoder, Headers, Reply, Result, S3Error};

const SIZE: &str = "x-amz-object-size";

pub async fn object(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let offset: u64 = call.headers.number(WRITE_OFFSET)?.unwrap_or_default();
    if call.bucket.keeps_versions() {
        return Err(Code::NotImplemented.because("A bucket that has ever been versioned takes no appends."));
    }
    let decoder = put::decoder(call, body)?;
    let current = call.peek(&view, call.key).await?;
    if let Some(conditions) = conditions::for_write(call.headers)? {
        conditions::judge_early(&conditions, current.as_ref())?;
    }
    match current {
        Some(object) if object.summary().size == offset => extend(call, view, decoder, &object).await,
        Some(_) => Err(wrong_offset()),
        None if offset == 0 => create(call, view, decoder).await,
        None => Err(Code::NoSuchKey.because("There is no object to append to.").with("Key", call.key)),
    }
}

async fn create(call: &Call<'_>, view: View, decoder: Decoder<'_, '_>) -> Result<Reply> {
    let new = NewObject::from_request(call).await?;
    let writer = new.protection.writer(call, view, decoder.declared_bytes())?;
    let mut target = new.into_target(call)?;
    // Of two writers that both start the object, one must be told.
    let was_conditional = target.conditions.get_or_insert_default().if_none_match.replace("*".into()).is_some();
    let written = not_empty(decoder.receive(writer).await?)?;
    let size = written.summary.size;
    let reply = put::commit(call, written, target).await.map_err(|error| match error.code {
        Code::PreconditionFailed if !was_conditional => wrong_offset(),
        _ => error,
    })?;
    Ok(reply.with(SIZE, size))
}

async fn extend(call: &Call<'_>, view: View, decoder: Decoder<'_, '_>, object: &Object) -> Result<Reply> {
    let headers = call.headers;
    // The object keeps its owner, who could then read the caller's bytes.
    if acl::of_guest(object).is_some_and(|acl| !call.caller.is_user(&acl.owner, acl.owner_id)) {
        return Err(Code::AccessDenied.because("The object belongs to a guest, who alone may append to it."));
    }
    let asks_for_other_acl = match headers.text("x-amz-acl")? {
        None | Some("") => false,
        Some("private" | "bucket-owner-full-control") => acl::is_shared(object.properties().acl.as_ref(), call.bucket),
        Some(_) => true,
    };
    if headers.has_prefix(metadata::USER_PREFIX)
        || headers.has_prefix("x-amz-object-lock-")
        || tags::are_given(call.operation, headers)
        || headers.has_prefix("x-amz-grant-")
        || asks_for_other_acl
    {
        return Err(Code::InvalidRequest.because("An append cannot change an object's metadata, tags, ACL or lock."));
    }
    call.caller.check_properties(call.bucket, call.key, object.properties(), &call.context())?;
    let protection = Protection::for_addition(call, object.encryption())?;
    let mut before = object.summary().clone();
    view.decrypt_digests(&mut before, &protection.cipher(&view)?).await?;
    let writer = protection.writer(call, view, decoder.declared_bytes())?.adding_to(&before);
    let written = not_empty(decoder.receive(writer).await?)?;

    let mut reply = put::acknowledgement(&written.summary);
    reply.set_encryption(call, object.encryption());
    let command = AppendObject {
        bucket: call.bucket.id,
        key: call.key.into(),
        offset: Some(object.summary().size),
        conditions: conditions::for_write(headers)?,
        encryption: protection.encryption,
        ..AppendObject::default()
    };
    let mut entry = written.commit(|summary, draft| AppendObject { summary, draft, ..command }).await?;
    call.store().decrypt_entry(&mut entry).await?;
    let whole = present(&entry.file)?.summary();
    reply.set_etag(whole).set(SIZE, whole.size);
    Ok(reply)
}

fn not_empty(written: Written) -> Result<Written> {
    if written.summary.size > 0 { Ok(written) } else { Err(Code::InvalidRequest.because("An append needs a body.")) }
}

fn wrong_offset() -> S3Error {
    Code::InvalidWriteOffset.because(format!("{WRITE_OFFSET} is not the object's size."))
}
