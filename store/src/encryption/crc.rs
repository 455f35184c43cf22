//! Joins CRC32Cs. `crc_fast` builds matrices for each join, which is too slow for every entry of a listing.

/// A polynomial has its lowest power in its highest bit.
const MODULUS: u32 = 0x82f6_3b78;
const X_TO_THE_8: u32 = 1 << 23;

/// What 1, 2, 4 and so on more bytes multiply a CRC by.
const SHIFTS: [u32; 64] = {
    let (mut shifts, mut bit) = ([X_TO_THE_8; 64], 1);
    while bit < shifts.len() {
        shifts[bit] = multiply(shifts[bit - 1], shifts[bit - 1]);
        bit += 1;
    }
    shifts
};

const fn multiply(mut left: u32, mut right: u32) -> u32 {
    let mut product = 0;
    while left != 0 {
        product ^= (left >> 31) * right;
        (left, right) = (left << 1, (right >> 1) ^ ((right & 1) * MODULUS));
    }
    product
}

/// The CRC32C of some bytes that are followed by others.
pub fn join_crcs(head: u32, tail: u32, tail_bytes: u64) -> u32 {
    let bits = (0..SHIFTS.len()).filter(|bit| (tail_bytes >> bit) & 1 == 1);
    bits.fold(head, |crc, bit| multiply(crc, SHIFTS[bit])) ^ tail
}

#[cfg(test)]
mod tests {
    use crc_fast::{CrcAlgorithm, checksum_combine};

    use super::*;

    #[test]
    fn it_agrees_with_the_library() {
        for bytes in [1, 2, 255, 4097, (1 << 31) - 1, 5 << 40] {
            let expected = checksum_combine(CrcAlgorithm::Crc32Iscsi, 0xdead_beef, 0x1234_5678, bytes);
            assert_eq!(u64::from(join_crcs(0xdead_beef, 0x1234_5678, bytes)), expected, "{bytes}");
        }
    }
}
