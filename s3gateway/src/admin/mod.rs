//! The JSON API under `/_o3/admin/`. Each call asks the evaluator, as S3's operations do.

mod buckets;
mod cluster;
mod disks;
mod fsck;
mod keys;
mod quota;
mod refusal;
mod registry;
mod schemes;
#[cfg(test)]
mod tests;
mod users;
mod volumes;

use http::request::Parts;
use http::{Method, StatusCode};
use o3_admin_api::{BACKUP_PATH, Call, PATH_PREFIX, Unreadable, for_each_call};
use o3_proto::ErrorKind;
use o3_store::Store;

use self::refusal::{Refusal, Result};
use crate::access::{Action, Caller, Resource};
use crate::reply::Reply;

/// Sets what the request's line in the audit log lists as cleared.
type AuditCleared<'a> = &'a (dyn Fn(&[Unreadable]) + Sync);

/// Answers an authenticated request whose body has been verified.
pub(crate) async fn handle(
    store: &Store,
    caller: &Caller,
    head: &Parts,
    body: &[u8],
    audit_cleared: AuditCleared<'_>,
) -> Reply {
    route(&Session { store, caller, audit_cleared }, head, body).await.unwrap_or_else(Refusal::into_reply)
}

/// The server's side of a call. It checks the caller's rights itself.
trait Answer: Call {
    async fn answer(self, session: &Session<'_>) -> Result<Self::Reply>;
}

struct Session<'a> {
    store: &'a Store,
    caller: &'a Caller,
    audit_cleared: AuditCleared<'a>,
}

impl Session<'_> {
    fn check(&self, action: Action, resource: Resource) -> Result<()> {
        Ok(self.caller.check(action, resource, &())?)
    }

    fn may(&self, action: Action, resource: Resource) -> bool {
        self.caller.may(action, resource, &())
    }
}

async fn route(session: &Session<'_>, head: &Parts, body: &[u8]) -> Result<Reply> {
    let path = head.uri.path();
    if path == BACKUP_PATH && head.method == Method::POST {
        return cluster::backup(session).await;
    }
    macro_rules! dispatch {
        ($($name:literal: $call:ident -> $reply:ty,)*) => {
            match path.strip_prefix(PATH_PREFIX) {
                $(Some($name) => run::<o3_admin_api::$call>(session, head, body).await,)*
                _ => Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, "NotImplemented", format!("{path} is not a call"))),
            }
        };
    }
    for_each_call!(dispatch)
}

async fn run<C: Answer>(session: &Session<'_>, head: &Parts, body: &[u8]) -> Result<Reply> {
    if head.method != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "admin calls use POST".into()));
    }
    let call: C = serde_json::from_slice(body)
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("the body does not fit {}: {error}", C::NAME)))?;
    Ok(Reply::json(&call.answer(session).await?))
}
