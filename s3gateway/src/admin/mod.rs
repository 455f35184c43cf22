//! The JSON API under `/_o3/admin/`. Each call asks the evaluator, as S3's operations do.

pub mod api;
mod buckets;
mod cluster;
mod disks;
mod keys;
mod quota;
mod refusal;
mod registry;
mod schemes;
#[cfg(test)]
mod tests;
mod users;
mod volumes;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use o3_proto::ErrorKind;
use o3_store::Store;
use serde::Serialize;

use self::api::{Call, PATH_PREFIX, for_each_call};
use self::refusal::{Refusal, Result};
use crate::access::{Action, Caller, Resource};
use crate::reply::Reply;

/// Answers an authenticated request whose body has been verified.
pub(crate) async fn handle(store: &Store, caller: &Caller, request: Request<Bytes>) -> Response<Bytes> {
    route(&Session { store, caller }, &request).await.unwrap_or_else(Refusal::into_response)
}

/// Answers an authenticated request for `BACKUP_PATH`.
pub(crate) async fn backup(store: &Store, caller: &Caller) -> Reply {
    cluster::backup(&Session { store, caller }).await.unwrap_or_else(|refusal| refusal.into_response().into())
}

/// The server's side of a call. It checks the caller's rights itself.
trait Answer: Call {
    async fn answer(self, session: &Session<'_>) -> Result<Self::Reply>;
}

struct Session<'a> {
    store: &'a Store,
    caller: &'a Caller,
}

impl Session<'_> {
    fn check(&self, action: Action, resource: Resource) -> Result<()> {
        Ok(self.caller.check(action, resource, &())?)
    }

    fn may(&self, action: Action, resource: Resource) -> bool {
        self.caller.may(action, resource, &())
    }
}

async fn route(session: &Session<'_>, request: &Request<Bytes>) -> Result<Response<Bytes>> {
    let path = request.uri().path();
    macro_rules! dispatch {
        ($($name:literal: $call:ident -> $reply:ty,)*) => {
            match path.strip_prefix(PATH_PREFIX) {
                $(Some($name) => run::<api::$call>(session, request).await,)*
                _ => Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, "NotImplemented", format!("{path} is not a call"))),
            }
        };
    }
    for_each_call!(dispatch)
}

async fn run<C: Answer>(session: &Session<'_>, request: &Request<Bytes>) -> Result<Response<Bytes>> {
    if request.method() != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "admin calls use POST".into()));
    }
    let call: C = serde_json::from_slice(request.body())
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("the body does not fit {}: {error}", C::NAME)))?;
    Ok(json_response(StatusCode::OK, &call.answer(session).await?))
}

fn json_response(status: StatusCode, body: &impl Serialize) -> Response<Bytes> {
    let body = serde_json::to_vec(body).expect("replies hold only text, numbers and lists");
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// RFC 3339, in whole seconds.
fn timestamp(unix_ms: u64) -> String {
    jiff::Timestamp::from_second((unix_ms / 1000) as i64).unwrap_or(jiff::Timestamp::MAX).to_string()
}
