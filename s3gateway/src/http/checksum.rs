//! ETags, and the `x-amz-checksum-*` algorithms.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use crc_fast::CrcAlgorithm;
use http::HeaderMap;
use o3_access::syntax::{Code, Headers, Result, S3Error, push_hex};
use o3_proto::{Checksum, ChecksumAlgorithm, Summary};
use sha2::Digest;
use sha2::digest::DynDigest;
use xxhash_rust::xxh3::Xxh3Default;
use xxhash_rust::xxh64::Xxh64;

use super::reply::Reply;
use super::xml::Xml;

/// Names the algorithm of a checksum that the request has elsewhere.
pub const SDK_ALGORITHM: &str = "x-amz-sdk-checksum-algorithm";

#[derive(Debug, PartialEq, Eq)]
pub struct Algorithm {
    pub id: ChecksumAlgorithm,
    pub name: &'static str,
    pub header: &'static str,
    pub element: &'static str,
    bytes: usize,
}

macro_rules! algorithms {
    ($($id:ident $name:literal $lower_case:literal $bytes:literal,)*) => {
        pub static ALGORITHMS: &[Algorithm] = &[$(Algorithm {
            id: ChecksumAlgorithm::$id,
            name: $name,
            header: concat!("x-amz-checksum-", $lower_case),
            element: concat!("Checksum", $name),
            bytes: $bytes,
        },)*];
    };
}

// In the order of their ids.
algorithms! {
    Crc32 "CRC32" "crc32" 4,
    Crc32c "CRC32C" "crc32c" 4,
    Crc64nvme "CRC64NVME" "crc64nvme" 8,
    Sha1 "SHA1" "sha1" 20,
    Sha256 "SHA256" "sha256" 32,
    Sha512 "SHA512" "sha512" 64,
    Md5 "MD5" "md5" 16,
    Xxhash64 "XXHASH64" "xxhash64" 8,
    Xxhash3 "XXHASH3" "xxhash3" 8,
    Xxhash128 "XXHASH128" "xxhash128" 16,
}

impl Algorithm {
    pub fn of(checksum: &Checksum) -> &'static Self {
        &ALGORITHMS[checksum.algorithm() as usize]
    }

    /// The algorithm that a header such as `x-amz-checksum-algorithm` names.
    pub fn named_by(headers: &HeaderMap, header: &str) -> Result<Option<&'static Self>> {
        let Some(name) = headers.text(header)? else { return Ok(None) };
        let found = ALGORITHMS.iter().find(|algorithm| algorithm.name.eq_ignore_ascii_case(name));
        found.map(Some).ok_or_else(|| Code::InvalidRequest.because(format!("{name:?} is not a checksum algorithm.")))
    }

    /// The algorithm whose value a header of this name holds.
    pub fn with_header(header: &str) -> Result<&'static Self> {
        let found = ALGORITHMS.iter().find(|algorithm| algorithm.header.eq_ignore_ascii_case(header));
        found.ok_or_else(|| Code::InvalidRequest.because(format!("{header:?} is not a known checksum.")))
    }

    /// The one checksum among the headers, if any.
    pub fn declared_in(headers: &HeaderMap) -> Result<Option<(&'static Self, &str)>> {
        let mut names = headers.keys().map(|name| name.as_str()).filter(|name| {
            name.strip_prefix("x-amz-checksum-").is_some_and(|rest| !matches!(rest, "algorithm" | "mode" | "type"))
        });
        let Some(name) = names.next() else { return Ok(None) };
        if names.next().is_some() {
            return Err(Code::InvalidRequest.because("Expecting a single x-amz-checksum- header."));
        }
        Ok(Some((Self::with_header(name)?, headers.text(name)?.unwrap_or_default())))
    }

    pub fn decode(&self, text: &str) -> Result<Vec<u8>> {
        let value = BASE64_STANDARD.decode(text).ok().filter(|value| value.len() == self.bytes);
        value.ok_or_else(|| Code::BadDigest.because(format!("{} must be {} bytes in base64.", self.header, self.bytes)))
    }

    /// A CRC of the whole follows from the CRCs of its parts. No other checksum does.
    pub fn crc(&self) -> Option<CrcAlgorithm> {
        match self.id {
            ChecksumAlgorithm::Crc32 => Some(CrcAlgorithm::Crc32IsoHdlc),
            ChecksumAlgorithm::Crc32c => Some(CrcAlgorithm::Crc32Iscsi),
            ChecksumAlgorithm::Crc64nvme => Some(CrcAlgorithm::Crc64Nvme),
            _ => None,
        }
    }

    pub fn hasher(&'static self) -> Hasher {
        let state = match (self.crc(), self.id) {
            (Some(crc), _) => State::Crc(Box::new(crc_fast::Digest::new(crc))),
            (_, ChecksumAlgorithm::Sha1) => State::Digest(Box::new(sha1::Sha1::new())),
            (_, ChecksumAlgorithm::Sha256) => State::Digest(Box::new(sha2::Sha256::new())),
            (_, ChecksumAlgorithm::Sha512) => State::Digest(Box::new(sha2::Sha512::new())),
            (_, ChecksumAlgorithm::Md5) => State::Digest(Box::new(md5::Md5::new())),
            (_, ChecksumAlgorithm::Xxhash64) => State::Xxh64(Box::new(Xxh64::new(0))),
            _ => State::Xxh3(Box::default()),
        };
        Hasher { algorithm: self, state }
    }

    /// A full-object checksum whose value is a number.
    pub fn with_number(&self, number: impl Into<u128>) -> Checksum {
        self.with_value(Bytes::copy_from_slice(&number.into().to_be_bytes()[16 - self.bytes..]))
    }

    fn with_value(&self, value: Bytes) -> Checksum {
        Checksum { algorithm: self.id.into(), composite: false, value }
    }
}

pub struct Hasher {
    pub algorithm: &'static Algorithm,
    state: State,
}

enum State {
    Crc(Box<crc_fast::Digest>),
    Digest(Box<dyn DynDigest + Send>),
    Xxh64(Box<Xxh64>),
    Xxh3(Box<Xxh3Default>),
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.state {
            State::Crc(state) => crc_fast::Digest::update(state, bytes),
            State::Digest(state) => state.update(bytes),
            State::Xxh64(state) => state.update(bytes),
            State::Xxh3(state) => state.update(bytes),
        }
    }

    pub fn finish(self) -> Checksum {
        let algorithm = self.algorithm;
        match self.state {
            State::Crc(state) => algorithm.with_number(crc_fast::Digest::finalize(&state)),
            State::Digest(state) => algorithm.with_value(state.finalize().into()),
            State::Xxh64(state) => algorithm.with_number(state.digest()),
            State::Xxh3(state) if algorithm.bytes == 8 => algorithm.with_number(state.digest()),
            State::Xxh3(state) => algorithm.with_number(state.digest128()),
        }
    }
}

/// Whether a client's text is this checksum's value.
pub fn has_value(checksum: &Checksum, text: &str) -> bool {
    BASE64_STANDARD.decode(text.trim()).is_ok_and(|value| value == checksum.value)
}

pub fn mismatch(checksum: &Checksum) -> S3Error {
    let name = Algorithm::of(checksum).name;
    Code::BadDigest.because(format!("The {name} you specified did not match the calculated checksum."))
}

pub fn type_name(checksum: &Checksum) -> &'static str {
    if checksum.composite { "COMPOSITE" } else { "FULL_OBJECT" }
}

/// Whether `x-amz-checksum-type` asks for a composite checksum, if it is there.
pub fn wants_composite(headers: &HeaderMap) -> Result<Option<bool>> {
    match headers.text("x-amz-checksum-type")? {
        None => Ok(None),
        Some("COMPOSITE") => Ok(Some(true)),
        Some("FULL_OBJECT") => Ok(Some(false)),
        Some(_) => Err(Code::InvalidRequest.because("x-amz-checksum-type must be COMPOSITE or FULL_OBJECT.")),
    }
}

/// Without its key, an encrypted checksum is left out.
fn known(summary: &Summary) -> Option<&Checksum> {
    summary.checksum.as_ref().filter(|_| !summary.hides_digests())
}

fn value_text(checksum: &Checksum, summary: &Summary) -> String {
    let value = BASE64_STANDARD.encode(&checksum.value);
    if checksum.composite { format!("{value}-{}", summary.part_count) } else { value }
}

impl Reply {
    pub fn set_etag(&mut self, summary: &Summary) -> &mut Self {
        let mut etag = Vec::with_capacity(40);
        etag.push(b'"');
        push_etag(&mut etag, summary);
        etag.push(b'"');
        self.set(http::header::ETAG, etag.as_slice())
    }

    pub fn set_checksum(&mut self, summary: &Summary) -> &mut Self {
        let Some(checksum) = known(summary) else { return self };
        self.set(Algorithm::of(checksum).header, value_text(checksum, summary))
    }

    pub fn set_checksum_type(&mut self, checksum: Option<&Checksum>) -> &mut Self {
        let Some(checksum) = checksum else { return self };
        self.set("x-amz-checksum-type", http::HeaderValue::from_static(type_name(checksum)))
    }
}

impl Xml {
    pub fn etag(&mut self, summary: &Summary) -> &mut Self {
        self.markup("<ETag>&quot;");
        push_etag(&mut self.out, summary);
        self.markup("&quot;</ETag>")
    }

    pub fn checksum(&mut self, summary: &Summary) -> &mut Self {
        let Some(checksum) = known(summary) else { return self };
        self.plain(Algorithm::of(checksum).element, &value_text(checksum, summary))
    }

    pub fn checksum_type(&mut self, checksum: Option<&Checksum>) -> &mut Self {
        let Some(checksum) = checksum else { return self };
        self.plain("ChecksumType", type_name(checksum))
    }

    pub fn checksum_algorithm_and_type(&mut self, checksum: Option<&Checksum>) -> &mut Self {
        let Some(checksum) = checksum else { return self };
        self.plain("ChecksumAlgorithm", Algorithm::of(checksum).name).plain("ChecksumType", type_name(checksum))
    }
}

/// Appends what `Summary::etag` returns, without allocating.
pub fn push_etag(out: &mut Vec<u8>, summary: &Summary) {
    push_hex(out, &summary.md5);
    if summary.part_count > 0 {
        out.push(b'-');
        out.extend_from_slice(itoa::Buffer::new().format(summary.part_count).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_algorithm_gives_its_published_value() {
        let cases = [
            ("123456789", "cbf43926"),
            ("123456789", "e3069283"),
            ("123456789", "ae8b14860a799888"),
            ("abc", "a9993e364706816aba3e25717850c26c9cd0d89d"),
            ("abc", "ba7816bf8f01cfea414140de5dae2223"),
            ("abc", "ddaf35a193617abacc417349ae204131"),
            ("abc", "900150983cd24fb0d6963f7d28e17f72"),
            ("", "ef46db3751d8e999"),
            ("", "2d06800538d394c2"),
            ("", "99aa06d3014798d86001c324468d497f"),
        ];
        assert_eq!(cases.len(), ALGORITHMS.len());
        for (algorithm, (input, start)) in ALGORITHMS.iter().zip(cases) {
            let mut hasher = algorithm.hasher();
            input.as_bytes().chunks(2).for_each(|chunk| hasher.update(chunk));
            let checksum = hasher.finish();
            assert_eq!(Algorithm::of(&checksum), algorithm);
            assert_eq!(checksum.value.len(), algorithm.bytes);
            assert!(hex::encode(&checksum.value).starts_with(start), "{}", algorithm.name);
        }
    }
}
