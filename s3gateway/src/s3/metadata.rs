//! The headers that are stored with an object and come back with it.

use http::{HeaderMap, HeaderName, HeaderValue, header};
use o3_proto::Header;

use crate::http::{Code, Headers, Query, Reply, Result};

pub const REDIRECT: &str = "x-amz-website-redirect-location";
pub const USER_PREFIX: &str = "x-amz-meta-";
/// For the names, less their prefix, and the values of user metadata.
const MAX_USER_BYTES: usize = 2048;
const MAX_STORED_BYTES: usize = 8192;
/// A GET can override each by a `response-` parameter.
pub const CONTENT_HEADERS: [&str; 6] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"];

pub fn from_request(headers: &HeaderMap) -> Result<Vec<Header>> {
    let (mut stored, mut user_bytes, mut stored_bytes) = (Vec::new(), 0, 0);
    for name in headers.keys().map(HeaderName::as_str) {
        let user_name = name.strip_prefix(USER_PREFIX);
        if user_name.is_none() && !CONTENT_HEADERS.contains(&name) && name != REDIRECT {
            continue;
        }
        let value = stored_value(headers, name);
        if value.is_empty() && user_name.is_none() {
            continue;
        }
        user_bytes += user_name.map_or(0, |name| name.len() + value.len());
        stored_bytes += name.len() + value.len();
        stored.push(Header { name: name.into(), value: value.into() });
    }
    if user_bytes > MAX_USER_BYTES {
        let message = format!("The user metadata has {user_bytes} bytes; the most is {MAX_USER_BYTES}.");
        return Err(Code::MetadataTooLarge.because(message));
    }
    if stored_bytes > MAX_STORED_BYTES {
        let message = format!("The headers to store have {stored_bytes} bytes; the most is {MAX_STORED_BYTES}.");
        return Err(Code::RequestHeaderSectionTooLarge.because(message));
    }
    Ok(stored)
}

/// Reads a copy's directive, such as `x-amz-metadata-directive`.
pub fn replaces(headers: &HeaderMap, directive: &str) -> Result<bool> {
    match headers.text(directive)? {
        None | Some("COPY") => Ok(false),
        Some("REPLACE") => Ok(true),
        Some(_) => Err(Code::InvalidArgument.because(format!("{directive} must be COPY or REPLACE."))),
    }
}

/// What a copy keeps of its source's headers. As on AWS, its redirect is the request's, never the source's.
pub fn inherit(source: &[Header], asked: Vec<Header>) -> Vec<Header> {
    let redirect = asked.into_iter().filter(|header| header.name == REDIRECT);
    source.iter().filter(|header| header.name != REDIRECT).cloned().chain(redirect).collect()
}

fn stored_value(headers: &HeaderMap, name: &str) -> Vec<u8> {
    // It says how the request was sent, not what the object is.
    let is_framing = |coding: &[u8]| coding.eq_ignore_ascii_case(b"aws-chunked");
    if name == "content-encoding" && headers.list(name).any(is_framing) {
        return headers.list(name).filter(|coding| !is_framing(coding)).collect::<Vec<_>>().join(&b", "[..]);
    }
    headers.get_all(name).iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b',')
}

impl Reply {
    pub fn set_stored<'h>(&mut self, stored: impl IntoIterator<Item = &'h Header>) -> &mut Self {
        for Header { name, value } in stored {
            let value = HeaderValue::from_maybe_shared(value.clone());
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value) {
                self.set(name, value);
            }
        }
        self
    }

    /// Sets the stored headers, and what the query puts in their place.
    pub fn set_metadata(&mut self, stored: &[Header], query: &Query) -> Result<()> {
        self.set(header::CONTENT_TYPE, HeaderValue::from_static("binary/octet-stream")).set_stored(stored);
        for (parameter, value) in query.iter().filter(|(_, value)| !value.is_empty()) {
            let Some(overridden) = parameter.strip_prefix("response-") else { continue };
            let name = CONTENT_HEADERS.into_iter().find(|name| *name == overridden);
            match (name, HeaderValue::from_bytes(value.as_bytes())) {
                (Some(name), Ok(value)) => self.set(name, value),
                _ => return Err(Code::InvalidArgument.because(format!("{parameter} cannot be set to that."))),
            };
        }
        Ok(())
    }
}
