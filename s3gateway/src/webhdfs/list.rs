//! LISTSTATUS and LISTSTATUS_BATCH: the entries of one directory.

use bytes::Bytes;
use futures::{StreamExt, stream};
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{DirectoryListing, Entry, ErrorKind, ListDirectory};
use o3_store::{Store, View};

use super::failure::{Failure, Result};
use super::json::Json;
use super::path::Level;
use super::status::{STATUS_BYTES, copies};
use super::{Call, Found, find, rights, volumes};
use crate::reply::Reply;

/// Reads a directory a page at a time.
struct Pages {
    bucket: u64,
    path: String,
    copies: usize,
    /// One name with a colon fails the whole listing in Hadoop's client.
    hides_colons: bool,
}

impl Pages {
    /// Only the last page can be empty.
    async fn read(&self, view: &View, mut after: String) -> o3_proto::Result<DirectoryListing> {
        loop {
            let query = ListDirectory { bucket: self.bucket, path: self.path.clone(), after, limit: MAX_PAGE_KEYS };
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

async fn first_page(call: &Call<'_>, view: &View, after: String) -> Result<(Pages, DirectoryListing)> {
    let mut pages = Pages { bucket: 0, path: call.path.key().into(), copies: 0, hides_colons: call.is_from_hadoop() };
    if call.path.level() < Level::Bucket {
        let mut entries = volumes::children(call, view.catalog())?;
        entries.retain(|entry| format!("{}/", entry.name) > after);
        return Ok((pages, DirectoryListing { entries, next: None }));
    }
    let bucket = call.bucket(view)?;
    (pages.bucket, pages.copies) = (bucket.id, copies(view.catalog(), bucket));
    let page = pages.read(view, after).await.map_err(Failure::from);
    if !page.as_ref().is_ok_and(is_of_file) {
        call.check_list(bucket)?;
    } else if !rights::may_list(&call.caller, bucket, call.path.key()) {
        call.look_up(view, bucket, false).await?;
    }
    Ok((pages, page.map_err(|failure| if failure.is_absence() { call.not_found() } else { failure })?))
}

pub async fn whole(call: &Call<'_>, view: View) -> Result<Reply> {
    let (pages, page) = first_page(call, &view, String::new()).await?;
    drop(view);
    let mut json = Json::new();
    json.begin_statuses().entries(&page.entries, pages.copies);
    let Some(after) = page.next else {
        json.end_statuses();
        return Ok(call.reply(json));
    };
    let first = json.take_chunk();
    let rest = Rest { store: call.store.clone(), pages, json, after };
    let chunks = stream::iter([Ok(first)]).chain(stream::try_unfold(Some(rest), Rest::next_chunk));
    Ok(call.reply(Json::new()).with_unsized_stream(chunks.boxed()))
}

/// The pages of a long listing that have not been sent. Each is read when the client is ready for it.
struct Rest {
    store: Store,
    pages: Pages,
    json: Json,
    after: String,
}

impl Rest {
    async fn next_chunk(rest: Option<Self>) -> o3_proto::Result<Option<(Bytes, Option<Self>)>> {
        let Some(Self { store, pages, mut json, after }) = rest else { return Ok(None) };
        let page = pages.read(&store.view().await?, after).await?;
        if is_of_file(&page) {
            return Err(ErrorKind::Raced.because("a file has replaced the directory that was being listed"));
        }
        json.entries(&page.entries, pages.copies);
        Ok(Some(match page.next {
            Some(after) => (json.take_chunk(), Some(Self { store, pages, json, after })),
            None => {
                json.end_statuses();
                (json.finish(), None)
            }
        }))
    }
}

pub async fn batch(call: &Call<'_>, view: View) -> Result<Reply> {
    let after = match (call.parameters.get("cursor"), call.parameters.get("startAfter")) {
        (None, Some(name)) if is_directory(call, &view, name).await? => format!("{name}/"),
        (cursor, name) => cursor.or(name).unwrap_or_default().into(),
    };
    let (pages, mut page) = first_page(call, &view, after).await?;
    drop(view);
    if page.entries.len() > MAX_PAGE_KEYS as usize {
        page.entries.truncate(MAX_PAGE_KEYS as usize);
        page.next = page.entries.last().map(|volume_or_bucket| format!("{}/", volume_or_bucket.name));
    }
    Ok(page_reply(call, page.next.as_deref(), |json| json.entries(&page.entries, pages.copies)))
}

async fn is_directory(call: &Call<'_>, view: &View, name: &str) -> Result<bool> {
    if call.path.level() < Level::Bucket {
        return Ok(true);
    }
    let key = [call.path.prefix(), name].concat();
    Ok(matches!(find(view, call.bucket(view)?.id, &key, false).await?, Some(Found::Directory(_))))
}

pub fn page_reply(call: &Call, next: Option<&str>, write_entries: impl FnOnce(&mut Json) -> &mut Json) -> Reply {
    let mut json = Json::new();
    write_entries(json.object("DirectoryListing").object("partialListing").begin_statuses());
    json.end_statuses().end_object().number("remainingEntries", u8::from(next.is_some()));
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
