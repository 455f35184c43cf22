//! ListObjectVersions.

use o3_access::acl;
use o3_proto::{Bucket, ListVersions, VersionEntry, VersionListing, version_text};
use o3_store::View;

use super::call::Call;
use super::paging::Page;
use super::versions::parse_id;
use crate::http::{Code, Reply, Result, Xml};

pub async fn list(call: &Call<'_>, view: View) -> Result<Reply> {
    let page = Page::parse(call.query, "max-keys")?;
    let (marker, version_marker) = (call.query.text("key-marker"), call.query.text("version-id-marker"));
    let after_id = (!version_marker.is_empty()).then(|| parse_id(version_marker)).transpose()?;
    if after_id.is_some() && marker.is_empty() {
        return Err(Code::InvalidArgument.because("A version-id-marker needs a key-marker."));
    }
    let (prefix, delimiter, after_key) = (page.prefix.into(), page.delimiter.into(), marker.into());
    let listing = match page.limit {
        0 => VersionListing::default(),
        limit => {
            let bucket = call.bucket.id;
            view.ask(ListVersions { bucket, prefix, delimiter, after_key, after_id, limit, only_current: false })
                .await?
        }
    };
    drop(view);

    let mut xml = page.start("ListVersionsResult", call.bucket_name, listing.entries.iter().map(|entry| &entry.key));
    page.key(&mut xml, "KeyMarker", marker);
    xml.text("VersionIdMarker", version_marker);
    if let Some(last) = listing.entries.last().filter(|_| listing.truncated) {
        page.key(&mut xml, "NextKeyMarker", &last.key);
        xml.each("NextVersionIdMarker", last.object.as_ref().map(|object| version_text(object.version())));
    }
    page.describe(xml.number("MaxKeys", page.limit));
    xml.flag("IsTruncated", listing.truncated);
    for entry in &listing.entries {
        write_version(&mut xml, &page, call.bucket, entry);
    }
    let prefixes = listing.entries.iter().filter(|entry| entry.object.is_none());
    page.common_prefixes(&mut xml, prefixes.map(|entry| &entry.key));
    Ok(xml.reply())
}

fn write_version(xml: &mut Xml, page: &Page, bucket: &Bucket, entry: &VersionEntry) {
    let Some(object) = &entry.object else { return };
    let element = if object.is_delete_marker { "DeleteMarker" } else { "Version" };
    page.key(xml.open(element), "Key", &entry.key);
    xml.plain("VersionId", &version_text(object.version())).flag("IsLatest", entry.is_latest);
    xml.date("LastModified", object.modified_ms);
    let owner = acl::shown_owner(bucket, &object.owner);
    if object.is_delete_marker {
        xml.user("Owner", owner);
    } else {
        xml.listed(object.summary(), Some(owner));
    }
    xml.close(element);
}
