//! `/api?target=PATH_AND_QUERY`: a signed call, whose reply no browser will show or run.
//!
//! The target is in the query because browsers and proxies resolve a path's `..`, which a key may have.

use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, LOCATION,
};
use http::request::Parts;
use http::uri::PathAndQuery;
use http::{HeaderValue, Uri};

use crate::body::Wire;
use crate::error::{Code, Result};
use crate::reply::Reply;
use crate::service::Exchange;
use crate::url::Query;

/// What the pages sign as the host. A proxy may change the real one, and under `--domain` that could name a bucket.
const SIGNED_HOST: &str = "console";

pub async fn answer(exchange: &Exchange<'_>, head: &mut Parts, wire: &mut Wire<'_>) -> Reply {
    let mut reply = match target(&head.uri) {
        Ok(uri) => {
            head.uri = uri;
            head.headers.insert(HOST, HeaderValue::from_static(SIGNED_HOST));
            exchange.route(head, wire).await
        }
        Err(error) => exchange.error_reply(head, error),
    };
    disarm(&mut reply);
    reply
}

fn target(uri: &Uri) -> Result<Uri> {
    let query = Query::parse(uri.query().unwrap_or_default())?;
    let target = query.get("target").filter(|target| target.starts_with('/'));
    let target = target.and_then(|target| target.parse::<PathAndQuery>().ok());
    target.map(Uri::from).ok_or_else(|| Code::InvalidURI.because("The target must be an encoded path and query."))
}

/// Whoever stored an object, or signed a link to it, chose its headers. Here it is only ever bytes to save.
fn disarm(reply: &mut Reply) {
    let headers = reply.headers_mut();
    if let Some(stored) = headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream")) {
        headers.insert("x-o3-content-type", stored);
    }
    // With an encoding, a browser would save other bytes than the object's.
    headers.remove(CONTENT_ENCODING);
    headers.remove(LOCATION);
    if !headers.get(CONTENT_DISPOSITION).is_some_and(|value| value.as_bytes().starts_with(b"attachment;")) {
        reply.set(CONTENT_DISPOSITION, "attachment");
    }
    reply.set(CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'");
    reply.set(CACHE_CONTROL, "no-store");
}
