//! LISTSTATUS and LISTSTATUS_BATCH: the entries of one directory.

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{DirectoryListing, Entry, ErrorKind, ListDirectory};
use o3_store::View;

use super::call::{Call, Found, find};
use super::error::{FsError, Result};
use super::json::Json;
use super::path::Level;
use super::status::{STATUS_BYTES, copies};
use super::stream::Pages;
use super::{rights, volumes};
use crate::http::Reply;

/// Reads a directory a page at a time.
struct Lister {
    /// For the next page.
    query: ListDirectory,
    copies: usize,
    /// One name with a colon fails the whole listing in Hadoop's client.
    hides_colons: bool,
}

impl Lister {
    /// Only the last page can be empty.
    async fn read(&mut self, view: &View) -> o3_proto::Result<DirectoryListing> {
        loop {
            let mut page = view.ask(self.query.clone()).await?;
            if self.hides_colons {
                page.entries.retain(|entry| !entry.name.contains(':'));
            }
            (self.query.after, self.query.after_is_gone) = (page.next.clone().unwrap_or_default(), false);
            if page.next.is_none() || !page.entries.is_empty() {
                return Ok(page);
            }
        }
    }

    /// Gives itself back if more pages follow.
    fn write(self, page: DirectoryListing, json: &mut Json) -> Option<Self> {
        json.entries(&page.entries, self.copies);
        if page.next.is_none() {
            json.end_statuses();
        }
        page.next.map(|_| self)
    }
}

impl Pages for Lister {
    async fn write_next(mut self, view: &View, json: &mut Json) -> o3_proto::Result<Option<Self>> {
        let page = self.read(view).await?;
        if is_of_file(&page) {
            return Err(ErrorKind::Raced.because("a file has replaced the directory that was being listed"));
        }
        Ok(self.write(page, json))
    }
}

fn is_of_file(page: &DirectoryListing) -> bool {
    page.entries.first().is_some_and(|entry| entry.name.is_empty())
}

/// `start` says only where the page begins.
async fn first_page(call: &Call<'_>, view: &View, start: ListDirectory) -> Result<(Lister, DirectoryListing)> {
    let query = ListDirectory { path: call.path.key().into(), limit: MAX_PAGE_KEYS, ..start };
    let mut lister = Lister { query, copies: 0, hides_colons: call.is_from_hadoop() };
    if call.path.level() < Level::Bucket {
        let mut entries = volumes::children(call, view.catalog())?;
        entries.retain(|entry| format!("{}/", entry.name) > lister.query.after);
        return Ok((lister, DirectoryListing { entries, next: None }));
    }
    let bucket = call.bucket(view)?;
    (lister.query.bucket, lister.copies) = (bucket.id, copies(view.catalog(), bucket.scheme));
    if !rights::may_list(&call.caller, bucket, call.path.prefix()) {
        // Only a file can pass, so a refusal costs no page.
        call.look_up(view, bucket).await?;
    }
    let page = lister.read(view).await.map_err(FsError::from);
    if !page.as_ref().is_ok_and(is_of_file) {
        call.check_list(bucket)?;
    } else if !rights::may_list(&call.caller, bucket, call.path.key()) {
        call.look_up(view, bucket).await?;
    }
    Ok((lister, page.map_err(|error| if error.is_absence() { call.not_found() } else { error })?))
}

pub async fn whole(call: &Call<'_>, view: View) -> Result<Reply> {
    let (lister, page) = first_page(call, &view, ListDirectory::default()).await?;
    drop(view);
    let mut json = Json::new();
    let rest = lister.write(page, json.begin_statuses());
    Ok(call.reply_in_pages(json, rest))
}

pub async fn batch(call: &Call<'_>, view: View) -> Result<Reply> {
    let (after, after_is_gone) = match (call.parameters.get("cursor"), call.parameters.get("startAfter")) {
        (None, Some(name)) => cursor_of(call, &view, name).await?,
        (cursor, _) => (cursor.unwrap_or_default().into(), false),
    };
    let start = ListDirectory { after, after_is_gone, ..ListDirectory::default() };
    let (mut lister, mut page) = first_page(call, &view, start).await?;
    if page.next.is_some() {
        lister.query.limit = 1;
        let following = lister.read(&view).await?.entries;
        let length = length_to_resume_by_name(&page.entries, following.first());
        shorten(&mut page, length);
    }
    drop(view);
    shorten(&mut page, MAX_PAGE_KEYS as usize);
    let mut json = Json::new();
    Ok(call.reply(json.begin_page().entries(&page.entries, lister.copies).end_page(page.next.as_deref(), 0)))
}

/// Stock clients give the bare name of the last entry that they saw. Adds a directory's slash, and says if it is gone.
async fn cursor_of(call: &Call<'_>, view: &View, name: &str) -> Result<(String, bool)> {
    if call.path.level() < Level::Bucket {
        return Ok((format!("{name}/"), false));
    }
    Ok(match find(view, call.bucket(view)?.id, &[call.path.prefix(), name].concat(), false).await? {
        Some(Found::Directory(_)) => (format!("{name}/"), false),
        found => (name.into(), found.is_none()),
    })
}

/// `a.txt` sorts between the file `a` and the directory `a`. So a page ends on a name that has no such neighbour, and
/// then the next is the same whatever has become of that name.
fn length_to_resume_by_name(entries: &[Entry], following: Option<&Entry>) -> usize {
    let is_clear = |at: &usize| {
        let neighbours = [at.checked_sub(1).map(|before| &entries[before]), entries.get(at + 1).or(following)];
        let mut endings = neighbours.into_iter().flatten().filter_map(|it| it.name.strip_prefix(&entries[*at].name));
        endings.all(|ending| ending > "/")
    };
    (0..entries.len()).rfind(is_clear).map_or(entries.len(), |last| last + 1)
}

fn shorten(page: &mut DirectoryListing, length: usize) {
    if page.entries.len() > length {
        page.entries.truncate(length);
        let slash = |entry: &Entry| if entry.directory.is_some() { "/" } else { "" };
        page.next = page.entries.last().map(|last| [&last.name, slash(last)].concat());
    }
}

impl Json {
    pub fn begin_page(&mut self) -> &mut Self {
        self.object("DirectoryListing").object("partialListing").begin_statuses()
    }

    pub fn end_page(&mut self, next: Option<&str>, omitted: usize) -> &mut Self {
        self.end_statuses().end_object().number("remainingEntries", u8::from(next.is_some()));
        if omitted > 0 {
            self.number("omitted", omitted);
        }
        self.text("cursor", next.unwrap_or_default()).end_object()
    }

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
