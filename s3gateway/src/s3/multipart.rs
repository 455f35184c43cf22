//! Starting, listing and aborting multipart uploads. `put` and `copy` add parts, and `complete` joins them.

use http::{HeaderMap, StatusCode};
use o3_access::acl;
use o3_proto::{AbortUpload, Checksum, ChecksumAlgorithm, CreateUpload, ListParts, ListUploads, Part, Upload, now_ms};
use o3_store::{Cipher, View};

use super::call::{Call, find_upload, upload_ref};
use super::conditions;
use super::encryption::{CUSTOMER, Protection};
use super::new_object::NewObject;
use super::paging::{Page, page_limit};
use super::versions::parse_hex_id;
use crate::context::present;
use crate::http::{Algorithm, Code, Headers, Reply, Result, Xml, wants_composite};

/// Of fixed width, so that ids sort as text in the order of their uploads.
fn format_id(id: u64) -> String {
    hex::encode(id.to_be_bytes())
}

pub fn decrypt_parts(parts: &mut [Part], cipher: &Cipher) -> Result<()> {
    Ok(parts.iter_mut().flat_map(|part| &mut part.summary).try_for_each(|summary| cipher.decrypt_digests(summary))?)
}

pub async fn create(call: &Call<'_>, view: View) -> Result<Reply> {
    drop(view);
    let (owner, headers, properties) = NewObject::from_request(call).await?.into_parts();
    let algorithm = Algorithm::named_by(call.headers, "x-amz-checksum-algorithm")?;
    let checksum = planned_checksum(algorithm, call.headers)?;
    let upload = Upload { key: call.key.into(), owner, headers, checksum, properties, ..Upload::default() };
    let id = call.store().change(CreateUpload { bucket: call.bucket.id, upload: Some(upload.clone()) }).await?.id;
    let upload = Upload { created_ms: now_ms(), ..upload };

    let mut xml = Xml::new("InitiateMultipartUploadResult");
    xml.text("Bucket", call.bucket_name).text("Key", call.key).plain("UploadId", &format_id(id));
    let mut reply = xml.reply();
    if let Some(algorithm) = algorithm {
        reply.set("x-amz-checksum-algorithm", algorithm.name).set_checksum_type(upload.checksum.as_ref());
    }
    reply.set_encryption(call, upload.properties().encryption.as_ref());
    Ok(reply.with_abort_date(call, &upload))
}

/// The kind of checksum that the finished object will have.
pub fn planned_checksum(algorithm: Option<&Algorithm>, headers: &HeaderMap) -> Result<Option<Checksum>> {
    let (algorithm, asked) = match (algorithm, wants_composite(headers)?) {
        (None, None) => return Ok(None),
        (None, Some(_)) => return Err(Code::InvalidRequest.because("x-amz-checksum-type needs a checksum algorithm.")),
        (Some(algorithm), asked) => (algorithm, asked),
    };
    let may_be_composite = algorithm.id != ChecksumAlgorithm::Crc64nvme;
    let composite = asked.unwrap_or(may_be_composite);
    let is_possible = if composite { may_be_composite } else { algorithm.crc().is_some() };
    if is_possible {
        return Ok(Some(Checksum { algorithm: algorithm.id.into(), composite, ..Checksum::default() }));
    }
    Err(Code::InvalidRequest.because(format!("That x-amz-checksum-type cannot be used with {}.", algorithm.name)))
}

pub async fn abort(call: &Call<'_>, view: View) -> Result<Reply> {
    const CONDITION: &str = "x-amz-if-match-initiated-time";
    let upload = upload_ref(call)?;
    if let Some(text) = call.headers.text(CONDITION)? {
        let initiated = (find_upload(&view, &upload).await?.created_ms / 1000) as i64;
        if conditions::required_date(CONDITION, text)? != initiated {
            return Err(Code::PreconditionFailed.because(format!("{CONDITION} does not hold.")));
        }
    }
    drop(view);
    call.store().change(AbortUpload { upload: Some(upload) }).await?;
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

pub async fn list_parts(call: &Call<'_>, view: View) -> Result<Reply> {
    let after = call.query.number("part-number-marker")?.unwrap_or(0);
    let limit = page_limit(call.query.number("max-parts")?);
    let mut listing = view.ask(ListParts { upload: Some(upload_ref(call)?), after, limit }).await?;
    let upload = present(&listing.upload)?;
    if call.headers.has_prefix(CUSTOMER) {
        let cipher = Protection::for_addition(call, upload.properties().encryption.as_ref())?.cipher(&view)?;
        decrypt_parts(&mut listing.parts, &cipher)?;
    }

    let mut xml = Xml::new("ListPartsResult");
    xml.text("Bucket", call.bucket_name).text("Key", call.key);
    describe(&mut xml, call, upload).number("PartNumberMarker", after);
    xml.number("NextPartNumberMarker", listing.parts.last().map_or(after, |part| part.number));
    xml.number("MaxParts", limit).flag("IsTruncated", listing.truncated && limit > 0);
    for part in &listing.parts {
        let summary = part.summary();
        xml.open("Part").number("PartNumber", part.number).date("LastModified", part.modified_ms);
        xml.etag(summary).number("Size", summary.size).checksum(summary).close("Part");
    }
    Ok(xml.reply().with_abort_date(call, upload))
}

pub async fn list_uploads(call: &Call<'_>, view: View) -> Result<Reply> {
    let page = Page::parse(call.query, "max-uploads")?;
    let (key_marker, id_marker) = (call.query.text("key-marker"), call.query.text("upload-id-marker"));
    let invalid = || Code::InvalidArgument.because("upload-id-marker is not an upload id.");
    let resumes_in_key = !key_marker.is_empty() && !id_marker.is_empty();
    let after_id = resumes_in_key.then(|| parse_hex_id(id_marker).ok_or_else(invalid)).transpose()?;
    let (prefix, delimiter, after_key) = (page.prefix.into(), page.delimiter.into(), key_marker.into());
    let query = ListUploads { bucket: call.bucket.id, prefix, delimiter, after_key, after_id, limit: page.limit };
    let listing = view.ask(query).await?;

    let mut xml = Xml::new("ListMultipartUploadsResult");
    page.key(xml.text("Bucket", call.bucket_name), "KeyMarker", key_marker);
    let last = listing.entries.last();
    page.key(xml.text("UploadIdMarker", id_marker), "NextKeyMarker", last.map_or("", |entry| &entry.key));
    let next_id = last.and_then(|entry| entry.upload.as_ref()).map(|upload| format_id(upload.id));
    page.key(xml.plain("NextUploadIdMarker", &next_id.unwrap_or_default()), "Prefix", page.prefix);
    page.describe(&mut xml);
    xml.number("MaxUploads", page.limit).flag("IsTruncated", listing.truncated && page.limit > 0);
    for entry in &listing.entries {
        let Some(upload) = &entry.upload else { continue };
        page.key(xml.open("Upload"), "Key", &entry.key);
        describe(&mut xml, call, upload).date("Initiated", upload.created_ms).close("Upload");
    }
    let prefixes = listing.entries.iter().filter(|entry| entry.upload.is_none());
    page.common_prefixes(&mut xml, prefixes.map(|entry| &entry.key));
    Ok(xml.reply())
}

fn describe<'x>(xml: &'x mut Xml, call: &Call, upload: &Upload) -> &'x mut Xml {
    xml.plain("UploadId", &format_id(upload.id))
        .user("Initiator", &upload.owner)
        .user("Owner", acl::shown_owner(call.bucket, &upload.owner));
    xml.plain("StorageClass", "STANDARD").checksum_algorithm_and_type(upload.checksum.as_ref())
}
