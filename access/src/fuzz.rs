//! Runs the parsers of policies, signatures, tokens and chunked bodies on any bytes.

use http::request::Parts;
use http::{HeaderMap, Request};
use o3_proto::{AccessKey, Bucket, Catalog, Object, Settings, User};

use crate::action::Action;
use crate::evaluator::Caller;
use crate::origin::{Origin, origin, parse_network};
use crate::policy;
use crate::principal::RequestInfo;
use crate::request_context::RequestContext;
use crate::resource::Resource;
use crate::signature::{Audience, ChunkDecoder, ChunkVerifier, SigningKey, Verifier, form, token};
use crate::syntax::Query;

/// Gives each key one value.
struct Constant(&'static str);

impl RequestContext for Constant {
    fn values(&self, _: &str) -> Vec<String> {
        vec![self.0.into()]
    }
}

/// A policy that is accepted is asked too: what it allows on a tree, it must allow on a key there.
pub fn policy(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (bob, catalog) = (User { name: "bob".into(), ..User::default() }, Catalog::default());
    drop(policy::check_for_user(&text, &bob, &catalog));
    let settings = Some(Settings { policy: text.to_string(), ..Settings::default() });
    let bucket = &Bucket { name: "bucket".into(), owner: "ann".into(), settings, ..Bucket::default() };
    if policy::check_for_bucket(&text, bucket).is_err() {
        return;
    }
    let origin = Origin { address: Some([10, 0, 0, 1].into()), ..Origin::default() };
    let known = RequestInfo { origin, ..RequestInfo::default() };
    for caller in [Caller::anonymous(known.clone()), Caller::new(&catalog, bob.into(), None, known)] {
        for (action, context) in [(Action::GetObject, Constant("10")), (Action::PutObject, Constant("home/é"))] {
            let object = Resource::Object { bucket, key: "home/bob/é", object: Some(&Object::default()) };
            let on_tree = caller.may(action, Resource::Tree { bucket, prefix: "home/" }, &context);
            assert!(caller.may(action, object, &context) || !on_tree);
        }
    }
}

/// The seeds are signed at this time, with this secret.
const NOW_MS: u64 = 1_700_000_000_000;

const SECRET: &str = "the-secret";

/// The input is a request's head. Its headers serve as a form's fields too.
pub fn signature(input: &[u8], bucket_of: impl Fn(&HeaderMap) -> Option<String>) {
    let Some(head) = read_head(&String::from_utf8_lossy(input)) else { return };
    let Ok(query) = Query::parse(head.uri.query().unwrap_or_default()) else { return };
    let key = AccessKey { id: "KEY".into(), secret: SECRET.into(), ..AccessKey::default() };
    let stored_token = AccessKey { secret: token::hash(SECRET.as_bytes()), is_token: true, ..AccessKey::default() };
    let keys = |id: &str| match id {
        "KEY" => Some(&key),
        "TOKEN" => Some(&stored_token),
        _ => None,
    };
    let host_bucket = bucket_of(&head.headers);
    let s3 = Audience::S3 { host_bucket: host_bucket.as_deref() };
    for audience in [s3, Audience::Native, Audience::Sts { body_sha256: "" }] {
        let verified = Verifier::default().verify(&head, &query, audience, &keys, NOW_MS);
        let identity = verified.ok().and_then(|verified| verified.identity);
        assert!(identity.is_none_or(|identity| !identity.credential.key.is_token));
    }
    drop(form::verify(&keys, &|name| Some(head.headers.get(name)?.to_str().ok()?.into()), NOW_MS));
    assert!(token::verify(&keys, query.text("delegation"), NOW_MS).ok().is_none_or(|key| key.is_token));
    let proxy = Origin { address: Some([10, 0, 0, 1].into()), ..Origin::default() };
    origin(proxy, &head.headers, parse_network("10.0.0.0/8").ok().as_slice());
}

fn read_head(text: &str) -> Option<Parts> {
    let mut lines = text.lines();
    let (method, target) = lines.next()?.split_once(' ')?;
    let headers = lines.filter_map(|line| line.split_once(':'));
    let request = headers.fold(Request::builder(), |request, (name, value)| request.header(name, value.trim()));
    Some(request.method(method).uri(target).body(()).ok()?.into_parts().0)
}

/// A body must decode the same however it is cut up, and to no more than its own length.
pub fn chunked(input: &[u8]) {
    for (is_signed, has_trailer) in [(false, true), (true, false), (true, true)] {
        let decode = |piece_bytes| {
            let key = || SigningKey::derive(SECRET, "20231114/us-east-1/s3/aws4_request").into();
            let verifier = is_signed.then(|| Box::new(ChunkVerifier::new(key(), "20231114T221320Z", "")));
            ChunkDecoder::new(verifier, has_trailer).decode_all(input, piece_bytes).ok()
        };
        let whole = decode(input.len().max(1));
        assert_eq!(whole, decode(7));
        assert!(whole.is_none_or(|(bytes, _)| bytes.len() <= input.len()));
    }
}
