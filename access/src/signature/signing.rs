//! Signing keys, and the chain of signatures through a chunked body.

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::syntax::{Code, Result, S3Error, push_hex};

pub const REQUEST_ALGORITHM: &str = "AWS4-HMAC-SHA256";

type Hash = [u8; 32];

pub fn parse_hash(text: &str) -> Option<Hash> {
    hex::FromHex::from_hex(text).ok()
}

pub fn keyed(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

pub struct SigningKey {
    secret: String,
    scope: String,
    mac: Hmac<Sha256>,
}

impl SigningKey {
    pub fn derive(secret: &str, scope: &str) -> Self {
        let first = keyed(format!("AWS4{secret}").as_bytes());
        let mac = scope.split('/').fold(first, |mac, step| keyed(&mac.chain_update(step).finalize().into_bytes()));
        Self { secret: secret.into(), scope: scope.into(), mac }
    }

    pub fn is_for(&self, secret: &str, scope: &str) -> bool {
        self.scope == scope && self.secret == secret
    }

    pub fn string_to_sign(&self, algorithm: &str, date: &str, hashes: &[Hash]) -> Vec<u8> {
        let mut out = Vec::with_capacity(320);
        for text in [algorithm, "\n", date, "\n", &self.scope] {
            out.extend_from_slice(text.as_bytes());
        }
        for hash in hashes {
            out.push(b'\n');
            push_hex(&mut out, hash);
        }
        out
    }

    /// Compares in constant time.
    pub fn signed(&self, string_to_sign: &[u8], signature: &str) -> bool {
        let mut expected = [0; 64];
        let mac = self.mac.clone().chain_update(string_to_sign).finalize().into_bytes();
        // Encoding has no branches to mispredict, as decoding the given signature would.
        hex::encode_to_slice(mac, &mut expected).is_ok() && expected.ct_eq(signature.as_bytes()).into()
    }
}

/// Each signature covers the one before it, so no chunk can be dropped, repeated or moved.
pub struct ChunkVerifier {
    key: Arc<SigningKey>,
    date: String,
    previous: Hash,
    chunk: Sha256,
}

impl ChunkVerifier {
    pub(crate) fn new(key: Arc<SigningKey>, date: &str, request_signature: &str) -> Self {
        let previous = parse_hash(request_signature).unwrap_or_default();
        Self { key, date: date.into(), previous, chunk: Sha256::new() }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.chunk.update(bytes);
    }

    /// Verifies the bytes given since the last chunk ended.
    pub fn end_chunk(&mut self, signature: &str) -> Result<()> {
        let hashes = [self.previous, Sha256::digest([]).into(), self.chunk.finalize_reset().into()];
        self.advance("AWS4-HMAC-SHA256-PAYLOAD", &hashes, signature)
    }

    /// Verifies the bytes given since the last chunk ended, as the trailing headers.
    pub fn end_trailer(&mut self, signature: &str) -> Result<()> {
        let hashes = [self.previous, self.chunk.finalize_reset().into()];
        self.advance("AWS4-HMAC-SHA256-TRAILER", &hashes, signature)
    }

    fn advance(&mut self, algorithm: &str, hashes: &[Hash], signature: &str) -> Result<()> {
        let expected = self.key.string_to_sign(algorithm, &self.date, hashes);
        if !self.key.signed(&expected, signature) {
            return Err(Code::SignatureDoesNotMatch
                .because("The signature of a chunk or trailer of the body does not match.")
                .with("StringToSign", String::from_utf8_lossy(&expected))
                .with("SignatureProvided", signature));
        }
        self.previous = parse_hash(signature).unwrap_or_default();
        Ok(())
    }
}

pub fn mismatch(key_id: &str, string_to_sign: &[u8], signature: &str) -> S3Error {
    Code::SignatureDoesNotMatch
        .because("The signature does not match. Check the secret key, and that no proxy changed the request.")
        .with("AWSAccessKeyId", key_id)
        .with("StringToSign", String::from_utf8_lossy(string_to_sign))
        .with("SignatureProvided", signature)
}
