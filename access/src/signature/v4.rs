//! What a request says of its own Version 4 signature, in its headers or its query. Nothing here is trusted yet.

use std::borrow::Cow;

use http::HeaderMap;

use super::payload::{PAYLOAD_HEADER, UNSIGNED_PAYLOAD};
use super::signing::REQUEST_ALGORITHM;
use crate::principal::{PayloadHash, SignatureInfo};
use crate::syntax::{Code, Headers, Query, Result, S3Error, amz_date, parse_amz_date, parse_date};

/// What a request is sent to, which decides how it may be signed.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    S3 {
        /// The bucket that the host name stands for.
        host_bucket: Option<&'a str>,
    },
    /// The filesystem and the admin API. Version 2 would cover too little of their requests.
    Native,
    /// Its clients sign the body without saying so.
    Sts { body_sha256: &'a str },
}

pub const ALGORITHM_PARAMETER: &str = "X-Amz-Algorithm";
pub const MAX_SKEW_SECONDS: u64 = 15 * 60;
pub const MAX_LIFETIME_SECONDS: u64 = 7 * 24 * 60 * 60;

pub struct Claim<'a> {
    pub key_id: &'a str,
    /// `20130524/us-east-1/s3/aws4_request`
    pub scope: &'a str,
    /// `20130524T000000Z`
    pub date: Cow<'a, str>,
    pub signed_headers: &'a str,
    pub signature: &'a str,
    pub payload_hash: &'a str,
    signed_at: u64,
    /// Only a presigned URL has one.
    lifetime_seconds: Option<u64>,
}

impl<'a> Claim<'a> {
    pub fn from_header(authorization: &'a str, headers: &'a HeaderMap, audience: Audience<'a>) -> Result<Self> {
        let fields = match authorization.split_once(' ') {
            Some((REQUEST_ALGORITHM, fields)) => fields,
            Some(("AWS4-ECDSA-P256-SHA256", _)) => return Err(unsupported_algorithm()),
            _ => return Err(Code::InvalidArgument.because("The Authorization header is of an unknown type.")),
        };
        let (mut credential, mut signed_headers, mut signature) = (None, None, None);
        for field in fields.split(',') {
            match field.trim_ascii().split_once('=') {
                Some(("Credential", value)) => credential = value.split_once('/'),
                Some(("SignedHeaders", value)) => signed_headers = Some(value),
                Some(("Signature", value)) => signature = Some(value),
                _ => {}
            }
        }
        let (Some((key_id, scope)), Some(signed_headers), Some(signature)) = (credential, signed_headers, signature)
        else {
            let message = "The Authorization header needs a Credential, SignedHeaders and a Signature.";
            return Err(Code::AuthorizationHeaderMalformed.because(message));
        };
        let (date, signed_at) = signing_time(headers)?.ok_or_else(needs_date)?;
        let payload_hash = body_hash(audience)
            .or(headers.text(PAYLOAD_HEADER)?)
            .ok_or_else(|| Code::InvalidRequest.because("Missing required header: x-amz-content-sha256."))?;
        Ok(Self { key_id, scope, date, signed_headers, signature, payload_hash, signed_at, lifetime_seconds: None })
    }

    pub fn from_query(query: &'a Query, headers: &'a HeaderMap, audience: Audience<'a>) -> Result<Self> {
        if query.text(ALGORITHM_PARAMETER) != REQUEST_ALGORITHM {
            return Err(unsupported_algorithm());
        }
        let needs = |what: &str| Code::AuthorizationQueryParametersError.because(format!("The URL needs {what}."));
        let parameter = |name: &str| query.get(name).ok_or_else(|| needs(name));
        let (key_id, scope) = parameter("X-Amz-Credential")?.split_once('/').unwrap_or_default();
        let date = parameter("X-Amz-Date")?;
        let lifetime = parameter("X-Amz-Expires")?.parse().ok().filter(|&seconds| seconds <= MAX_LIFETIME_SECONDS);
        let payload_hash = body_hash(audience).or(query.get("X-Amz-Content-Sha256")).or(headers.text(PAYLOAD_HEADER)?);
        Ok(Self {
            key_id,
            scope,
            date: date.into(),
            signed_headers: parameter("X-Amz-SignedHeaders")?,
            signature: parameter("X-Amz-Signature")?,
            payload_hash: payload_hash.unwrap_or(UNSIGNED_PAYLOAD),
            signed_at: parse_amz_date(date).ok_or_else(|| needs("an X-Amz-Date like 20130524T000000Z"))?,
            lifetime_seconds: Some(lifetime.ok_or_else(|| needs("an X-Amz-Expires of 0 to 604800 seconds (a week)"))?),
        })
    }

    pub fn is_presigned(&self) -> bool {
        self.lifetime_seconds.is_some()
    }

    pub fn signature_info(&self, payload: PayloadHash) -> SignatureInfo {
        let auth_type = if self.is_presigned() { "REST-QUERY-STRING" } else { "REST-HEADER" };
        SignatureInfo { auth_type, version: REQUEST_ALGORITHM, signed_ms: Some(self.signed_at * 1000), payload }
    }

    fn signed_names(&self) -> impl Iterator<Item = &[u8]> {
        self.signed_headers.as_bytes().split(|&byte| byte == b';')
    }

    pub fn check_form(&self, audience: Audience) -> Result<()> {
        let service = if matches!(audience, Audience::Sts { .. }) { "sts" } else { "s3" };
        let fault = match check_scope(self.scope, &self.date, service) {
            Err(fault) => fault,
            // No repeats, or a short list could make a huge canonical request.
            _ if !self.signed_names().is_sorted_by(|a, b| a < b) => "The signed headers must be sorted.".into(),
            _ => return Ok(()),
        };
        let presigned = self.is_presigned();
        let code = if presigned { Code::AuthorizationQueryParametersError } else { Code::AuthorizationHeaderMalformed };
        Err(code.because(fault))
    }

    pub fn check_time(&self, now: u64) -> Result<()> {
        let error = match self.lifetime_seconds {
            None => return check_skew(self.signed_at, now),
            Some(_) if self.signed_at > now + MAX_SKEW_SECONDS => {
                Code::AccessDenied.because("Request is not valid yet")
            }
            Some(lifetime) if now >= self.signed_at + lifetime => Code::AccessDenied.because("Request has expired"),
            _ => return Ok(()),
        };
        Err(error.with("RequestTime", &self.date).with("ServerTime", amz_date(now)))
    }

    /// An unsigned `x-amz-*` header could turn the request into another, such as a presigned PUT into a copy.
    pub fn check_coverage(&self, headers: &HeaderMap) -> Result<()> {
        // The payload's hash has a line of its own in the canonical request.
        let needs_signing = |name: &&str| name.starts_with("x-amz-") && *name != PAYLOAD_HEADER;
        let mut names = headers.keys().map(|name| name.as_str()).filter(needs_signing).chain(["host"]);
        match names.find(|name| !self.signed_names().any(|signed| signed == name.as_bytes())) {
            None => Ok(()),
            Some(name) => Err(Code::AccessDenied
                .because(format!("There were headers present in the request which were not signed: {name}."))
                .with("HeadersNotSigned", name)),
        }
    }
}

/// The error says what is wrong.
pub fn check_scope(scope: &str, date: &str, service: &str) -> Result<(), String> {
    let day_and_region = || scope.strip_suffix("/aws4_request")?.strip_suffix(service)?.strip_suffix('/');
    match day_and_region().and_then(|rest| rest.split_once('/')).filter(|(_, region)| !region.contains('/')) {
        None => Err(format!("The credential must have the form KEY/DATE/REGION/{service}/aws4_request.")),
        Some((day, _)) if Some(day) != date.get(..8) => Err("The credential's date is not the request's.".into()),
        Some(_) => Ok(()),
    }
}

/// In seconds since 1970.
pub fn check_skew(signed_at: u64, now: u64) -> Result<()> {
    if now.abs_diff(signed_at) <= MAX_SKEW_SECONDS {
        return Ok(());
    }
    Err(Code::RequestTimeTooSkewed
        .because("The request's time differs from the server's by more than 15 minutes.")
        .with("RequestTime", amz_date(signed_at))
        .with("ServerTime", amz_date(now)))
}

pub fn needs_date() -> S3Error {
    Code::AccessDenied.because("A signed request needs a valid x-amz-date or Date header.")
}

fn body_hash(audience: Audience<'_>) -> Option<&str> {
    if let Audience::Sts { body_sha256 } = audience { Some(body_sha256) } else { None }
}

fn signing_time(headers: &HeaderMap) -> Result<Option<(Cow<'_, str>, u64)>> {
    let given = match headers.text("x-amz-date")? {
        None => headers.text("date")?,
        given => given,
    };
    Ok(given.and_then(|text| match parse_amz_date(text) {
        Some(seconds) => Some((text.into(), seconds)),
        None => u64::try_from(parse_date(text)?).ok().map(|seconds| (amz_date(seconds).into(), seconds)),
    }))
}

fn unsupported_algorithm() -> S3Error {
    Code::NotImplemented.because("Of the Version 4 algorithms, only AWS4-HMAC-SHA256 is supported.")
}
