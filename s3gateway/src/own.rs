//! The paths under `/_o3/`: health, metrics, the admin calls, and those for tests.

use bytes::Bytes;
use http::request::Parts;
use http::{Method, StatusCode};
use o3_admin_api::{PATH_PREFIX, Unreadable};

use crate::access::{Action, Caller, Resource};
use crate::auth::Audience;
use crate::body::{Body, Wire};
use crate::error::{Code, Result};
use crate::monitor::{self, Face};
use crate::reply::Reply;
use crate::service::Exchange;
use crate::url::Query;
use crate::{admin, ephemeral};

pub const PREFIX: &str = "/_o3/";
const MAX_BODY_BYTES: u64 = 1 << 20;

pub async fn answer(exchange: &Exchange<'_>, face: Face, head: &Parts, wire: &mut Wire<'_>) -> Reply {
    let prefix = if face == Face::Admin { PATH_PREFIX } else { PREFIX };
    let name = head.uri.path().strip_prefix(prefix).unwrap_or_default();
    exchange.name_operation(face, name);
    let outcome = match face {
        Face::Admin => answer_admin(exchange, head, wire).await,
        _ => answer_system(exchange, name, head, wire).await,
    };
    outcome.unwrap_or_else(|error| exchange.error_reply(head, error))
}

async fn answer_admin(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Result<Reply> {
    let (caller, body) = read_signed(exchange, head, wire).await?;
    exchange.record.note(|subject| subject.set_admin_target(&body));
    let audit_cleared = |cleared: &[Unreadable]| exchange.record.note(|subject| subject.cleared = cleared.into());
    Ok(admin::handle(&exchange.gateway.store, &caller, head, &body, &audit_cleared).await)
}

async fn answer_system(exchange: &Exchange<'_>, name: &str, head: &Parts, wire: &mut Wire<'_>) -> Result<Reply> {
    let gateway = exchange.gateway;
    let query = || Query::parse(head.uri.query().unwrap_or_default());
    match (name, &head.method) {
        ("health/ready", &Method::GET | &Method::HEAD) => {
            gateway.store.check_ready().await.map_err(|error| Code::ServiceUnavailable.because(error.detail))?;
            Ok(Reply::new(StatusCode::OK).with_bytes("text/plain", "ready\n".into()))
        }
        ("metrics", &Method::GET) => monitor::scrape(exchange, head, &query()?).await,
        ("metrics/history", &Method::GET) => {
            read_signed(exchange, head, wire).await?.0.check(Action::GetClusterStatus, Resource::Service, &())?;
            Ok(monitor::show_history(gateway, query()?.number("since")?.unwrap_or(0)))
        }
        _ if name.starts_with("test/") => Ok(ephemeral::answer(exchange, name, head, wire).await),
        _ => {
            read_signed(exchange, head, wire).await?;
            Err(Code::NotImplemented.because("There is no such path under /_o3/."))
        }
    }
}

/// The user who signed a request, and its verified body.
pub async fn read_signed(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Result<(Caller, Bytes)> {
    let query = Query::parse(head.uri.query().unwrap_or_default())?;
    let (caller, payload) = exchange.authenticate(exchange.view().await?.catalog(), head, &query, Audience::Own)?;
    if caller.user().is_none() {
        return Err(Code::AccessDenied.because("The request is not signed."));
    }
    Ok((caller, read_body(Body::new(wire, payload), head).await?))
}

pub async fn read_body(body: Body<'_, '_>, head: &Parts) -> Result<Bytes> {
    body.decoder(&head.headers, MAX_BODY_BYTES)?.collect().await
}
