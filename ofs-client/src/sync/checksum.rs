//! The checksums that a store gives for an object, and the check of bytes against one.

use std::collections::VecDeque;

use base64::prelude::{BASE64_STANDARD, Engine};
use crc_fast::CrcAlgorithm::{self, Crc32Iscsi, Crc32IsoHdlc, Crc64Nvme};
use http::HeaderMap;
use md5::{Digest, Md5};

#[derive(Clone, Debug, PartialEq)]
pub enum Checksum {
    Crc(CrcAlgorithm, u64),
    /// With the sizes of the parts, if it is a multipart upload's.
    Etag(String, VecDeque<u64>),
}

pub enum Verifier {
    Crc(crc_fast::Digest, u64),
    Etag { wanted: String, part: Md5, parts_left: VecDeque<u64>, of_parts: Md5 },
}

impl Checksum {
    /// A CRC of the whole object, if the reply has one.
    pub fn crc_in(headers: &HeaderMap) -> Option<Self> {
        if let Some(ours) = text(headers, "x-o3-crc32c") {
            return Some(Self::Crc(Crc32Iscsi, u64::from_str_radix(ours, 16).ok()?));
        }
        let is_multipart = text(headers, "etag").is_some_and(|etag| etag.contains('-'));
        if is_multipart && text(headers, "x-amz-checksum-type") != Some("FULL_OBJECT") {
            return None;
        }
        let names = ["x-amz-checksum-crc64nvme", "x-amz-checksum-crc32c", "x-amz-checksum-crc32"];
        names.into_iter().zip([Crc64Nvme, Crc32Iscsi, Crc32IsoHdlc]).find_map(|(name, algorithm)| {
            let bytes = BASE64_STANDARD.decode(text(headers, name)?).ok()?;
            Some(Self::Crc(algorithm, bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))))
        })
    }

    pub fn md5(etag: &str) -> Option<Self> {
        let is_md5 = etag.len() == 32 && etag.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_md5.then(|| Self::Etag(etag.into(), VecDeque::new()))
    }
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Verifier {
    pub fn new(checksum: Checksum) -> Self {
        match checksum {
            Checksum::Crc(algorithm, wanted) => Self::Crc(crc_fast::Digest::new(algorithm), wanted),
            Checksum::Etag(wanted, parts_left) => {
                Self::Etag { wanted, part: Md5::new(), parts_left, of_parts: Md5::new() }
            }
        }
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        match self {
            Self::Crc(digest, _) => crc_fast::Digest::update(digest, bytes),
            Self::Etag { part, parts_left, of_parts, .. } => {
                while let Some(left) = parts_left.pop_front_if(|left| *left <= bytes.len() as u64) {
                    let (end, rest) = bytes.split_at(left as usize);
                    of_parts.update(std::mem::take(part).chain_update(end).finalize());
                    bytes = rest;
                }
                part.update(bytes);
                if let Some(left) = parts_left.front_mut() {
                    *left -= bytes.len() as u64;
                }
            }
        }
    }

    pub fn matches(self) -> bool {
        match self {
            Self::Crc(digest, wanted) => crc_fast::Digest::finalize(&digest) == wanted,
            Self::Etag { wanted, part, of_parts, .. } => {
                let (wanted, digest) = wanted.split_once('-').map_or((&*wanted, part), |(hex, _)| (hex, of_parts));
                u128::from_str_radix(wanted, 16) == Ok(u128::from_be_bytes(digest.finalize().into()))
            }
        }
    }
}

/// For names and state files, not for secrets.
pub fn short_hash(parts: &[&str]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(parts.join("\0").as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multipart_etag_is_checked_however_the_bytes_are_cut() {
        let bytes = b"0123456789";
        let of_parts = [&bytes[..4], &bytes[4..7], &bytes[7..]].map(Md5::digest).concat();
        let etag = format!("{:032x}-3", u128::from_be_bytes(Md5::digest(of_parts).into()));
        for (parts, is_right) in [([4, 3, 3], true), ([3, 4, 3], false)] {
            for step in 1..=bytes.len() {
                let mut verifier = Verifier::new(Checksum::Etag(etag.clone(), parts.into()));
                bytes.chunks(step).for_each(|chunk| verifier.update(chunk));
                assert_eq!(verifier.matches(), is_right);
            }
        }
    }
}
