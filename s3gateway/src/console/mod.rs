//! The web console, on a port of its own.
//!
//! It is static files, from `o3_console`. They sign ordinary calls in the browser, which `relay` unwraps for the APIs
//! that the S3 port has. So the console keeps no session, and has no rights of its own.

pub mod relay;

use bytes::Bytes;
use http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, ETAG, IF_NONE_MATCH, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::context::Exchange;
use crate::http::Reply;

/// Scripts can neither come from elsewhere nor turn a string into markup.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// For every reply on this port.
pub fn add_browser_guards(reply: &mut Reply) {
    reply.set(X_CONTENT_TYPE_OPTIONS, "nosniff").set(X_FRAME_OPTIONS, "DENY").set(REFERRER_POLICY, "no-referrer");
    reply.set("cross-origin-resource-policy", "same-origin");
}

pub fn page(exchange: &Exchange, head: &Parts) -> Reply {
    let s3_port = exchange.state.s3_port;
    // An S3 client that is given this port by mistake must not take a page for its answer.
    let refuse = |status| {
        let text = format!("This is Ozonide's web console. S3 is on port {s3_port}.\n");
        Reply::new(status).with_bytes("text/plain", text.into())
    };
    let is_signed_for_s3 = head.headers.contains_key("x-amz-date");
    let reply = match head.uri.path() {
        _ if is_signed_for_s3 => refuse(StatusCode::BAD_REQUEST),
        _ if !matches!(head.method, Method::GET | Method::HEAD) => {
            refuse(StatusCode::METHOD_NOT_ALLOWED).with(ALLOW, "GET, HEAD")
        }
        "/server.json" => Reply::json(
            &json!({ "version": env!("CARGO_PKG_VERSION"), "s3_port": s3_port, "time_ms": exchange.now_ms }),
        ),
        path => file(path, &head.headers).unwrap_or_else(|| refuse(StatusCode::NOT_FOUND)),
    };
    reply.with(CONTENT_SECURITY_POLICY, PAGE_POLICY).with(CACHE_CONTROL, "no-cache")
}

fn file(path: &str, headers: &HeaderMap) -> Option<Reply> {
    let (content_type, bytes) = o3_console::file(path)?;
    let etag = format!("\"{:016x}\"", xxh3_64(bytes));
    let reply = if headers.get(IF_NONE_MATCH).is_some_and(|held| *held == etag) {
        Reply::new(StatusCode::NOT_MODIFIED)
    } else {
        Reply::new(StatusCode::OK).with_bytes(content_type, Bytes::from_static(bytes))
    };
    Some(reply.with(ETAG, etag))
}
