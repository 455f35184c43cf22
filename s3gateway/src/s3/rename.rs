//! RenameObject.

use http::StatusCode;
use o3_access::Resource;
use o3_proto::limits::check_key;
use o3_proto::{RenameObject, RenameToken};
use o3_store::View;
use xxhash_rust::xxh3::xxh3_64;

use super::address::{rename_source_key, rename_source_path};
use super::call::Call;
use super::conditions;
use crate::context::{RenamedObjects, retry_races};
use crate::http::{Code, Headers, Reply, Result, decode};

const MAX_TOKEN_BYTES: usize = 64;

pub async fn object(call: &Call<'_>, view: View) -> Result<Reply> {
    retry_races(call.store(), Some(view), |view| try_object(call, view)).await
}

async fn try_object(call: &Call<'_>, view: View) -> Result<Reply> {
    let from = rename_source_key(call.bucket_name, call.headers)?;
    let whole = decode(rename_source_path(call.headers)?)?;
    if whole != from && check_key(&whole).is_ok() && call.peek(&view, &whole).await?.is_some() {
        return Err(Code::InvalidArgument.because(format!(
            "x-amz-rename-source could mean the key {from:?} or {whole:?}. Send the key alone, with each slash as %2F."
        )));
    }
    let (context, mut seen) = (call.context(), None);
    let source = Resource::AnyObjectAt { bucket: call.bucket, key: &from };
    let destination = Resource::Object { bucket: call.bucket, key: call.key, object: None };
    if call.caller.depends_on_properties(destination, &context)
        || RenamedObjects::may_hide_properties(call.caller, source, &context)
    {
        let moved = RenamedObjects::of_object(call.peek(&view, &from).await?);
        moved.check(call.caller, call.bucket, &from, call.key, &context)?;
        seen = moved.digest(view.catalog());
    }
    drop(view);
    let mut command = RenameObject {
        bucket: call.bucket.id,
        from,
        to: call.key.into(),
        from_conditions: conditions::with_prefix(call.headers, "x-amz-rename-source-if-")?,
        to_conditions: conditions::for_write(call.headers)?,
        ..RenameObject::default()
    };
    if let Some(token) = call.headers.text("x-amz-client-token")? {
        if token.len() > MAX_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Code::InvalidArgument.because("x-amz-client-token must be at most 64 printable characters."));
        }
        let parameters = xxh3_64(&prost::Message::encode_to_vec(&command));
        command.token = Some(RenameToken { token: xxh3_64(token.as_bytes()), parameters });
    }
    call.store().change(RenameObject { seen, ..command }).await?;
    Ok(Reply::new(StatusCode::OK))
}
