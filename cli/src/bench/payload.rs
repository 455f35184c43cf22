//! The bytes of each object, computed at memory speed rather than stored.
//!
//! Each 4 KiB page is one random page XORed with a word of its own, so nothing deduplicates.

use md5::digest::Output;
use md5::{Digest, Md5};

pub const PAGE_BYTES: usize = 4096;

pub struct Payload {
    seed: u64,
    pub size: u64,
    noise: Vec<u64>,
}

/// A one-to-one mixing of bits (SplitMix64's).
pub fn scramble(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

impl Payload {
    pub fn new(seed: u64, size: u64) -> Self {
        let noise = (0..PAGE_BYTES as u64 / 8).map(|index| scramble(!seed ^ index)).collect();
        Self { seed, size, noise }
    }

    /// Writes an object's bytes from an offset at which a page starts.
    pub fn fill(&self, object: u64, offset: u64, bytes: &mut [u8]) {
        debug_assert!(offset.is_multiple_of(PAGE_BYTES as u64));
        for (number, page) in (offset / PAGE_BYTES as u64..).zip(bytes.chunks_mut(PAGE_BYTES)) {
            let mask = self.mask(object, number);
            let (words, tail) = page.as_chunks_mut::<8>();
            for (word, noise) in words.iter_mut().zip(&self.noise) {
                *word = (noise ^ mask).to_le_bytes();
            }
            if let Some(noise) = self.noise.get(words.len()) {
                tail.copy_from_slice(&(noise ^ mask).to_le_bytes()[..tail.len()]);
            }
        }
    }

    /// Whether the object has these bytes at this offset.
    pub fn matches(&self, object: u64, mut offset: u64, mut bytes: &[u8]) -> bool {
        if offset + bytes.len() as u64 > self.size {
            return false;
        }
        let mut page = [0; PAGE_BYTES];
        while !bytes.is_empty() {
            let start = (offset % PAGE_BYTES as u64) as usize;
            let (piece, rest) = bytes.split_at(bytes.len().min(PAGE_BYTES - start));
            let expected = &mut page[..start + piece.len()];
            self.fill(object, offset - start as u64, expected);
            if piece != &expected[start..] {
                return false;
            }
            (offset, bytes) = (offset + piece.len() as u64, rest);
        }
        true
    }

    pub fn md5(&self, object: u64) -> u128 {
        u128::from_be_bytes(self.digest::<Md5>(object).into())
    }

    pub fn digest<D: Digest>(&self, object: u64) -> Output<D> {
        let (mut hash, mut page) = (D::new(), [0; PAGE_BYTES]);
        for (offset, length) in self.pieces(PAGE_BYTES) {
            self.fill(object, offset, &mut page[..length]);
            hash.update(&page[..length]);
        }
        hash.finalize()
    }

    /// The offset and length of each piece of an object.
    pub fn pieces(&self, longest: usize) -> impl Iterator<Item = (u64, usize)> + use<> {
        let size = self.size;
        (0..size).step_by(longest).map(move |offset| (offset, (size - offset).min(longest as u64) as usize))
    }

    fn mask(&self, object: u64, page: u64) -> u64 {
        scramble(scramble(self.seed ^ object).wrapping_add(page))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn whole(payload: &Payload, object: u64) -> Vec<u8> {
        let mut bytes = vec![0; payload.size as usize];
        payload.fill(object, 0, &mut bytes);
        bytes
    }

    #[test]
    fn no_word_repeats_within_an_object_or_between_objects() {
        let payload = Payload::new(1, 64 << 10);
        let bytes: Vec<_> = (0..8).flat_map(|object| whole(&payload, object)).collect();
        assert_eq!(bytes.chunks(8).collect::<HashSet<_>>().len(), bytes.len() / 8);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn any_slice_matches_until_a_bit_flips(size in 1..20_000usize, offsets: [prop::sample::Index; 3]) {
            let payload = Payload::new(2, size as u64);
            let mut bytes = whole(&payload, 7);
            prop_assert_eq!(payload.md5(7).to_be_bytes(), <[u8; 16]>::from(Md5::digest(&bytes)));

            let mut offsets = offsets.map(|offset| offset.index(size));
            offsets.sort();
            let [start, flipped, last] = offsets;
            prop_assert!(payload.matches(7, start as u64, &bytes[start..=last]));
            bytes[flipped] ^= 1;
            prop_assert!(!payload.matches(7, start as u64, &bytes[start..=last]));
            prop_assert!(!payload.matches(7, 0, &whole(&Payload::new(2, size as u64 + 1), 7)));
        }
    }
}
