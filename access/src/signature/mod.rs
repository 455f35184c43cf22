//! Who sent a request. The `Verifier` reads a signature of Version 4 or 2, finds its `credential`, and checks it.
//! Browser forms, WebHDFS tokens and chunked bodies each have a file of their own.

mod canonical;
mod chunked;
mod credential;
pub mod form;
mod payload;
mod signing;
#[cfg(test)]
mod tests;
pub mod token;
mod v2;
mod v4;

use std::sync::Arc;

use http::request::Parts;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::syntax::{Code, Headers, Query, Result, url};
use canonical::canonical_request;
pub use chunked::{ChunkDecoder, incomplete};
use credential::Keys;
pub use credential::{Credential, Identity, SessionToken, TemporaryKey, is_live};
pub use payload::Payload;
use payload::{PAYLOAD_HEADER, UNSIGNED_PAYLOAD};
pub(crate) use signing::{ChunkVerifier, SigningKey};
use signing::{REQUEST_ALGORITHM, mismatch};
pub use v4::Audience;
use v4::Claim;

const TOKEN_HEADER: &str = "x-amz-security-token";

pub struct Verified<'k> {
    /// Absent if the request is not signed.
    pub identity: Option<Identity<'k>>,
    pub payload: Payload,
}

/// Serves one connection, whose requests nearly always share a signing key.
#[derive(Default)]
pub struct Verifier {
    last_key: Mutex<Option<Arc<SigningKey>>>,
}

impl Verifier {
    pub fn verify<'k>(
        &self,
        head: &Parts,
        query: &Query,
        audience: Audience,
        keys: Keys<'_, 'k>,
        now_ms: u64,
    ) -> Result<Verified<'k>> {
        let headers = &head.headers;
        let (is_v4_url, is_v2_url) = (query.has(v4::ALGORITHM_PARAMETER), query.has(v2::KEY_PARAMETER));
        let claim = match (headers.text("authorization")?, is_v4_url, is_v2_url) {
            (None, false, false) => {
                let payload = Payload::parse(headers.text(PAYLOAD_HEADER)?.unwrap_or(UNSIGNED_PAYLOAD), || None)?;
                return Ok(Verified { identity: None, payload });
            }
            (Some(""), false, false) => return Err(Code::AccessDenied.because("The Authorization header is empty.")),
            (Some(authorization), false, false) => match authorization.strip_prefix(v2::HEADER_PREFIX) {
                Some(given) => {
                    let claim = v2::Claim::from_header(given, headers, query)?;
                    return verify_v2(&claim, head, query, audience, keys, now_ms);
                }
                None => Claim::from_header(authorization, headers, audience)?,
            },
            (None, true, false) => Claim::from_query(query, headers, audience)?,
            (None, false, true) => {
                return verify_v2(&v2::Claim::from_query(headers, query)?, head, query, audience, keys, now_ms);
            }
            _ => return Err(Code::InvalidArgument.because("Sign in the Authorization header or the query, not both.")),
        };
        claim.check_form(audience)?;
        let token = headers.text(TOKEN_HEADER)?.or(query.get("X-Amz-Security-Token"));
        let credential = Credential::find(keys, claim.key_id, token, now_ms)?;
        claim.check_time(now_ms / 1000)?;
        claim.check_coverage(headers)?;
        let key = self.signing_key(credential.secret(), &claim);
        check_signature(head, query, &claim, &key)?;
        let payload =
            Payload::parse(claim.payload_hash, || Some(ChunkVerifier::new(key, &claim.date, claim.signature)))?;
        let signature = Some(claim.signature_info(payload.hash()));
        Ok(Verified { identity: Some(Identity { credential, signature }), payload })
    }

    fn signing_key(&self, secret: &str, claim: &Claim) -> Arc<SigningKey> {
        let mut last = self.last_key.lock();
        match &*last {
            Some(key) if key.is_for(secret, claim.scope) => key.clone(),
            _ => last.insert(Arc::new(SigningKey::derive(secret, claim.scope))).clone(),
        }
    }
}

fn verify_v2<'k>(
    claim: &v2::Claim,
    head: &Parts,
    query: &Query,
    audience: Audience,
    keys: Keys<'_, 'k>,
    now_ms: u64,
) -> Result<Verified<'k>> {
    let Audience::S3 { host_bucket } = audience else {
        return Err(Code::AccessDenied.because("Signature Version 2 serves only for S3. Use AWS4-HMAC-SHA256."));
    };
    let credential = Credential::find(keys, claim.key_id, claim.header(TOKEN_HEADER), now_ms)?;
    claim.check_time(now_ms / 1000)?;
    claim.check_signature(head, query, host_bucket, credential.secret())?;
    let payload = Payload::parse(claim.header(PAYLOAD_HEADER).unwrap_or(UNSIGNED_PAYLOAD), || None)?;
    let signature = Some(claim.signature_info(payload.hash()));
    Ok(Verified { identity: Some(Identity { credential, signature }), payload })
}

fn check_signature(head: &Parts, query: &Query, claim: &Claim, key: &SigningKey) -> Result<()> {
    let string_to_sign =
        |canonical: &[u8]| key.string_to_sign(REQUEST_ALGORITHM, &claim.date, &[Sha256::digest(canonical).into()]);
    let sent_path = head.uri.path();
    let decoded_path = url::decode(sent_path)?;
    let path = url::encode(&decoded_path, url::PATH);
    let canonical = canonical_request(head, &path, query, claim);
    let expected = string_to_sign(&canonical);
    // Some clients, curl among them, sign the path as they sent it. Both spellings name the same key.
    let signs_sent_path =
        || key.signed(&string_to_sign(&canonical_request(head, sent_path, query, claim)), claim.signature);
    if key.signed(&expected, claim.signature) || (path != sent_path && signs_sent_path()) {
        return Ok(());
    }
    Err(mismatch(claim.key_id, &expected, claim.signature)
        .with("CanonicalRequest", String::from_utf8_lossy(&canonical)))
}
