//! The spellings of time that S3 uses. Clients see whole seconds everywhere, so that a listing agrees with a HEAD.

use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::{rfc2822, temporal};
use jiff::tz::Offset;

/// The end of the year 9999. An HTTP date can say nothing later.
const LAST_HTTP_MS: u64 = 253_402_300_799_000;
const ISO: temporal::DateTimePrinter = temporal::DateTimePrinter::new().precision(Some(3));

/// `Sun, 06 Nov 1994 08:49:37 GMT`
pub fn http_date(ms: u64) -> String {
    httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(ms.min(LAST_HTTP_MS)))
}

/// Appends `1994-11-06T08:49:37.000Z`.
pub fn push_iso_date(out: &mut Vec<u8>, ms: u64) {
    ISO.print_timestamp(&timestamp(ms / 1000), out).expect("a vector takes any bytes");
}

/// With its milliseconds, for a time that a client gave and will compare.
pub fn precise_iso_date(ms: u64) -> String {
    ISO.timestamp_to_string(&Timestamp::from_millisecond(ms as i64).unwrap_or(Timestamp::MAX))
}

/// `1994-11-06T08:49:37Z`
pub fn short_iso_date(ms: u64) -> String {
    timestamp(ms / 1000).to_string()
}

/// Milliseconds since 1970, from an ISO 8601 time with its offset.
pub fn parse_iso_ms(text: &str) -> Option<u64> {
    text.trim().parse::<Timestamp>().ok()?.as_millisecond().try_into().ok()
}

/// `19941106T084937Z`
pub fn amz_date(seconds: u64) -> String {
    timestamp(seconds).strftime("%Y%m%dT%H%M%SZ").to_string()
}

fn timestamp(seconds: u64) -> Timestamp {
    Timestamp::from_second(seconds as i64).unwrap_or(Timestamp::MAX)
}

/// Seconds since 1970, from an HTTP, e-mail or ISO 8601 date.
pub fn parse_date(text: &str) -> Option<i64> {
    if let Ok(time) = httpdate::parse_http_date(text) {
        return Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs() as i64);
    }
    let time = rfc2822::DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text).or_else(|_| text.parse());
    Some(time.ok()?.as_second())
}

/// Seconds since 1970, from `19941106T084937Z`.
pub fn parse_amz_date(text: &str) -> Option<u64> {
    let text: &[u8; 16] = text.as_bytes().try_into().ok()?;
    let pair = |at: usize| {
        let (tens, ones) = (text[at], text[at + 1]);
        (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| ((tens - b'0') * 10 + (ones - b'0')) as i8)
    };
    if (text[8], text[15]) != (b'T', b'Z') {
        return None;
    }
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    let time = DateTime::new(year, pair(4)?, pair(6)?, pair(9)?, pair(11)?, pair(13)?, 0).ok()?;
    Offset::UTC.to_timestamp(time).ok()?.as_second().try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn impossible_dates_are_refused() {
        for bad in ["20230229T000000Z", "20230101T240000Z", "20230101 000000Z", "19691231T235959Z", "2023", ""] {
            assert_eq!(parse_amz_date(bad), None, "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_spelling_reads_back_in_whole_seconds(ms in 0..200_000_000_000_000u64) {
            let mut iso = Vec::new();
            push_iso_date(&mut iso, ms);
            prop_assert!(iso.ends_with(b".000Z"));
            prop_assert_eq!(parse_date(str::from_utf8(&iso).unwrap()), Some(ms as i64 / 1000));
            prop_assert_eq!(parse_date(&http_date(ms)), Some(ms as i64 / 1000));
            prop_assert_eq!(parse_amz_date(&amz_date(ms / 1000)), Some(ms / 1000));
        }

        #[test]
        fn what_is_accepted_is_spelt_exactly(text in "[0-9]{4}[01][0-9][0-3é][0-9]T[0-5+]{6}Z|\\PC{0,20}") {
            if let Some(seconds) = parse_amz_date(&text) {
                prop_assert_eq!(amz_date(seconds), text);
            }
        }
    }
}
