//! LISTSTATUS and LISTSTATUS_BATCH: the entries of one directory.

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{DirectoryListing, Entry, ErrorKind, ListDirectory};
use o3_store::View;

use super::failure::{Failure, Result};
use super::json::Json;
use super::path::Level;
use super::status::{STATUS_BYTES, copies};
use super::stream::Pages;
use super::{Call, Found, find, rights, volumes};
use crate::reply::Reply;

/// Reads a directory a page at a time.
struct Source {
    bucket: u64,
    path: String,
    copies: usize,
    /// One name with a colon fails the whole listing in Hadoop's client.
    hides_colons: bool,
}

impl Source {
    /// Only the last page can be empty.
    async fn read(&self, view: &View, mut after: String) -> o3_proto::Result<DirectoryListing> {
        loop {
            let (bucket, path) = (self.bucket, self.path.clone());
            let query = ListDirectory { bucket, path, after, limit: MAX_PAGE_KEYS, after_is_gone: false };
            let mut page = view.ask(query).await?;
            if self.hides_colons {
                page.entries.retain(|entry| !entry.name.contains(':'));
            }
            match page.next {
                Some(next) if page.entries.is_empty() => after = next,
                _ => return Ok(page),
            }
        }
    }
}

fn is_of_file(page: &DirectoryListing) -> bool {
    page.entries.first().is_some_and(|entry| entry.name.is_empty())
}

async fn first_page(call: &Call<'_>, view: &View, after: String) -> Result<(Source, DirectoryListing)> {
    let mut source = Source { bucket: 0, path: call.path.key().into(), copies: 0, hides_colons: call.is_from_hadoop() };
    if call.path.level() < Level::Bucket {
        let mut entries = volumes::children(call, view.catalog())?;
        entries.retain(|entry| format!("{}/", entry.name) > after);
        return Ok((source, DirectoryListing { entries, next: None }));
    }
    let bucket = call.bucket(view)?;
    (source.bucket, source.copies) = (bucket.id, copies(view.catalog(), bucket));
    if !rights::may_list(&call.caller, bucket, call.path.prefix()) {
        // Only a file can pass, so a refusal costs no page.
        call.look_up(view, bucket, false).await?;
    }
    let page = source.read(view, after).await.map_err(Failure::from);
    if !page.as_ref().is_ok_and(is_of_file) {
        call.check_list(bucket)?;
    } else if !rights::may_list(&call.caller, bucket, call.path.key()) {
        call.look_up(view, bucket, false).await?;
    }
    Ok((source, page.map_err(|failure| if failure.is_absence() { call.not_found() } else { failure })?))
}

pub async fn whole(call: &Call<'_>, view: View) -> Result<Reply> {
    let (source, page) = first_page(call, &view, String::new()).await?;
    drop(view);
    let mut json = Json::new();
    let rest = Rest::write(source, page, json.begin_statuses());
    Ok(call.reply_in_pages(json, rest))
}

/// What has not been sent of a long listing.
struct Rest {
    source: Source,
    after: String,
}

impl Rest {
    fn write(source: Source, page: DirectoryListing, json: &mut Json) -> Option<Self> {
        json.entries(&page.entries, source.copies);
        if page.next.is_none() {
            json.end_statuses();
        }
        page.next.map(|after| Self { source, after })
    }
}

impl Pages for Rest {
    async fn write_next(self, view: &View, json: &mut Json) -> o3_proto::Result<Option<Self>> {
        let page = self.source.read(view, self.after).await?;
        if is_of_file(&page) {
            return Err(ErrorKind::Raced.because("a file has replaced the directory that was being listed"));
        }
        Ok(Self::write(self.source, page, json))
    }
}

pub async fn batch(call: &Call<'_>, view: View) -> Result<Reply> {
    let after = match (call.parameters.get("cursor"), call.parameters.get("startAfter")) {
        (None, Some(name)) if is_directory(call, &view, name).await? => format!("{name}/"),
        (cursor, name) => cursor.or(name).unwrap_or_default().into(),
    };
    let (source, mut page) = first_page(call, &view, after).await?;
    drop(view);
    if page.entries.len() > MAX_PAGE_KEYS as usize {
        page.entries.truncate(MAX_PAGE_KEYS as usize);
        page.next = page.entries.last().map(|volume_or_bucket| format!("{}/", volume_or_bucket.name));
    }
    Ok(page_reply(call, page.next.as_deref(), 0, |json| json.entries(&page.entries, source.copies)))
}

async fn is_directory(call: &Call<'_>, view: &View, name: &str) -> Result<bool> {
    if call.path.level() < Level::Bucket {
        return Ok(true);
    }
    let key = [call.path.prefix(), name].concat();
    Ok(matches!(find(view, call.bucket(view)?.id, &key, false).await?, Some(Found::Directory(_))))
}

pub fn page_reply(
    call: &Call,
    next: Option<&str>,
    omitted: usize,
    write_entries: impl FnOnce(&mut Json) -> &mut Json,
) -> Reply {
    let mut json = Json::new();
    write_entries(json.object("DirectoryListing").object("partialListing").begin_statuses());
    json.end_statuses().end_object().number("remainingEntries", u8::from(next.is_some()));
    if omitted > 0 {
        json.number("omitted", omitted);
    }
    json.text("cursor", next.unwrap_or_default()).end_object();
    call.reply(json)
}

impl Json {
    fn begin_statuses(&mut self) -> &mut Self {
        self.object("FileStatuses").array("FileStatus")
    }

    fn end_statuses(&mut self) -> &mut Self {
        self.end_array().end_object()
    }

    fn entries(&mut self, entries: &[Entry], copies: usize) -> &mut Self {
        self.reserve(entries.len() * STATUS_BYTES);
        entries.iter().fold(self, |json, entry| json.item().entry(entry, copies).end_object())
    }
}
