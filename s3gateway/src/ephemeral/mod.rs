//! The calls under `/_o3/test/`, which only an ephemeral server has.

mod faults;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::request::Parts;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::auth::Payload;
use crate::body::{Body, Wire};
use crate::error::{Code, Result, S3Error};
use crate::headers::Headers;
use crate::own;
use crate::reply::Reply;
use crate::service::Exchange;
pub use faults::{Faults, Loss};

pub type ResetHook = Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

#[derive(Default)]
pub struct Ephemeral {
    pub faults: Faults,
    /// Held for the whole of a reset, so that two do not undo each other's buckets.
    pub after_reset: Mutex<Option<ResetHook>>,
}

pub async fn answer(exchange: &Exchange<'_>, name: &str, head: &Parts, wire: &mut Wire<'_>) -> Reply {
    serve(exchange, name, head, wire).await.map_or_else(S3Error::into_json_reply, |value| Reply::json(&value))
}

async fn serve(exchange: &Exchange<'_>, name: &str, head: &Parts, wire: &mut Wire<'_>) -> Result<Value> {
    let absent = || Code::NotImplemented.because("Only a server that was started with --ephemeral has this call.");
    let ephemeral = exchange.gateway.ephemeral.as_ref().ok_or_else(absent)?;
    let body = read_from_root(exchange, head, wire).await?;
    match (head.method.as_str(), name) {
        ("POST", "test/reset") => {
            let hook = ephemeral.after_reset.lock().await;
            ephemeral.faults.clear();
            exchange.gateway.store.change(o3_proto::Reset {}).await?;
            if let Some(hook) = &*hook {
                hook().await.map_err(|message| Code::InternalError.because(message))?;
            }
        }
        ("POST", "test/faults") => return ephemeral.faults.add(&body),
        ("GET", "test/faults") => return Ok(ephemeral.faults.list()),
        ("DELETE", "test/faults") => ephemeral.faults.clear(),
        (_, "test/reset") => return Err(Code::MethodNotAllowed.because("A reset is a POST.")),
        (_, "test/faults") => return Err(Code::MethodNotAllowed.because("Faults take POST, GET or DELETE.")),
        _ => return Err(Code::NotImplemented.because("The calls are /_o3/test/reset and /_o3/test/faults.")),
    }
    Ok(json!({}))
}

/// HTTP's Basic scheme is taken too, so that a test in any language needs no signer.
async fn read_from_root(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Result<Bytes> {
    let (caller, body) = match head.headers.text("authorization")?.and_then(|text| text.strip_prefix("Basic ")) {
        None => own::read_signed(exchange, head, wire).await?,
        Some(encoded) => {
            let pair = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let (id, secret) = pair.as_deref().and_then(|pair| pair.split_once(':')).unwrap_or_default();
            let caller = exchange.authenticate_secret(exchange.view().await?.catalog(), head, id, secret)?;
            (caller, own::read_body(Body::new(wire, Payload::Unsigned), head).await?)
        }
    };
    match caller.has_root_key() {
        true => Ok(body),
        false => Err(Code::AccessDenied.because("This call needs the root key.")),
    }
}
