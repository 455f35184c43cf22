//! All that is below a directory, a page at a time, and LISTTREE.

use o3_proto::limits::{MAX_PAGE_KEYS, is_path_name};
use o3_proto::{Bucket, Catalog, Directory, ListEntry, ListObjects, ListedObject, Volume};
use o3_store::View;

use super::call::{Call, Found, find};
use super::error::Result;
use super::json::Json;
use super::path::Level;
use super::status::{STATUS_BYTES, copies};
use super::{rights, volumes};
use crate::context::next_marker;
use crate::http::Reply;

#[derive(Default)]
pub struct Page {
    /// With keys that are relative to the directory. That of a directory's own object ends in a slash.
    pub entries: Vec<(String, ListedObject)>,
    /// The next page's `after`.
    pub next: Option<String>,
    copies: usize,
    /// How many keys it leaves out, because no path names them.
    omitted: usize,
}

pub async fn list(call: &Call<'_>, view: View) -> Result<Reply> {
    let page = page(call, &view, call.parameters.get("cursor").unwrap_or_default()).await?;
    drop(view);
    let mut json = Json::new();
    json.begin_page().reserve(page.entries.len() * STATUS_BYTES);
    for (key, object) in &page.entries {
        match key.strip_suffix('/') {
            Some(name) => json.item().directory(name, &as_directory(object)).end_object(),
            None => json.item().file(key, object, page.copies).end_object(),
        };
    }
    Ok(call.reply(json.end_page(page.next.as_deref(), page.omitted)))
}

fn as_directory(object: &ListedObject) -> Directory {
    let ListedObject { id, modified_ms, owner, attributes, .. } = object.clone();
    Directory { id, modified_ms, owner, attributes, ..Directory::default() }
}

/// A file gives itself, with the empty key. A page may be empty and not be the last.
pub async fn page(call: &Call<'_>, view: &View, after: &str) -> Result<Page> {
    if call.path.level() < Level::Bucket {
        return across_buckets(call, view, after).await;
    }
    let bucket = call.bucket(view)?;
    if let Found::File(file) = call.look_up(view, bucket).await? {
        let entries = vec![(String::new(), file.object.unwrap_or_default().into())];
        return Ok(Page { entries, copies: copies(view.catalog(), bucket.scheme), ..Page::default() });
    }
    in_bucket(call, view, bucket, after, MAX_PAGE_KEYS).await
}

async fn in_bucket(call: &Call<'_>, view: &View, bucket: &Bucket, after: &str, limit: u32) -> Result<Page> {
    let prefix = call.path.prefix();
    rights::check_list_tree(&call.caller, bucket, prefix)?;
    let after = [prefix, after].concat();
    let query = ListObjects { bucket: bucket.id, prefix: prefix.into(), delimiter: String::new(), after, limit };
    let listing = view.ask(query).await?;
    let last = next_marker(&listing).map(String::from);

    let mut page = Page { copies: copies(view.catalog(), bucket.scheme), ..Page::default() };
    let mut entries = listing.entries.into_iter();
    while let Some(ListEntry { mut key, object }) = entries.next() {
        // A directory of a file's name hides it. Its keys come later, perhaps after this page.
        let is_hidden = !key.ends_with('/')
            && (has_keys_below(&key, entries.as_slice())
                || last.as_ref().is_some_and(|last| last.starts_with(&key))
                    && matches!(find(view, bucket.id, &key, false).await?, Some(Found::Directory(_))));
        key.drain(..prefix.len());
        if !is_hidden && key.split_terminator('/').all(is_path_name) {
            page.entries.push((key, object.unwrap_or_default()));
        } else {
            page.omitted += 1;
        }
    }
    page.next = last.map(|key| key[prefix.len()..].into());
    Ok(page)
}

fn has_keys_below(key: &str, later: &[ListEntry]) -> bool {
    if !later.first().is_some_and(|next| next.key.starts_with(key)) {
        return false;
    }
    let prefix = format!("{key}/");
    later.get(later.partition_point(|entry| entry.key < prefix)).is_some_and(|entry| entry.key.starts_with(&prefix))
}

/// A page ends with the first bucket that has keys to give.
async fn across_buckets(call: &Call<'_>, view: &View, after: &str) -> Result<Page> {
    let mut page = Page::default();
    for (top, Directory { id, modified_ms, owner, .. }, bucket) in tops(call, view.catalog())? {
        if top.as_str() > after {
            page.entries.push((top.clone(), ListedObject { id, modified_ms, owner, ..ListedObject::default() }));
        } else if !after.starts_with(&top) {
            continue;
        }
        let room = MAX_PAGE_KEYS - page.entries.len() as u32;
        if room == 0 {
            return Ok(Page { next: Some(top), ..page });
        }
        let Some(bucket) = bucket else { continue };
        let inner = in_bucket(call, view, bucket, after.strip_prefix(&top).unwrap_or_default(), room).await?;
        page.omitted += inner.omitted;
        if let Some(last) = inner.next.as_ref().or(inner.entries.last().map(|(key, _)| key)) {
            let next = Some([top.as_str(), last].concat());
            page.entries.extend(inner.entries.into_iter().map(|(key, object)| (top.clone() + &key, object)));
            return Ok(Page { next, copies: inner.copies, ..page });
        }
    }
    Ok(page)
}

/// The volumes and buckets below the root or a volume, in key order, and each bucket that the caller may list.
fn tops<'c>(call: &Call, catalog: &'c Catalog) -> Result<Vec<(String, Directory, Option<&'c Bucket>)>> {
    volumes::check_list(call, catalog)?;
    let buckets_of = |volume: &Volume, above: &str| -> Vec<_> {
        let top = |entry: &'c Bucket| {
            let listable =
                catalog.follow(entry).ok().filter(|it| rights::check_list_tree(&call.caller, it, "").is_ok());
            (format!("{above}{}/", entry.name), volumes::of_bucket(catalog, entry), listable)
        };
        volumes::visible_buckets(&call.caller, catalog, volume).map(top).collect()
    };
    let mut tops = Vec::new();
    if call.path.level() == Level::Volume {
        tops = buckets_of(catalog.volume(call.path.volume())?, "");
    } else {
        for volume in volumes::visible_volumes(&call.caller, catalog) {
            let top = format!("{}/", volume.name);
            tops.extend(buckets_of(volume, &top));
            tops.push((top, volumes::of_volume(catalog, volume), None));
        }
    }
    tops.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(tops)
}
