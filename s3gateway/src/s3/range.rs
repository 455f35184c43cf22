//! Byte ranges, of a GET and of a part's copy.

use std::ops::Range;

use http::header;

use crate::http::{Code, Result, S3Error};

/// The bytes that a `Range` header asks for. One that is malformed, or asks for several ranges, is ignored.
pub fn for_read(text: &str, size: u64) -> Result<Option<Range<u64>>> {
    let range = match bounds(text) {
        Some((Some(first), Some(last))) if first <= last => first..last.saturating_add(1).min(size),
        Some((Some(first), None)) => first..size,
        Some((None, Some(suffix))) => size.saturating_sub(suffix)..size,
        _ => return Ok(None),
    };
    if range.is_empty() { Err(unsatisfiable(text, size)) } else { Ok(Some(range)) }
}

/// `x-amz-copy-source-range` must give both ends, within the object.
pub fn for_copy(text: &str, size: u64) -> Result<Range<u64>> {
    match bounds(text) {
        Some((Some(first), Some(last))) if first <= last && last < size => Ok(first..last + 1),
        Some((Some(first), Some(last))) if first <= last => Err(unsatisfiable(text, size)),
        _ => Err(Code::InvalidArgument.because("x-amz-copy-source-range must have the form bytes=first-last.")),
    }
}

fn bounds(text: &str) -> Option<(Option<u64>, Option<u64>)> {
    let (first, last) = text.strip_prefix("bytes=")?.trim().split_once('-')?;
    let bound = |digits: &str| {
        let number = || (!digits.is_empty()).then(|| digits.parse().unwrap_or(u64::MAX));
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(number)
    };
    Some((bound(first)?, bound(last)?))
}

fn unsatisfiable(text: &str, size: u64) -> S3Error {
    Code::InvalidRange
        .because("The requested range is not satisfiable.")
        .with("RangeRequested", text)
        .with("ActualObjectSize", size)
        .with_header(header::CONTENT_RANGE, format!("bytes */{size}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranges_are_clipped_ignored_or_refused() {
        for (text, expected) in [
            ("bytes=2-4", Ok(Some(2..5))),
            ("bytes=2-", Ok(Some(2..10))),
            ("bytes=-3", Ok(Some(7..10))),
            ("bytes=-30", Ok(Some(0..10))),
            ("bytes=9-99999999999999999999999", Ok(Some(9..10))),
            ("bytes=4-2", Ok(None)),
            ("bytes=0-1,4-5", Ok(None)),
            ("lines=0-1", Ok(None)),
            ("bytes=10-", Err(Code::InvalidRange)),
            ("bytes=-0", Err(Code::InvalidRange)),
        ] {
            assert_eq!(for_read(text, 10).map_err(|error| error.code), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_range_is_never_empty_or_outside(text in "bytes=[0-9]{0,2}9{0,20}[-,+é]{1,2}[0-9]{0,21}", size in 0..99u64) {
            for range in [for_read(&text, size).ok().flatten(), for_copy(&text, size).ok()].into_iter().flatten() {
                prop_assert!(range.start < range.end && range.end <= size);
            }
        }
    }
}
