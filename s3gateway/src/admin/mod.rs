//! The JSON API under `/_o3/admin/`, whose types are in `o3_admin_api`. A file for each family answers its calls, and
//! asks the evaluator for the caller's rights, as S3's operations do.

mod buckets;
mod cluster;
mod disks;
mod fsck;
mod keys;
mod nodes;
mod quota;
mod refusal;
mod registry;
mod request;
mod schemes;
#[cfg(test)]
mod tests;
mod users;
mod volumes;

use http::request::Parts;
use http::{Method, StatusCode};
use o3_admin_api::{BACKUP_PATH, PATH_PREFIX, Unreadable, for_each_call};
use o3_proto::ErrorKind;

use crate::context::{Api, Exchange};
use crate::http::{RawBody, Reply};
use refusal::{Refusal, Result};
use request::{Answer, Request};

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Reply {
    exchange.name_operation(Api::Admin, head.uri.path().strip_prefix(PATH_PREFIX).unwrap_or_default());
    let (caller, body) = match exchange.read_signed(head, raw).await {
        Ok(signed) => signed,
        Err(error) => return exchange.error_reply(head, error),
    };
    exchange.record.note(|audit| audit.set_admin_target(&body));
    let audit_cleared = &|cleared: &[Unreadable]| exchange.record.note(|audit| audit.cleared = cleared.into());
    let request =
        Request { server: &exchange.state.server, store: &exchange.state.store, caller: &caller, audit_cleared };
    route(&request, head, &body).await.unwrap_or_else(Refusal::into_reply)
}

async fn route(request: &Request<'_>, head: &Parts, body: &[u8]) -> Result<Reply> {
    let path = head.uri.path();
    if path == BACKUP_PATH && head.method == Method::POST {
        return cluster::backup(request).await;
    }
    macro_rules! dispatch {
        ($($name:literal: $call:ident -> $reply:ty,)*) => {
            match path.strip_prefix(PATH_PREFIX) {
                $(Some($name) => run::<o3_admin_api::$call>(request, head, body).await,)*
                _ => Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, "NotImplemented", format!("{path} is not a call"))),
            }
        };
    }
    for_each_call!(dispatch)
}

async fn run<C: Answer>(request: &Request<'_>, head: &Parts, body: &[u8]) -> Result<Reply> {
    if head.method != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "admin calls use POST".into()));
    }
    let call: C = serde_json::from_slice(body)
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("the body does not fit {}: {error}", C::NAME)))?;
    Ok(Reply::json(&call.answer(request).await?))
}
