//! PostObject: an upload from a browser's form, whose fields stand for the headers of a PUT.

mod policy;

use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header};
use o3_proto::limits::check_key;
use o3_proto::{PutObject, Summary, now_ms};
use o3_store::View;

use super::address::Address;
use super::call::{Call, Request};
use super::new_object::{Created, NewObject};
use super::operation::Operation;
use super::put::{MAX_PUT_BYTES, acknowledgement};
use super::{cors, metadata, tags};
use crate::http::{Algorithm, Body, COMPONENT, Code, Fields, Headers, Reply, Result, Xml, encode};
pub use policy::Policy;

/// The `x-amz-*` headers that say nothing of the object, so that ignoring them loses nothing.
const HARMLESS_HEADERS: [&str; 4] = ["x-amz-content-sha256", "x-amz-date", "x-amz-security-token", "x-amz-user-agent"];

pub async fn object(
    outer: Request<'_>,
    head: &Parts,
    view: View,
    body: Body<'_, '_>,
    cross_origin: &mut Option<Box<HeaderMap>>,
) -> Result<Reply> {
    drop(view);
    let mut names = head.headers.keys().map(HeaderName::as_str);
    let is_misplaced = |name: &&str| name.starts_with("x-amz-") && !HARMLESS_HEADERS.contains(name);
    if let Some(name) = names.find(|name| is_misplaced(name) || name.starts_with("if-")) {
        return Err(Code::InvalidArgument.because(format!("A POST takes form fields, not the header {name}.")));
    }
    let (fields, file) = body.form(head.headers.text("content-type")?.unwrap_or_default()).await?;

    // The fields may have been slow to come, and a key may have been revoked meanwhile.
    let view = outer.store().view().await?;
    let catalog = view.shared_catalog();
    let caller = outer.exchange.authenticate_form(&catalog, head, &fields)?;
    *cross_origin = cors::reply_headers(&catalog, caller.volume(), outer.bucket_name, head);
    let missing = || Code::UserKeyMustBeSpecified.because("The form needs a field named key, before its file.");
    let key = fields.get("key").ok_or_else(missing)?;
    let address = Address { bucket: outer.bucket_name.into(), key: key.into() };
    outer.exchange.record.note(|audit| address.describe(audit, caller.volume(), outer.query, &head.headers));
    let sizes = match fields.get("policy") {
        Some(encoded) => Policy::decode(encoded)?.admit(&fields, outer.bucket_name, now_ms())?,
        None => 0..=u64::MAX,
    };
    check_key(key)?;

    let headers = as_headers(&fields, &head.headers)?;
    let request = Request { catalog: &catalog, caller: &caller, headers: &headers, ..outer };
    let call = &Call::new(request, Operation::PostObject, key)?;
    call.admit(&view).await?;
    let new = NewObject::from_request(call).await?;
    let size_hint = head.headers.number("content-length")?;
    let mut decoder = file.decoder(&headers, MAX_PUT_BYTES.min(*sizes.end()))?;
    if let (Some(named), None) = (Algorithm::named_by(&headers, "x-amz-checksum-algorithm")?, decoder.algorithm()) {
        decoder.require_checksum(named)?;
    }
    let writer = new.protection.writer(call, view, size_hint)?;
    let target = new.into_target(call)?;
    let written = decoder.receive(writer).await?;
    if written.summary.size < *sizes.start() {
        let error = Code::EntityTooSmall.because("The file is smaller than the form's policy allows.");
        return Err(error.with("ProposedSize", written.summary.size).with("MinSizeAllowed", sizes.start()));
    }

    let reply = success(call, &fields, &written.summary)?;
    let created = Created::new(&written.summary, &target.properties);
    let stamp =
        written.commit(|summary, draft| PutObject { target: Some(target), summary, draft, posted: true }).await?;
    Ok(created.describe(call, stamp, reply))
}

fn as_headers(fields: &Fields, request: &HeaderMap) -> Result<HeaderMap> {
    let mut headers: HeaderMap =
        request.get(header::HOST).map(|host| (header::HOST, host.clone())).into_iter().collect();
    for (field, value) in fields.iter() {
        let (name, value) = match field {
            "acl" => ("x-amz-acl", value.into()),
            "tagging" if value.is_empty() => continue,
            "tagging" => (tags::HEADER, tags::to_header(&tags::from_xml(value.as_bytes(), tags::MAX_OBJECT_TAGS)?)),
            "content-md5" => (field, value.into()),
            _ if field.starts_with("x-amz-") || field.starts_with("if-") => (field, value.into()),
            _ if metadata::CONTENT_HEADERS.contains(&field) => (field, value.into()),
            _ => continue,
        };
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(Code::InvalidArgument.because(format!("The field {field:?} is not valid as a header.")));
        };
        headers.append(name, value);
    }
    Ok(headers)
}

/// The reply that the form asks for.
fn success(call: &Call, fields: &Fields, summary: &Summary) -> Result<Reply> {
    let reply = acknowledgement(summary);
    let redirect = fields.get("success_action_redirect").or(fields.get("redirect"));
    if let Some(url) = redirect.and_then(|url| redirection(url, call, summary)) {
        return Ok(reply.with_status(StatusCode::SEE_OTHER).with(header::LOCATION, url));
    }
    let location = call.location()?;
    let reply = reply.with(header::LOCATION, &location);
    Ok(match fields.get("success_action_status") {
        Some("200") => reply,
        Some("201") => {
            let mut xml = Xml::without_namespace("PostResponse");
            xml.text("Location", &location).text("Bucket", call.bucket_name).text("Key", call.key).etag(summary);
            reply.with_status(StatusCode::CREATED).with_xml(&mut xml)
        }
        _ => reply.with_status(StatusCode::NO_CONTENT),
    })
}

/// As on AWS, an address that cannot be read counts as none.
fn redirection(url: &str, call: &Call, summary: &Summary) -> Option<String> {
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))?;
    let (page, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    let joint = if uri.query().is_some() { '&' } else { '?' };
    let (bucket, key, etag) = (call.bucket_name, encode(call.key, COMPONENT), summary.etag());
    Some(format!("{page}{joint}bucket={bucket}&key={key}&etag=%22{etag}%22{fragment}"))
}
