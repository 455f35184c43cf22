//! The canonical request: the form of a request that its signature covers.

use http::request::Parts;

use super::v4::Claim;
use crate::syntax::{COMPONENT, Query, encode};

pub fn canonical_request(head: &Parts, path: &str, query: &Query, claim: &Claim) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    for line in [head.method.as_str(), path] {
        out.extend_from_slice(line.as_bytes());
        out.push(b'\n');
    }
    push_query(&mut out, query, claim.is_presigned());
    out.push(b'\n');
    for name in claim.signed_headers.split(';') {
        out.extend_from_slice(name.as_bytes());
        out.push(b':');
        for (index, value) in head.headers.get_all(name).iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            push_with_single_spaces(&mut out, value.as_bytes());
        }
        out.push(b'\n');
    }
    for line in [claim.signed_headers, claim.payload_hash] {
        out.push(b'\n');
        out.extend_from_slice(line.as_bytes());
    }
    out
}

fn push_query(out: &mut Vec<u8>, query: &Query, presigned: bool) {
    let signed = query.iter().filter(|(name, _)| !(presigned && *name == "X-Amz-Signature"));
    let mut pairs: Vec<_> = signed.map(|(name, value)| (encode(name, COMPONENT), encode(value, COMPONENT))).collect();
    pairs.sort_unstable();
    for (index, (name, value)) in pairs.iter().enumerate() {
        for text in [if index > 0 { "&" } else { "" }, name, "=", value] {
            out.extend_from_slice(text.as_bytes());
        }
    }
}

fn push_with_single_spaces(out: &mut Vec<u8>, value: &[u8]) {
    for (index, word) in value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        out.extend_from_slice(word);
    }
}
