//! Signature Version 2, which boto3 still presigns with.
//!
//! It covers neither the body nor most of the query. So whatever selects an operation, or acts as a header, is made
//! part of the signed text here, and nothing can be spelt as if it were two such things.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use http::request::Parts;
use http::{HeaderMap, HeaderName};
use sha1::Sha1;
use subtle::ConstantTimeEq;

use super::signing::mismatch;
use super::v4::{MAX_LIFETIME_SECONDS, MAX_SKEW_SECONDS, check_skew, needs_date};
use crate::principal::{PayloadHash, SignatureInfo};
use crate::syntax::{Code, Headers, Query, Result, parse_date};

pub const HEADER_PREFIX: &str = "AWS ";
pub const KEY_PARAMETER: &str = "AWSAccessKeyId";

/// Those that clients sign, and each other subresource that is implemented.
const SIGNED_PARAMETERS: &str = "accelerate acl analytics attributes cors defaultObjectAcl delete encryption \
    inventory legal-hold lifecycle location logging metrics notification object-lock ownershipControls partNumber \
    policy policyStatus publicAccessBlock renameObject replication requestPayment response-cache-control \
    response-content-disposition response-content-encoding response-content-language response-content-type \
    response-expires restore retention select select-type storageClass tagging torrent uploadId uploads versionId \
    versioning versions website";

/// What a request says of its own signature. Nothing here is trusted yet.
pub struct Claim<'a> {
    pub key_id: &'a str,
    signature: &'a str,
    /// The line of the signed text that gives the time.
    date: &'a str,
    time: Time,
    amz_headers: BTreeMap<String, Vec<u8>>,
}

/// In seconds since 1970.
enum Time {
    SignedAt(u64),
    Expires(i64),
}

impl<'a> Claim<'a> {
    pub fn from_header(credentials: &'a str, headers: &'a HeaderMap, query: &Query) -> Result<Self> {
        let form = || Code::InvalidArgument.because("The Authorization header must have the form AWS KEY:SIGNATURE.");
        let (key_id, signature) = credentials.trim().split_once(':').ok_or_else(form)?;
        let (date, given) = match headers.text("x-amz-date")? {
            None => headers.text("date")?.map(|date| (date, date)).unwrap_or_default(),
            Some(given) => ("", given),
        };
        let signed_at = parse_date(given).and_then(|seconds| seconds.try_into().ok()).ok_or_else(needs_date)?;
        Ok(Self { key_id, signature, date, time: Time::SignedAt(signed_at), amz_headers: amz_headers(headers, query)? })
    }

    pub fn from_query(headers: &HeaderMap, query: &'a Query) -> Result<Self> {
        let date = query.text("Expires");
        let (Some(signature), Ok(expires)) = (query.get("Signature"), date.parse()) else {
            return Err(Code::AccessDenied.because("The URL needs AWSAccessKeyId, Signature and Expires."));
        };
        let (key_id, time) = (query.text(KEY_PARAMETER), Time::Expires(expires));
        Ok(Self { key_id, signature, date, time, amz_headers: amz_headers(headers, query)? })
    }

    /// A signed header, which a URL may carry in its query.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.amz_headers.get(name)?).ok()
    }

    pub fn signature_info(&self, payload: PayloadHash) -> SignatureInfo {
        let (auth_type, signed_ms) = match self.time {
            Time::SignedAt(seconds) => ("REST-HEADER", Some(seconds * 1000)),
            Time::Expires(_) => ("REST-QUERY-STRING", None),
        };
        SignatureInfo { auth_type, version: "AWS", signed_ms, payload }
    }

    pub fn check_time(&self, now: u64) -> Result<()> {
        match self.time {
            Time::SignedAt(signed_at) => check_skew(signed_at, now),
            Time::Expires(expires) if now as i64 >= expires => Err(Code::AccessDenied.because("Request has expired")),
            Time::Expires(expires) if expires as u64 > now + MAX_LIFETIME_SECONDS + MAX_SKEW_SECONDS => {
                Err(Code::AccessDenied.because("A presigned URL must expire within 604800 seconds (a week)."))
            }
            Time::Expires(_) => Ok(()),
        }
    }

    pub fn check_signature(&self, head: &Parts, query: &Query, host_bucket: Option<&str>, secret: &str) -> Result<()> {
        let mut start = Vec::new();
        let header = |name| head.headers.text(name).map(Option::unwrap_or_default);
        for line in [head.method.as_str(), header("content-md5")?, header("content-type")?, self.date] {
            start.extend([line.as_bytes(), b"\n"].concat());
        }
        for (name, value) in &self.amz_headers {
            start.extend([name.as_bytes(), b":", value, b"\n"].concat());
        }
        let parameters = signed_parameters(query)?;
        let text_for = |path: &str| [&start, path.as_bytes(), parameters.as_bytes()].concat();

        let path = host_bucket.map(|bucket| format!("/{bucket}")).unwrap_or_default() + head.uri.path();
        let expected = text_for(&path);
        // botocore signs a bucket's path with a last slash, and sends it without.
        let is_bare_bucket = path.len() > 1 && path.rfind('/') == Some(0);
        if signed(secret, &expected, self.signature)
            || (is_bare_bucket && signed(secret, &text_for(&format!("{path}/")), self.signature))
        {
            return Ok(());
        }
        Err(mismatch(self.key_id, &expected, self.signature))
    }
}

/// Compares in constant time.
pub fn signed(secret: &str, text: &[u8], signature: &str) -> bool {
    let mac = Hmac::<Sha1>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes()).as_bytes().ct_eq(signature.as_bytes()).into()
}

fn amz_headers(headers: &HeaderMap, query: &Query) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut found = BTreeMap::new();
    for name in headers.keys().filter(|name| name.as_str().starts_with("x-amz-")) {
        let values: Vec<_> = headers.get_all(name).iter().map(|value| value.as_bytes().trim_ascii()).collect();
        found.insert(name.to_string(), values.join(&b','));
    }
    for (name, value) in query.iter() {
        let (name, value) = (name.to_ascii_lowercase(), value.as_bytes().trim_ascii());
        if name.starts_with("x-amz-")
            && (HeaderName::try_from(&name).is_err()
                || value.contains(&b'\n')
                || found.entry(name.clone()).or_insert_with(|| value.into()) != value)
        {
            return Err(Code::InvalidArgument.because(format!("{name:?} is not a valid header, or is given twice.")));
        }
    }
    Ok(found)
}

fn signed_parameters(query: &Query) -> Result<String> {
    let is_signed = |name: &str| SIGNED_PARAMETERS.split(' ').any(|known| known == name);
    let parameters: BTreeMap<_, _> = query.iter().filter(|(name, _)| is_signed(name)).collect();
    let mut text = String::new();
    for (name, value) in parameters {
        if value.split('&').skip(1).any(|rest| is_signed(rest.split('=').next().unwrap_or_default())) {
            return Err(Code::InvalidArgument.because(format!("The value of {name} reads like another parameter.")));
        }
        text.extend([if text.is_empty() { "?" } else { "&" }, name, if value.is_empty() { "" } else { "=" }, value]);
    }
    Ok(text)
}
