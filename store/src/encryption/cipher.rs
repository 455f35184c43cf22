//! AES-256-GCM on one piece at a time.
//!
//! A piece has a key of its own, derived from its salt, and is cut into segments that are each followed by their tag.
//! A segment's nonce is its number. So no piece depends on another, and om can share, join and cut them with no key.

use std::ops::Range;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, Tag, UnboundKey};
use aws_lc_rs::hmac;
use bytes::{Buf, Bytes, BytesMut};
use o3_datanode::CHUNK_BYTES;
use o3_proto::{ErrorKind, PieceEncryption, Result};

pub const KEY_BYTES: usize = 32;
pub const SALT_BYTES: usize = 16;
const TAG_BYTES: usize = 16;
/// With its tag, a segment is just what one of a block's checksums covers.
pub const SEGMENT_BYTES: usize = CHUNK_BYTES - TAG_BYTES;

/// The key to an object's bytes. The default is for an object that is not encrypted.
#[derive(Clone, Default)]
pub struct Cipher {
    key: Option<Arc<ObjectKey>>,
    /// Not before the upgrade is finalized, since earlier releases cannot read them.
    hides_digests: bool,
}

/// A named key or a customer's.
pub(super) struct ObjectKey {
    secret: Secret,
    /// Empty for a customer's.
    pub name: String,
}

impl ObjectKey {
    const PURPOSE: &str = "digests";

    /// For a few bytes. It gives a new salt, and then one segment.
    pub fn encrypt(&self, plain: BytesMut) -> Bytes {
        let salt = new_salt();
        let segment = self.secret.piece_key(&salt, Self::PURPOSE).encrypt(plain);
        [salt, segment].concat().into()
    }

    pub fn decrypt(&self, stored: &Bytes) -> Result<Bytes> {
        let (salt, segment) = stored.split_at_checked(SALT_BYTES).unwrap_or_default();
        let key = self.secret.piece_key(salt, Self::PURPOSE);
        key.decrypt(stored.slice_ref(segment), 0..segment.len().saturating_sub(TAG_BYTES))
    }

    /// A number that is the same for the same bytes, and says nothing of them. They must be as long as a salt.
    pub fn disguise(&self, bytes: &[u8]) -> u64 {
        self.secret.derive(bytes, "token").as_ref().get_u64()
    }

    /// Stands in for an MD5. It is the same only for the same bytes as the same part of one upload.
    pub fn part_mark(&self, md5: &[u8], upload: u64, number: u32) -> Bytes {
        Bytes::copy_from_slice(&self.secret.derive(md5, &format!("part {upload} {number}")).as_ref()[..md5.len()])
    }
}

/// A key that is used only to derive others.
pub(super) struct Secret(hmac::Key);

impl Secret {
    pub fn new(bytes: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, bytes))
    }

    /// A salt has a fixed length, so no two inputs run together.
    pub fn derive(&self, salt: &[u8], purpose: &str) -> hmac::Tag {
        hmac::sign(&self.0, &[salt, purpose.as_bytes()].concat())
    }

    pub fn piece_key(&self, salt: &[u8], purpose: &str) -> PieceKey {
        let key = UnboundKey::new(&AES_256_GCM, self.derive(salt, purpose).as_ref());
        PieceKey(LessSafeKey::new(key.expect("SHA-256 gives as many bytes as AES-256 takes")))
    }
}

pub(super) fn new_salt() -> Bytes {
    Bytes::copy_from_slice(&rand::random::<[u8; SALT_BYTES]>())
}

impl Cipher {
    const PURPOSE: &str = "piece";

    pub(super) fn new(secret: Secret, name: &str) -> Self {
        Self { key: Some(Arc::new(ObjectKey { secret, name: name.into() })), hides_digests: false }
    }

    pub(super) fn hiding_digests(self, hides_digests: bool) -> Self {
        Self { hides_digests, ..self }
    }

    /// Whether the digests of what it writes are encrypted too.
    pub fn hides_digests(&self) -> bool {
        self.digest_key().is_some()
    }

    pub(super) fn key(&self) -> Option<&ObjectKey> {
        self.key.as_deref()
    }

    /// The key for new digests, if they are to be encrypted.
    pub(super) fn digest_key(&self) -> Option<&ObjectKey> {
        self.key().filter(|_| self.hides_digests)
    }

    pub(crate) fn encrypts(&self) -> bool {
        self.key.is_some()
    }

    pub(crate) fn new_piece(&self) -> Option<(PieceEncryption, PieceKey)> {
        let (secret, salt) = (&self.key()?.secret, new_salt());
        let key = secret.piece_key(&salt, Self::PURPOSE);
        Some((PieceEncryption { salt }, key))
    }

    /// The key of a stored piece, which must be encrypted just if its object is.
    pub(crate) fn key_of(&self, encryption: Option<&PieceEncryption>) -> Result<Option<PieceKey>> {
        match (self.key(), encryption) {
            (None, None) => Ok(None),
            (Some(key), Some(encryption)) => Ok(Some(key.secret.piece_key(&encryption.salt, Self::PURPOSE))),
            _ => Err(ErrorKind::Damaged.because("the stored bytes are not encrypted as their object says")),
        }
    }

    /// The bytes that are stored for a piece of this length.
    pub(crate) fn stored_length(&self, length: usize) -> usize {
        if self.encrypts() { length + length.div_ceil(SEGMENT_BYTES) * TAG_BYTES } else { length }
    }

    /// The longest piece that fits in these whole chunks.
    pub(crate) fn capacity(&self, stored: usize) -> usize {
        if self.encrypts() { stored / CHUNK_BYTES * SEGMENT_BYTES } else { stored }
    }
}

pub struct PieceKey(LessSafeKey);

impl PieceKey {
    pub fn encrypt_segment(&self, number: usize, segment: &mut [u8]) -> Tag {
        let encrypted = self.0.seal_in_place_separate_tag(nonce(number), Aad::empty(), segment);
        encrypted.expect("a segment is far shorter than GCM's limit")
    }

    /// For a piece of one segment.
    pub fn encrypt(&self, mut piece: BytesMut) -> Bytes {
        let tag = self.encrypt_segment(0, &mut piece);
        piece.extend_from_slice(tag.as_ref());
        piece.freeze()
    }

    /// For a piece of one segment.
    pub fn decrypt(&self, stored: Bytes, wanted: Range<usize>) -> Result<Bytes> {
        self.open(stored, wanted).next().unwrap_or(Ok(Bytes::new()))
    }

    /// Decrypts a range in place. `stored` has the piece's bytes from the start of [`stored_range`].
    /// It gives what is wanted of each segment, once its tag has been checked.
    pub fn open(&self, stored: Bytes, mut wanted: Range<usize>) -> impl Iterator<Item = Result<Bytes>> {
        let mut stored = BytesMut::from(stored);
        std::iter::from_fn(move || {
            if wanted.is_empty() {
                return None;
            }
            let (number, skip) = (wanted.start / SEGMENT_BYTES, wanted.start % SEGMENT_BYTES);
            let end = SEGMENT_BYTES.min(skip + wanted.len());
            wanted.start += end - skip;
            let mut segment = stored.split_to(CHUNK_BYTES.min(stored.len()));
            if !self.0.open_in_place(nonce(number), Aad::empty(), &mut segment).is_ok_and(|plain| plain.len() >= end) {
                return Some(Err(ErrorKind::Damaged.because("the encrypted bytes are not those that were stored")));
            }
            segment.truncate(end);
            segment.advance(skip);
            Some(Ok(segment.freeze()))
        })
    }
}

fn nonce(segment: usize) -> Nonce {
    Nonce::from(&[0, 0, segment as u32])
}

/// The stored bytes of the segments that hold a range of a piece.
pub fn stored_range(wanted: &Range<usize>, stored_length: usize) -> Range<usize> {
    wanted.start / SEGMENT_BYTES * CHUNK_BYTES..stored_length.min(wanted.end.div_ceil(SEGMENT_BYTES) * CHUNK_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cipher(byte: u8) -> Cipher {
        Cipher::new(Secret::new(&[byte; KEY_BYTES]), "")
    }

    fn encrypt(plain: &[u8]) -> (PieceEncryption, Vec<u8>) {
        let ((encryption, key), mut stored) = (cipher(1).new_piece().unwrap(), Vec::new());
        for (number, mut segment) in plain.chunks(SEGMENT_BYTES).map(<[u8]>::to_vec).enumerate() {
            let tag = key.encrypt_segment(number, &mut segment);
            stored.extend([&segment, tag.as_ref()].concat());
        }
        (encryption, stored)
    }

    fn open(cipher: &Cipher, encryption: &PieceEncryption, stored: &[u8], wanted: Range<usize>) -> Result<Vec<u8>> {
        let needed = Bytes::copy_from_slice(&stored[stored_range(&wanted, stored.len())]);
        Ok(cipher.key_of(Some(encryption))?.unwrap().open(needed, wanted).collect::<Result<Vec<_>>>()?.concat())
    }

    #[test]
    fn a_range_opens_from_the_segments_that_hold_it() {
        let plain: Vec<u8> = (0..2 * SEGMENT_BYTES + 5).map(|at| (at % 251) as u8).collect();
        let (encryption, stored) = encrypt(&plain);
        assert_eq!(stored.len(), cipher(1).stored_length(plain.len()));
        let edges = [0, 1, SEGMENT_BYTES - 1, SEGMENT_BYTES, SEGMENT_BYTES + 1, 2 * SEGMENT_BYTES, plain.len()];
        for (at, &start) in edges.iter().enumerate() {
            for &end in &edges[at + 1..] {
                assert!(
                    open(&cipher(1), &encryption, &stored, start..end).unwrap() == plain[start..end],
                    "{start}..{end}"
                );
            }
        }
        assert_eq!(stored_range(&(SEGMENT_BYTES..SEGMENT_BYTES + 1), stored.len()), CHUNK_BYTES..2 * CHUNK_BYTES);
    }

    #[test]
    fn any_change_or_other_key_is_noticed() {
        let plain = vec![7; 2 * SEGMENT_BYTES];
        let ((encryption, stored), (other_encryption, other_stored)) = (encrypt(&plain), encrypt(&plain));
        assert!(stored != other_stored);
        let (mut flipped, mut swapped) = (stored.clone(), stored.clone());
        flipped[CHUNK_BYTES + 9] ^= 1;
        swapped.rotate_left(CHUNK_BYTES);
        for (key, encryption, stored) in [
            (2, &encryption, &stored[..]),
            (1, &other_encryption, &stored),
            (1, &encryption, &flipped),
            (1, &encryption, &swapped),
            (1, &encryption, &stored[..CHUNK_BYTES]),
        ] {
            assert!(open(&cipher(key), encryption, stored, 0..plain.len()).unwrap_err().is(ErrorKind::Damaged));
        }
        assert!(cipher(1).key_of(None).is_err() && Cipher::default().key_of(Some(&encryption)).is_err());
    }
}
