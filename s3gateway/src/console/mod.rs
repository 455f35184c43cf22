//! The web console, on a port of its own.
//!
//! It is static files, from `web/`. They sign ordinary calls in the browser, and `relay` hands those to the faces that
//! the S3 port has. So the console keeps no session, and has no rights of its own.

mod files;
mod relay;

use http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::json;

use crate::body::Wire;
use crate::reply::Reply;
use crate::service::Exchange;

/// Scripts can neither come from elsewhere nor turn a string into markup.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn answer(exchange: &Exchange<'_>, head: &mut Parts, wire: &mut Wire<'_>) -> Reply {
    let mut reply =
        if head.uri.path() == "/api" { relay::answer(exchange, head, wire).await } else { own_reply(exchange, head) };
    reply.set(X_CONTENT_TYPE_OPTIONS, "nosniff").set(X_FRAME_OPTIONS, "DENY").set(REFERRER_POLICY, "no-referrer");
    reply.set("cross-origin-resource-policy", "same-origin");
    reply
}

fn own_reply(exchange: &Exchange, head: &Parts) -> Reply {
    let s3_port = exchange.gateway.s3_port;
    // An S3 client that is given this port by mistake must not take a page for its answer.
    let refuse = |status| {
        let text = format!("This is Ozonide's web console. S3 is on port {s3_port}.\n");
        Reply::new(status).with_bytes("text/plain", text.into())
    };
    let is_signed_for_s3 = head.headers.contains_key("x-amz-date");
    let mut reply = match head.uri.path() {
        _ if is_signed_for_s3 => refuse(StatusCode::BAD_REQUEST),
        _ if !matches!(head.method, Method::GET | Method::HEAD) => {
            let mut reply = refuse(StatusCode::METHOD_NOT_ALLOWED);
            reply.set(ALLOW, "GET, HEAD");
            reply
        }
        "/server.json" => Reply::json(
            &json!({ "version": env!("CARGO_PKG_VERSION"), "s3_port": s3_port, "time_ms": exchange.now_ms }),
        ),
        path => files::answer(path, &head.headers).unwrap_or_else(|| refuse(StatusCode::NOT_FOUND)),
    };
    reply.set(CONTENT_SECURITY_POLICY, PAGE_POLICY).set(CACHE_CONTROL, "no-cache");
    reply
}
