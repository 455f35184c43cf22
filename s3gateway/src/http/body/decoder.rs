//! Streams a body's bytes, and checks its length, signatures and checksums.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::HeaderMap;
use md5::Md5;
use o3_access::signature::{ChunkDecoder, Payload, incomplete};
use o3_access::syntax::{Code, Headers, Result, S3Error};
use o3_proto::Checksum;
use o3_store::{Writer, Written};
use sha2::{Digest, Sha256};

use super::budget::Gathered;
use super::form::FormDecoder;
use super::raw::RawBody;
use crate::http::checksum::{self, Algorithm, Hasher, SDK_ALGORITHM};

pub struct Decoder<'w, 'a> {
    raw: &'w mut RawBody<'a>,
    framing: Framing,
    declared_bytes: Option<u64>,
    max_bytes: u64,
    seen_bytes: u64,
    content_md5: Option<[u8; 16]>,
    hasher: Option<Hasher>,
    expected: Expected,
}

enum Framing {
    Unsigned,
    Signed { hash: Box<Sha256>, expected: [u8; 32] },
    Chunked { decoder: Box<ChunkDecoder>, input: Bytes },
    Form(Box<FormDecoder>),
}

/// Where the client puts the body's checksum.
enum Expected {
    Nowhere,
    InHeader(Vec<u8>),
    InTrailer,
}

impl<'w, 'a> Decoder<'w, 'a> {
    pub(super) fn new(raw: &'w mut RawBody<'a>, payload: Payload, headers: &HeaderMap, max_bytes: u64) -> Result<Self> {
        let (algorithm, expected) = expected_checksum(headers, &payload)?;
        let declared_bytes = match payload {
            Payload::Chunked { .. } => headers.number("x-amz-decoded-content-length")?,
            _ => hyper::body::Body::size_hint(&raw.incoming).exact(),
        };
        if declared_bytes.is_some_and(|bytes| bytes > max_bytes) {
            return Err(too_large(max_bytes));
        }
        let framing = match payload {
            Payload::Unsigned => Framing::Unsigned,
            Payload::Sha256(expected) => Framing::Signed { hash: Box::default(), expected },
            Payload::Chunked { verifier, has_trailer } => {
                Framing::Chunked { decoder: Box::new(ChunkDecoder::new(verifier, has_trailer)), input: Bytes::new() }
            }
        };
        let (content_md5, hasher) = (content_md5(headers)?, algorithm.map(Algorithm::hasher));
        Ok(Self { raw, framing, declared_bytes, max_bytes, seen_bytes: 0, content_md5, hasher, expected })
    }

    pub(super) fn within_form(self, form: Box<FormDecoder>, max_bytes: u64) -> Self {
        Self { framing: Framing::Form(form), declared_bytes: None, max_bytes, ..self }
    }

    pub fn declared_bytes(&self) -> Option<u64> {
        self.declared_bytes
    }

    /// That of the checksum which it computes.
    pub fn algorithm(&self) -> Option<&'static Algorithm> {
        self.hasher.as_ref().map(|hasher| hasher.algorithm)
    }

    /// Computes this checksum even if the client sends none, and refuses another kind.
    pub fn require_checksum(&mut self, required: &'static Algorithm) -> Result<()> {
        let given = self.hasher.get_or_insert_with(|| required.hasher()).algorithm;
        if given == required {
            return Ok(());
        }
        let message =
            format!("Checksum Type mismatch: the upload uses {}, and this part {}.", required.name, given.name);
        Err(Code::InvalidRequest.because(message))
    }

    /// The next bytes. None of them may take effect until `verify` has passed.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(bytes) = self.next_unframed().await? else { return Ok(None) };
        self.seen_bytes += bytes.len() as u64;
        if self.declared_bytes.is_some_and(|declared| self.seen_bytes > declared) {
            return Err(incomplete());
        }
        if self.seen_bytes > self.max_bytes {
            return Err(too_large(self.max_bytes));
        }
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&bytes);
        }
        Ok(Some(bytes))
    }

    async fn next_unframed(&mut self) -> Result<Option<Bytes>> {
        match &mut self.framing {
            Framing::Unsigned => self.raw.next().await,
            Framing::Signed { hash, .. } => Ok(self.raw.next().await?.inspect(|bytes| hash.update(bytes))),
            Framing::Chunked { decoder, input } => loop {
                if let Some(bytes) = decoder.decode(input)? {
                    return Ok(Some(bytes));
                }
                match self.raw.next().await? {
                    Some(bytes) => *input = bytes,
                    None => return Ok(None),
                }
            },
            Framing::Form(form) => loop {
                if let Some(bytes) = form.file() {
                    return Ok(Some(bytes));
                }
                match self.raw.next().await? {
                    Some(bytes) => form.push(&bytes),
                    None => return form.finish().map(|()| None),
                }
            },
        }
    }

    /// Judges a body that has been read to its end, and gives its checksum. The caller has the MD5 already.
    pub fn verify(self, md5: &[u8]) -> Result<Option<Checksum>> {
        let trailer = match self.framing {
            Framing::Signed { hash, expected } if hash.clone().finalize()[..] != expected => {
                return Err(Code::XAmzContentSHA256Mismatch.because("The body does not match x-amz-content-sha256."));
            }
            Framing::Chunked { decoder, .. } => decoder.finish()?,
            _ => None,
        };
        if self.declared_bytes.is_some_and(|declared| self.seen_bytes != declared) {
            return Err(incomplete());
        }
        if self.content_md5.is_some_and(|expected| expected != md5) {
            return Err(Code::BadDigest.because("The Content-MD5 you specified did not match what was received."));
        }
        let checksum = self.hasher.map(Hasher::finish);
        let expected = match (self.expected, trailer, checksum.as_ref().map(Algorithm::of)) {
            (Expected::Nowhere, None, _) => return Ok(checksum),
            (Expected::InHeader(value), None, _) => value,
            (Expected::InTrailer, Some((name, value)), Some(algorithm)) if name == algorithm.header => {
                algorithm.decode(&value)?
            }
            _ => return Err(Code::MalformedTrailerError.because("The trailer is not the one in x-amz-trailer.")),
        };
        match checksum {
            Some(checksum) if checksum.value != expected => Err(checksum::mismatch(&checksum)),
            checksum => Ok(checksum),
        }
    }

    /// Stores the whole body, and verifies it.
    pub async fn receive(mut self, mut writer: Writer) -> Result<Written> {
        while let Some(bytes) = self.next().await? {
            writer.write(bytes).await?;
        }
        let mut written = writer.finish().await?;
        written.summary.checksum = self.verify(written.md5.as_deref().unwrap_or_default())?;
        Ok(written)
    }

    pub(super) async fn collect(mut self) -> Result<Bytes> {
        let (mut body, most_bytes) = (Gathered::default(), self.declared_bytes.unwrap_or(self.max_bytes));
        body.admit(self.declared_bytes.unwrap_or(0), most_bytes)?;
        while let Some(bytes) = self.next().await? {
            body.admit(self.seen_bytes, most_bytes)?;
            body.bytes.extend_from_slice(&bytes);
        }
        self.verify(&Md5::digest(&body))?;
        Ok(Bytes::from_owner(body))
    }
}

fn too_large(max_bytes: u64) -> S3Error {
    Code::EntityTooLarge
        .because(format!("The body may have {max_bytes} bytes at most."))
        .with("MaxSizeAllowed", max_bytes)
}

fn content_md5(headers: &HeaderMap) -> Result<Option<[u8; 16]>> {
    let Some(text) = headers.text("content-md5")? else { return Ok(None) };
    let md5 = BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
    md5.map(Some).ok_or_else(|| Code::InvalidDigest.because("Content-MD5 must be 16 bytes in base64."))
}

fn expected_checksum(headers: &HeaderMap, payload: &Payload) -> Result<(Option<&'static Algorithm>, Expected)> {
    let named = Algorithm::named_by(headers, SDK_ALGORITHM)?;
    let has_trailer = matches!(payload, Payload::Chunked { has_trailer: true, .. });
    match (Algorithm::declared_in(headers)?, headers.text("x-amz-trailer")?) {
        (None, None) if named.is_some() => {
            Err(Code::InvalidRequest.because(format!("{SDK_ALGORITHM} needs its checksum, in a header or a trailer.")))
        }
        (None, None) => Ok((None, Expected::Nowhere)),
        (Some((algorithm, value)), None) => Ok((Some(algorithm), Expected::InHeader(algorithm.decode(value)?))),
        (None, Some(name)) if has_trailer => Ok((Some(Algorithm::with_header(name)?), Expected::InTrailer)),
        (None, Some(_)) => Err(Code::InvalidRequest.because("x-amz-trailer needs a STREAMING-...-TRAILER payload.")),
        (Some(_), Some(_)) => Err(Code::InvalidRequest.because("Send a checksum in a header or a trailer, not both.")),
    }
}
