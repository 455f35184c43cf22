//! `/api?target=PATH_AND_QUERY`: a signed call, whose reply no browser will show or run.
//!
//! The target is in the query because browsers and proxies resolve a path's `..`, which a key may have.

use http::HeaderValue;
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, LOCATION,
};
use http::request::Parts;
use http::uri::PathAndQuery;

use crate::http::{Code, Query, Reply, Result};

pub const PATH: &str = "/api";
/// What the pages sign as the host. A proxy may change the real one, and under `--domain` that could name a bucket.
const SIGNED_HOST: &str = "console";

/// Makes the request into the one that it carries.
pub fn unwrap(head: &mut Parts) -> Result<()> {
    let invalid = || Code::InvalidURI.because("The target must be an encoded path and query.");
    let query = Query::parse(head.uri.query().unwrap_or_default())?;
    let target = query.get("target").filter(|target| target.starts_with('/'));
    head.uri = target.and_then(|target| target.parse::<PathAndQuery>().ok()).ok_or_else(invalid)?.into();
    head.headers.insert(HOST, HeaderValue::from_static(SIGNED_HOST));
    Ok(())
}

/// Whoever stored an object, or signed a link to it, chose its headers. Here it is only ever bytes to save.
pub fn disarm(reply: &mut Reply) {
    let headers = reply.response.headers_mut();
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
