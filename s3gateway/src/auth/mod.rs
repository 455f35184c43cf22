//! Signature Version 4: the one verifier that stands ahead of every handler.

mod canonical;
mod claim;
mod signing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use http::request::Parts;
use o3_proto::AccessKey;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::error::{Code, Result};
use crate::url::{self, Query};
use canonical::canonical_request;
use claim::Claim;
pub use signing::ChunkVerifier;
use signing::{REQUEST_ALGORITHM, SigningKey};

/// How a request's body is sent, and what the signature says of it.
pub enum Payload {
    Unsigned,
    Sha256([u8; 32]),
    Chunked { verifier: Option<Box<ChunkVerifier>>, has_trailer: bool },
}

pub struct Verified<'k> {
    pub key: &'k AccessKey,
    pub payload: Payload,
}

/// Serves one connection, whose requests nearly always share a signing key.
#[derive(Default)]
pub struct Verifier {
    last_key: Mutex<Option<Arc<SigningKey>>>,
}

impl Verifier {
    /// `now` is in seconds since 1970.
    pub fn verify<'k>(
        &self,
        head: &Parts,
        query: &Query,
        now: u64,
        find_key: impl FnOnce(&str) -> Option<&'k AccessKey>,
    ) -> Result<Verified<'k>> {
        let claim = Claim::parse(&head.headers, query)?;
        let key = find_key(claim.key_id).ok_or_else(|| {
            Code::InvalidAccessKeyId.because("The access key id does not exist.").with("AWSAccessKeyId", claim.key_id)
        })?;
        claim.check_time(now)?;
        claim.check_coverage(&head.headers)?;
        let signing_key = self.signing_key(&key.secret, &claim);
        check_signature(head, query, &claim, &signing_key)?;
        Ok(Verified { key, payload: payload(&claim, signing_key)? })
    }

    fn signing_key(&self, secret: &str, claim: &Claim) -> Arc<SigningKey> {
        let mut last = self.last_key.lock();
        match &*last {
            Some(key) if key.is_for(secret, claim.scope) => key.clone(),
            _ => last.insert(Arc::new(SigningKey::derive(secret, claim.scope))).clone(),
        }
    }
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
    Err(Code::SignatureDoesNotMatch
        .because("The signature does not match. Check the secret key, and that no proxy changed the request.")
        .with("AWSAccessKeyId", claim.key_id)
        .with("StringToSign", String::from_utf8_lossy(&expected))
        .with("SignatureProvided", claim.signature)
        .with("CanonicalRequest", String::from_utf8_lossy(&canonical)))
}

fn payload(claim: &Claim, key: Arc<SigningKey>) -> Result<Payload> {
    let verifier = || Some(Box::new(ChunkVerifier::new(key, &claim.date, claim.signature)));
    Ok(match claim.payload_hash {
        claim::UNSIGNED_PAYLOAD => Payload::Unsigned,
        "STREAMING-UNSIGNED-PAYLOAD-TRAILER" => Payload::Chunked { verifier: None, has_trailer: true },
        "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" => Payload::Chunked { verifier: verifier(), has_trailer: false },
        "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER" => Payload::Chunked { verifier: verifier(), has_trailer: true },
        hash => Payload::Sha256(signing::parse_hash(hash).ok_or_else(|| {
            Code::InvalidArgument
                .because("x-amz-content-sha256 must be a SHA-256, UNSIGNED-PAYLOAD or a STREAMING- mode.")
        })?),
    })
}
