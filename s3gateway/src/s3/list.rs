//! The two listings of current objects, which differ only in how they spell a page.

use o3_access::acl;
use o3_proto::{ListObjects, Listing};
use o3_store::View;

use super::call::Call;
use super::list_details::{self, DetailKind, Detailed};
use super::paging::{Page, decode_token, encode_token};
use crate::context::next_marker;
use crate::http::{Reply, Result, Xml};

pub async fn objects_v1(call: &Call<'_>, view: View) -> Result<Reply> {
    let marker = call.query.text("marker");
    let mut list = List::fetch(call, view, marker, false).await?;
    list.page.key(&mut list.xml, "Marker", marker);
    // Without a delimiter, clients go on from the last key.
    if let Some(next) = list.found.next.as_ref().filter(|_| !list.page.delimiter.is_empty()) {
        list.page.key(&mut list.xml, "NextMarker", next);
    }
    Ok(list.finish(call, true))
}

pub async fn objects_v2(call: &Call<'_>, view: View) -> Result<Reply> {
    let (token, start_after) = (call.query.get("continuation-token"), call.query.text("start-after"));
    let after = match token {
        None | Some("") => start_after.into(),
        Some(token) => decode_token(token)?,
    };
    let kind = list_details::asked(call)?;
    let mut list = List::fetch(call, view, &after, kind == Some(DetailKind::Objects)).await?;
    if !start_after.is_empty() {
        list.page.key(&mut list.xml, "StartAfter", start_after);
    }
    let next_token = list.found.next.as_deref().map(encode_token);
    list.xml.each("ContinuationToken", token).each("NextContinuationToken", next_token);
    list.xml.number("KeyCount", list.found.listing.entries.len());
    let with_owner = call.query.text("fetch-owner").eq_ignore_ascii_case("true");
    let mut reply = list.finish(call, with_owner);
    if let Some(kind) = kind {
        Box::pin(reply.set_details(call, kind)).await?;
    }
    Ok(reply)
}

/// A page, and its reply so far.
struct List<'a> {
    page: Page<'a>,
    found: Detailed,
    xml: Xml,
}

impl<'a> List<'a> {
    async fn fetch(call: &Call<'a>, view: View, after: &str, with_details: bool) -> Result<Self> {
        let page = Page::parse(call.query, "max-keys")?;
        let (prefix, delimiter) = (page.prefix.into(), page.delimiter.into());
        let query = ListObjects { bucket: call.bucket.id, prefix, delimiter, after: after.into(), limit: page.limit };
        let found = if with_details {
            Box::pin(list_details::list(call, &view, query)).await?
        } else {
            let listing = if page.limit == 0 { Listing::default() } else { view.ask(query).await? };
            Detailed { next: next_marker(&listing).map(Into::into), listing, details: Vec::new() }
        };
        let keys = found.listing.entries.iter().map(|entry| &entry.key);
        let xml = page.start("ListBucketResult", call.bucket_name, keys);
        Ok(Self { page, found, xml })
    }

    fn finish(self, call: &Call, with_owner: bool) -> Reply {
        let Self { page, found: Detailed { listing, details, .. }, mut xml } = self;
        page.describe(xml.number("MaxKeys", page.limit));
        xml.flag("IsTruncated", listing.truncated);
        for (index, entry) in listing.entries.iter().enumerate() {
            let Some(object) = &entry.object else { continue };
            page.key(xml.open("Contents"), "Key", &entry.key);
            let owner = with_owner.then(|| acl::shown_owner(call.bucket, &object.owner));
            xml.date("LastModified", object.modified_ms).listed(object.summary(), owner);
            if let Some(Some(details)) = details.get(index) {
                xml.plain("Details", details);
            }
            xml.close("Contents");
        }
        let prefixes = listing.entries.iter().filter(|entry| entry.object.is_none());
        page.common_prefixes(&mut xml, prefixes.map(|entry| &entry.key));
        xml.reply()
    }
}
