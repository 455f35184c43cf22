//! AWS's own signer signs, and the verifier has to agree with it.

use std::time::{Duration, UNIX_EPOCH};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};
use o3_proto::AccessKey;
use proptest::collection::btree_map;
use proptest::prelude::*;

use super::chunked::ChunkDecoder;
use super::*;
use crate::syntax::S3Error;

const NOW: u64 = 1_700_000_000;
const SECRET: &str = "a/secret+key";
const LIFETIME: u64 = 3600;

fn with_params<S: Default, T>(settings: S, use_them: impl FnOnce(v4::SigningParams<S>) -> T) -> T {
    let identity = Credentials::new("KEY", SECRET, None, None, "test").into();
    let params = v4::SigningParams::builder().identity(&identity).region("any-region").name("s3");
    use_them(params.time(UNIX_EPOCH + Duration::from_secs(NOW)).settings(settings).build().unwrap())
}

/// A signed PUT, and its signature.
fn sign_put(target: &str, headers: &[(&str, &str)], body: SignableBody, presign: bool) -> (Parts, String) {
    let mut settings = SigningSettings::default();
    settings.percent_encoding_mode = PercentEncodingMode::Single;
    settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    if presign {
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(Duration::from_secs(LIFETIME));
    } else {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    }
    let uri = format!("http://localhost:9878{target}");
    let builder = Request::put(&uri).header("host", "localhost:9878");
    let mut request =
        headers.iter().fold(builder, |request, &(name, value)| request.header(name, value)).body(()).unwrap();
    let signable = SignableRequest::new("PUT", &uri, headers.iter().copied(), body).unwrap();
    let (instructions, signature) =
        with_params(settings, |params| sign(signable, &params.into()).unwrap().into_parts());
    instructions.apply_to_request_http1x(&mut request);
    (request.into_parts().0, signature)
}

fn signed(presign: bool) -> Parts {
    sign_put("/b/k?a=1", &[("x-amz-meta-a", "1")], SignableBody::UnsignedPayload, presign).0
}

fn verify_with(verifier: &Verifier, head: &Parts, secret: &str, now: u64) -> Result<Payload, S3Error> {
    let key = AccessKey { id: "KEY".into(), secret: secret.into(), ..AccessKey::default() };
    let query = Query::parse(head.uri.query().unwrap_or_default())?;
    let verified = verifier.verify(head, &query, Audience::Native, &|id| (id == key.id).then_some(&key), now * 1000)?;
    assert!(verified.identity.is_some());
    Ok(verified.payload)
}

fn refusal(head: &Parts, now: u64) -> Option<Code> {
    verify_with(&Verifier::default(), head, SECRET, now).err().map(|error| error.code)
}

fn set(head: &mut Parts, name: &'static str, value: &str) {
    head.headers.insert(name, value.as_bytes().try_into().unwrap());
}

fn edit_uri(head: &mut Parts, from: &str, to: &str) {
    head.uri = head.uri.to_string().replace(from, to).parse().unwrap();
}

#[test]
fn any_change_to_what_was_signed_is_refused() {
    let changes: [fn(&mut Parts); 7] = [
        |head| head.method = Method::DELETE,
        |head| edit_uri(head, "/b/k", "/b/k/"),
        |head| edit_uri(head, "a=1", "a=2"),
        |head| edit_uri(head, "a=1", "a=1&acl"),
        |head| set(head, "host", "b.localhost:9878"),
        |head| set(head, "x-amz-meta-a", "2"),
        |head| set(head, "x-amz-content-sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"),
    ];
    for presign in [false, true] {
        assert_eq!(refusal(&signed(presign), NOW), None);
        for change in changes {
            let mut head = signed(presign);
            change(&mut head);
            assert_eq!(refusal(&head, NOW), Some(Code::SignatureDoesNotMatch), "{head:?}");
        }
        let mut head = signed(presign);
        set(&mut head, "x-amz-copy-source", "other/key");
        assert_eq!(refusal(&head, NOW), Some(Code::AccessDenied));
    }
}

#[test]
fn signatures_hold_only_for_their_time() {
    for (presign, now, expected) in [
        (false, NOW + 900, None),
        (false, NOW + 901, Some(Code::RequestTimeTooSkewed)),
        (false, NOW - 901, Some(Code::RequestTimeTooSkewed)),
        (true, NOW + LIFETIME - 1, None),
        (true, NOW + LIFETIME, Some(Code::AccessDenied)),
        (true, NOW - 901, Some(Code::AccessDenied)),
    ] {
        assert_eq!(refusal(&signed(presign), now), expected, "{presign} {now}");
    }
}

#[test]
fn a_scope_with_further_steps_is_malformed() {
    let mut head = signed(false);
    let longer = head.headers["authorization"].to_str().unwrap().replace("/any-region/", "/any/region/");
    set(&mut head, "authorization", &longer);
    assert_eq!(refusal(&head, NOW), Some(Code::AuthorizationHeaderMalformed));
}

#[test]
fn a_cached_signing_key_does_not_outlive_its_secret() {
    let verifier = Verifier::default();
    assert!(verify_with(&verifier, &signed(false), SECRET, NOW).is_ok());
    let error = verify_with(&verifier, &signed(false), "a new secret", NOW).err().unwrap();
    assert_eq!(error.code, Code::SignatureDoesNotMatch);
    assert!(format!("{error:?}").contains(r"PUT\n/b/k\na=1\nhost:localhost:9878\n"), "{error:?}");
}

#[test]
fn a_path_verifies_whether_or_not_a_proxy_respells_it() {
    let mut head = sign_put("/b/a%3Db%2B", &[], SignableBody::UnsignedPayload, false).0;
    edit_uri(&mut head, "%3Db%2B", "=b+");
    assert_eq!(refusal(&head, NOW), None);
    assert_eq!(refusal(&sign_put("/b/a=b+", &[], SignableBody::UnsignedPayload, false).0, NOW), None);
}

#[test]
fn a_temporary_key_holds_only_for_its_time() {
    let parent = AccessKey { id: "KEY".into(), secret: SECRET.into(), ..AccessKey::default() };
    let token = SessionToken { parent_key: "KEY".into(), expires_ms: 1000, ..SessionToken::default() }.token();
    let key = TemporaryKey::derive(&parent, &token);
    let find = |now_ms| Credential::find(&|_| Some(&parent), &key.id, Some(&token), now_ms);
    assert_eq!(find(999).unwrap().secret(), key.secret);
    assert_eq!(find(1000).err().map(|error| error.code), Some(Code::ExpiredToken));
}

/// A request with signed chunks, and the frames of its body.
fn chunked(chunks: &[&'static str], trailer: Option<(&'static str, &'static str)>) -> (Parts, Vec<String>) {
    let mode = format!("STREAMING-AWS4-HMAC-SHA256-PAYLOAD{}", if trailer.is_some() { "-TRAILER" } else { "" });
    let (head, mut signature) = sign_put("/b/k", &[], SignableBody::Precomputed(mode), false);
    let mut frames = Vec::new();
    for &chunk in chunks.iter().chain(&[""]) {
        signature =
            with_params((), |params| v4::sign_chunk(&Bytes::from(chunk), &signature, &params).unwrap().into_parts().1);
        let end = if chunk.is_empty() { "" } else { "\r\n" };
        frames.push(format!("{:x};chunk-signature={signature}\r\n{chunk}{end}", chunk.len()));
    }
    if let Some((name, value)) = trailer {
        let headers = HeaderMap::from_iter([(HeaderName::from_static(name), HeaderValue::from_static(value))]);
        let headers = headers.try_into().unwrap();
        signature = with_params((), |params| v4::sign_trailer(&headers, &signature, &params).unwrap().into_parts().1);
        frames.push(format!("{name}:{value}\r\nx-amz-trailer-signature:{signature}\r\n"));
    }
    frames.push("\r\n".into());
    (head, frames)
}

fn unchunk(head: &Parts, body: &str) -> Result<Vec<u8>, Code> {
    let Ok(Payload::Chunked { verifier, has_trailer }) = verify_with(&Verifier::default(), head, SECRET, NOW) else {
        panic!("the request does not verify as chunked");
    };
    Ok(ChunkDecoder::new(verifier, has_trailer).decode_all(body.as_bytes(), 5)?.0)
}

#[test]
fn signed_chunks_cannot_be_changed_moved_or_cut() {
    for trailer in [None, Some(("x-amz-checksum-crc32", "sum="))] {
        let (head, mut frames) = chunked(&["one", "two"], trailer);
        assert_eq!(unchunk(&head, &frames.concat()), Ok(b"onetwo".to_vec()));
        assert_eq!(unchunk(&head, &frames.concat().replace("two", "owt")), Err(Code::SignatureDoesNotMatch));
        assert_eq!(unchunk(&head, &frames[..2].concat()), Err(Code::IncompleteBody));
        assert_eq!(unchunk(&head, &(frames[..2].concat() + "0\r\n\r\n")), Err(Code::SignatureDoesNotMatch));
        if trailer.is_some() {
            assert_eq!(unchunk(&head, &frames.concat().replace("sum=", "mus=")), Err(Code::SignatureDoesNotMatch));
            assert_eq!(unchunk(&head, &frames[..3].concat()), Err(Code::SignatureDoesNotMatch));
        }
        frames.swap(0, 1);
        assert_eq!(unchunk(&head, &frames.concat()), Err(Code::SignatureDoesNotMatch));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_aws_signs_verifies(
        key in "([=+% /.&?é]|\\PC){1,12}",
        query in btree_map("[a-c][a-c.é -]{0,3}", "[=+% /&é~a]{0,5}", 0..4),
        values in ["[a-z]([ a-z,]{0,6}[a-z])?", "[a-z]{0,3}"],
        presign: bool,
    ) {
        let encode = |text| url::encode(text, url::COMPONENT);
        let query: Vec<_> = query.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect();
        let target = format!("/b/{}?{}", url::encode(&key, url::PATH), query.join("&"));
        let headers = [("x-amz-meta-a", &*values[0]), ("x-amz-meta-a", &values[1]), ("x-amz-meta-a-b", &values[1])];
        prop_assert_eq!(refusal(&sign_put(&target, &headers, SignableBody::UnsignedPayload, presign).0, NOW), None);
    }

    #[test]
    fn a_mangled_authorization_is_refused(at: prop::sample::Index, cut in 1..30usize, insert in "[/;=é0Z]{0,3}") {
        let mut head = signed(false);
        let original = head.headers["authorization"].to_str().unwrap().to_owned();
        let start = at.index(original.len());
        let mangled = [&original[..start], &insert, &original[original.len().min(start + cut)..]].concat();
        prop_assume!(mangled.replace(' ', "") != original.replace(' ', ""));
        set(&mut head, "authorization", &mangled);
        prop_assert!(refusal(&head, NOW).is_some());
    }
}
