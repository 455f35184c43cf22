//! Runs this face's parsers on any bytes. Each must end without a panic, and within the bounds asserted here.

use o3_proto::now_ms;

use super::post::Policy;
use super::{lifecycle, lock, range, settings, tags};
use crate::body::FormDecoder;

pub fn range(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for size in [0, 1, 1000, u64::MAX] {
        for range in [range::for_read(&text, size).ok().flatten(), range::for_copy(&text, size).ok()].iter().flatten() {
            assert!(range.start < range.end && range.end <= size);
        }
    }
}

/// The input is a policy's JSON, or a body whose boundary is `xx`, or a content type.
pub fn form(input: &[u8]) {
    let decode = |content_type: &str, piece_bytes| {
        FormDecoder::new(content_type).and_then(|form| form.decode_all(input, piece_bytes)).map_err(|error| error.code)
    };
    let whole = decode("multipart/form-data; boundary=xx", input.len().max(1));
    assert_eq!(whole.as_ref().ok(), decode("multipart/form-data; boundary=xx", 7).as_ref().ok());
    let (fields, file) = whole.unwrap_or_default();
    assert!(file.len() <= input.len());
    drop(decode(&String::from_utf8_lossy(input), 64));
    for policy in [Policy::parse(input), Policy::decode(fields.get("policy").unwrap_or_default())] {
        drop(policy.and_then(|policy| policy.admit(&fields, "bucket", now_ms())));
    }
}

pub fn xml(input: &[u8]) {
    if let Ok(tags) = tags::from_xml(input, tags::MAX_BUCKET_TAGS) {
        assert!(tags.len() <= tags::MAX_BUCKET_TAGS);
    }
    drop((lifecycle::parse(input), lock::retention_from_xml(input), lock::hold_from_xml(input)));
    for parse in settings::plain_parsers() {
        drop(parse(input));
    }
}
