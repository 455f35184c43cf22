//! Runs this API's parsers on any bytes. Each must end without a panic, and within the bounds asserted here.

use http::HeaderMap;
use o3_access::acl;
use o3_proto::{Bucket, CatalogRows, Settings, User, now_ms};

use super::post::Policy;
use super::subresource::Subresource;
use super::{acl_document, lock, range, settings, tags};
use crate::http::FormDecoder;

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
    acl_round_trip(input);
    drop((lock::retention_from_xml(input), lock::hold_from_xml(input)));
    for &(subresource, ..) in Subresource::ALL {
        drop(settings::parse_alone(subresource, input));
    }
}

/// An ACL that is accepted must be accepted again as it is shown, with no more grants.
fn acl_round_trip(input: &[u8]) {
    let user = |name: &str| User { name: name.into(), email: format!("{name}@example.com"), ..User::default() };
    let catalog = &CatalogRows { users: vec![user("ann"), user("bob")], ..CatalogRows::default() }.into();
    let bucket =
        |acl| Bucket { owner: "ann".into(), settings: Some(Settings { acl, ..<_>::default() }), ..<_>::default() };
    let show_again = |document: &[u8]| {
        let read = |owner: &str| acl_document::read(catalog, document, owner);
        let acl = acl::replacement(catalog, &bucket(None), None, &HeaderMap::new(), Some(read)).ok()?;
        Some(acl_document::to_xml(catalog, &bucket(acl), None).finish())
    };
    let Some(shown) = show_again(input) else { return };
    assert!(show_again(&shown).is_some_and(|again| again.len() <= shown.len()));
}
