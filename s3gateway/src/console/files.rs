//! Serves the console's pages.

use bytes::Bytes;
use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderMap, StatusCode};
use xxhash_rust::xxh3::xxh3_64;

use crate::reply::Reply;

pub fn answer(path: &str, headers: &HeaderMap) -> Option<Reply> {
    let (content_type, bytes) = o3_console::file(path)?;
    let etag = format!("\"{:016x}\"", xxh3_64(bytes));
    let mut reply = if headers.get(IF_NONE_MATCH).is_some_and(|held| *held == etag) {
        Reply::new(StatusCode::NOT_MODIFIED)
    } else {
        Reply::new(StatusCode::OK).with_bytes(content_type, Bytes::from_static(bytes))
    };
    reply.set(ETAG, etag);
    Some(reply)
}
