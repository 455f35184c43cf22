//! How a request's body is sent, and what the signature says of it.

use super::signing::{ChunkVerifier, parse_hash};
use crate::principal::PayloadHash;
use crate::syntax::{Code, Result};

pub const PAYLOAD_HEADER: &str = "x-amz-content-sha256";
pub const UNSIGNED_PAYLOAD: &str = "UNSIGNED-PAYLOAD";
const UNSIGNED_CHUNKS: &str = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
const SIGNED_CHUNKS: &str = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
const SIGNED_CHUNKS_AND_TRAILER: &str = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";

pub enum Payload {
    Unsigned,
    Sha256([u8; 32]),
    Chunked { verifier: Option<Box<ChunkVerifier>>, has_trailer: bool },
}

impl Payload {
    /// Only a request that is signed with Version 4 has a verifier for its chunks.
    pub(super) fn parse(hash: &str, verifier: impl FnOnce() -> Option<ChunkVerifier>) -> Result<Self> {
        let signed_chunks = |has_trailer| match verifier() {
            Some(verifier) => Ok(Self::Chunked { verifier: Some(Box::new(verifier)), has_trailer }),
            None => Err(Code::InvalidRequest.because("Signed chunks need a request signed with AWS4-HMAC-SHA256.")),
        };
        match hash {
            UNSIGNED_PAYLOAD => Ok(Self::Unsigned),
            UNSIGNED_CHUNKS => Ok(Self::Chunked { verifier: None, has_trailer: true }),
            SIGNED_CHUNKS => signed_chunks(false),
            SIGNED_CHUNKS_AND_TRAILER => signed_chunks(true),
            hash => parse_hash(hash).map(Self::Sha256).ok_or_else(|| {
                Code::InvalidArgument
                    .because("x-amz-content-sha256 must be a SHA-256, UNSIGNED-PAYLOAD or a STREAMING- mode.")
            }),
        }
    }

    /// For policies, which cannot go by the header: a presigned URL may be sent with one that was not signed.
    pub(super) fn hash(&self) -> PayloadHash {
        match self {
            Self::Sha256(hash) => PayloadHash::Sha256(*hash),
            Self::Unsigned => PayloadHash::Mode(UNSIGNED_PAYLOAD),
            Self::Chunked { verifier: None, .. } => PayloadHash::Mode(UNSIGNED_CHUNKS),
            Self::Chunked { has_trailer: false, .. } => PayloadHash::Mode(SIGNED_CHUNKS),
            Self::Chunked { has_trailer: true, .. } => PayloadHash::Mode(SIGNED_CHUNKS_AND_TRAILER),
        }
    }
}
