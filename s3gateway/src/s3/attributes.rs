//! GetObjectAttributes.

use http::header;
use o3_proto::{FoundObject, Part};
use o3_store::{Cipher, View};

use super::call::Call;
use super::get::parts_of;
use super::paging::page_limit;
use super::{conditions, encryption};
use crate::context::present;
use crate::http::{Code, Headers, Reply, Result, Xml, http_date};

const ATTRIBUTES: [&str; 5] = ["ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"];

pub async fn get(call: &Call<'_>, view: &View, found: FoundObject) -> Result<Reply> {
    let asked: Vec<_> = call.headers.list("x-amz-object-attributes").collect();
    if asked.is_empty() || !asked.iter().all(|name| ATTRIBUTES.iter().any(|known| known.as_bytes() == *name)) {
        let message = format!("x-amz-object-attributes must list some of {}.", ATTRIBUTES.join(", "));
        return Err(Code::InvalidArgument.because(message));
    }
    let wants = |name: &str| asked.contains(&name.as_bytes());
    let object = present(&found.object)?;
    let cipher = encryption::cipher(call, view, object.encryption(), encryption::CUSTOMER)?;
    let summary = &mut object.summary().clone();
    view.decrypt_digests(summary, &cipher).await?;
    conditions::for_read(call.headers)?.unwrap_or_default().check_read(object)?;

    let mut xml = Xml::new("GetObjectAttributesResponse");
    if wants("ETag") {
        xml.plain("ETag", &summary.etag());
    }
    if wants("Checksum") && summary.checksum.is_some() {
        xml.open("Checksum").checksum(summary).checksum_type(summary.checksum.as_ref()).close("Checksum");
    }
    if wants("ObjectParts") && summary.part_count > 0 {
        write_parts(call, &mut xml, &mut parts_of(view, object).await?, view, &cipher).await?;
    }
    if wants("StorageClass") {
        xml.plain("StorageClass", "STANDARD");
    }
    if wants("ObjectSize") {
        xml.number("ObjectSize", summary.size);
    }
    Ok(xml.reply().with(header::LAST_MODIFIED, http_date(object.modified_ms)).with_version_of(call.bucket, object))
}

/// Parts are numbered by position, as a GET's `partNumber` counts them.
async fn write_parts(call: &Call<'_>, xml: &mut Xml, parts: &mut [Part], view: &View, cipher: &Cipher) -> Result<()> {
    let after: usize = call.headers.number("x-amz-part-number-marker")?.unwrap_or(0);
    let limit = page_limit(call.headers.number("x-amz-max-parts")?) as usize;
    let end = after.saturating_add(limit).min(parts.len());
    xml.open("ObjectParts").number("PartsCount", parts.len());
    xml.number("PartNumberMarker", after).number("NextPartNumberMarker", end);
    xml.number("MaxParts", limit).flag("IsTruncated", limit > 0 && end < parts.len());
    for (index, part) in parts[..end].iter_mut().enumerate().skip(after) {
        let summary = part.summary.get_or_insert_default();
        view.decrypt_digests(summary, cipher).await?;
        xml.open("Part").number("PartNumber", index + 1).number("Size", summary.size).checksum(summary).close("Part");
    }
    xml.close("ObjectParts");
    Ok(())
}
