//! The three listings of objects, which differ only in how they spell a page.

use o3_proto::{ListEntry, ListObjects, Listing};
use o3_store::View;

use super::Call;
use super::address::check_version;
use super::page::{Page, decode_token, encode_token};
use crate::error::{Code, Result};
use crate::reply::Reply;
use crate::xml::Xml;

/// Room for the XML of a usual entry, beside its key.
const ENTRY_BYTES: usize = 360;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    WithoutOwner,
    WithOwner,
    Version,
}

pub async fn objects_v1(call: &Call<'_>, view: View) -> Result<Reply> {
    let marker = call.query.text("marker");
    let mut list = List::fetch(call, view, "ListBucketResult", marker).await?;
    list.page.key(&mut list.xml, "Marker", marker);
    // Without a delimiter, clients go on from the last key.
    if let Some(next) = next_marker(&list.listing).filter(|_| !list.page.delimiter.is_empty()) {
        list.page.key(&mut list.xml, "NextMarker", next);
    }
    Ok(list.finish(Style::WithOwner))
}

pub async fn objects_v2(call: &Call<'_>, view: View) -> Result<Reply> {
    let (token, start_after) = (call.query.get("continuation-token"), call.query.text("start-after"));
    let after = match token {
        None | Some("") => start_after.into(),
        Some(token) => decode_token(token)?,
    };
    let mut list = List::fetch(call, view, "ListBucketResult", &after).await?;
    if !start_after.is_empty() {
        list.page.key(&mut list.xml, "StartAfter", start_after);
    }
    if let Some(token) = token {
        list.xml.text("ContinuationToken", token);
    }
    if let Some(next) = next_marker(&list.listing) {
        list.xml.plain("NextContinuationToken", &encode_token(next));
    }
    list.xml.number("KeyCount", list.listing.entries.len());
    let with_owner = call.query.text("fetch-owner").eq_ignore_ascii_case("true");
    Ok(list.finish(if with_owner { Style::WithOwner } else { Style::WithoutOwner }))
}

pub async fn versions(call: &Call<'_>, view: View) -> Result<Reply> {
    let (marker, version_marker) = (call.query.text("key-marker"), call.query.text("version-id-marker"));
    if !version_marker.is_empty() {
        check_version(Some(version_marker))?;
        if marker.is_empty() {
            return Err(Code::InvalidArgument.because("A version-id-marker needs a key-marker."));
        }
    }
    let mut list = List::fetch(call, view, "ListVersionsResult", marker).await?;
    list.page.key(&mut list.xml, "KeyMarker", marker);
    list.xml.text("VersionIdMarker", version_marker);
    if let Some(next) = next_marker(&list.listing) {
        list.page.key(&mut list.xml, "NextKeyMarker", next);
        list.xml.plain("NextVersionIdMarker", "null");
    }
    Ok(list.finish(Style::Version))
}

fn next_marker(listing: &Listing) -> Option<&str> {
    listing.entries.last().filter(|_| listing.truncated).map(|entry| entry.key.as_str())
}

/// A page, and its reply so far.
struct List<'a> {
    page: Page<'a>,
    listing: Listing,
    xml: Xml,
}

impl<'a> List<'a> {
    async fn fetch(call: &Call<'a>, view: View, root: &'static str, after: &str) -> Result<Self> {
        let page = Page::parse(call.query, "max-keys")?;
        let (prefix, delimiter) = (page.prefix.into(), page.delimiter.into());
        let listing = match page.limit {
            0 => Listing::default(),
            limit => {
                view.ask(ListObjects { bucket: call.bucket, prefix, delimiter, after: after.into(), limit }).await?
            }
        };
        let mut xml = Xml::new(root);
        xml.reserve(listing.entries.iter().map(|entry| entry.key.len() + ENTRY_BYTES).sum());
        page.key(xml.text("Name", call.bucket_name), "Prefix", page.prefix);
        Ok(Self { page, listing, xml })
    }

    fn finish(self, style: Style) -> Reply {
        let Self { page, listing, mut xml } = self;
        page.describe(xml.number("MaxKeys", page.limit));
        xml.flag("IsTruncated", listing.truncated);
        for entry in &listing.entries {
            write_object(&mut xml, &page, entry, style);
        }
        let prefixes = listing.entries.iter().filter(|entry| entry.object.is_none());
        page.common_prefixes(&mut xml, prefixes.map(|entry| &entry.key));
        xml.into()
    }
}

fn write_object(xml: &mut Xml, page: &Page, entry: &ListEntry, style: Style) {
    let Some(object) = &entry.object else { return };
    let summary = object.summary();
    let element = if style == Style::Version { "Version" } else { "Contents" };
    page.key(xml.open(element), "Key", &entry.key);
    if style == Style::Version {
        xml.plain("VersionId", "null").flag("IsLatest", true);
    }
    xml.date("LastModified", object.modified_ms).etag(summary);
    xml.checksum_algorithm_and_type(summary.checksum.as_ref()).number("Size", summary.size);
    if style != Style::WithoutOwner {
        xml.user("Owner", &object.owner);
    }
    xml.plain("StorageClass", "STANDARD").close(element);
}
