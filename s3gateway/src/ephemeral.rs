//! The calls under `/_o3/test/`, which only an ephemeral server has.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::request::Parts;
use o3_access::signature::Payload;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::context::{Api, Exchange, MAX_JSON_BYTES, State};
use crate::http::{Body, Code, Headers, RawBody, Reply, Result, S3Error};

type ResetHook = Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// Locked for the whole of a reset, so that two do not undo each other's buckets.
pub type AfterReset = Mutex<Option<ResetHook>>;

pub async fn answer(exchange: &Exchange<'_>, hook: &AfterReset, head: &Parts, raw: &mut RawBody<'_>) -> Reply {
    match serve(exchange, hook, head, raw).await {
        Ok(value) => Reply::json(&value),
        Err(S3Error { code, message, .. }) => Reply::json_error(code.status(), code.name(), message.into()),
    }
}

async fn serve(exchange: &Exchange<'_>, hook: &AfterReset, head: &Parts, raw: &mut RawBody<'_>) -> Result<Value> {
    let State { store, faults, telemetry, .. } = exchange.state;
    let absent = || Code::NotImplemented.because("Only a server that was started with --ephemeral has this call.");
    let faults = faults.as_ref().ok_or_else(absent)?;
    let body = read_from_root(exchange, head, raw).await?;
    match (head.method.as_str(), head.uri.path()) {
        ("POST", "/_o3/test/reset") => {
            let hook = hook.lock().await;
            faults.clear();
            store.change(o3_proto::Reset {}).await?;
            if let Some(hook) = &*hook {
                hook().await.map_err(|message| Code::InternalError.because(message))?;
            }
        }
        ("POST", "/_o3/test/faults") => return faults.add(&body, (telemetry.operations)(Api::S3)),
        ("GET", "/_o3/test/faults") => return Ok(faults.list()),
        ("DELETE", "/_o3/test/faults") => faults.clear(),
        (_, "/_o3/test/reset") => return Err(Code::MethodNotAllowed.because("A reset is a POST.")),
        (_, "/_o3/test/faults") => return Err(Code::MethodNotAllowed.because("Faults take POST, GET or DELETE.")),
        _ => return Err(Code::NotImplemented.because("The calls are /_o3/test/reset and /_o3/test/faults.")),
    }
    Ok(json!({}))
}

/// HTTP's Basic scheme is taken too, so that a test in any language needs no signer.
async fn read_from_root(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Result<Bytes> {
    let (caller, body) = match head.headers.text("authorization")?.and_then(|text| text.strip_prefix("Basic ")) {
        None => exchange.read_signed(head, raw).await?,
        Some(encoded) => {
            let pair = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let (id, secret) = pair.as_deref().and_then(|pair| pair.split_once(':')).unwrap_or_default();
            let caller = exchange.authenticate_secret(exchange.view().await?.catalog(), head, id, secret)?;
            (caller, Body::new(raw, Payload::Unsigned).collect(&head.headers, MAX_JSON_BYTES).await?)
        }
    };
    match caller.has_root_key() {
        true => Ok(body),
        false => Err(Code::AccessDenied.because("This call needs the root key.")),
    }
}
