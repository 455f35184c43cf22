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
    bucket: u64,
    path: String,
    copies: usize,
    /// One name with a colon fails the whole listing in Hadoop's client.
    hides_colons: bool,
}

/// Where a page begins.
#[derive(Default)]
struct Start {
    /// A directory's name has its slash, unless it is gone.
    after: String,
    is_gone: bool,
}

impl Start {
    fn after(cursor: impl Into<String>) -> Self {
        Self { after: cursor.into(), is_gone: false }
    }

    /// Stock clients give the bare name of the last entry that they saw.
    async fn after_name(call: &Call<'_>, view: &View, name: &str) -> Result<Self> {
        if call.path.level() < Level::Bucket {
            return Ok(Self::after(format!("{name}/")));
        }
        Ok(match find(view, call.bucket(view)?.id, &[call.path.prefix(), name].concat(), false).await? {
            Some(Found::Directory(_)) => Self::after(format!("{name}/")),
            found => Self { after: name.into(), is_gone: found.is_none() },
        })
    }
}

impl Lister {
    /// Only the last page can be empty.
    async fn read(&self, view: &View, mut start: Start, limit: u32) -> o3_proto::Result<DirectoryListing> {
        loop {
            let (bucket, path) = (self.bucket, self.path.clone());
            let query = ListDirectory { bucket, path, after: start.after, limit, after_is_gone: start.is_gone };
            let mut page = view.ask(query).await?;
            if self.hides_colons {
                page.entries.retain(|entry| !entry.name.contains(':'));
            }
            match page.next {
                Some(next) if page.entries.is_empty() => start = Start::after(next),
                _ => return Ok(page),
            }
        }
    }
}

fn is_of_file(page: &DirectoryListing) -> bool {
    page.entries.first().is_some_and(|entry| entry.name.is_empty())
}

async fn first_page(call: &Call<'_>, view: &View, start: Start) -> Result<(Lister, DirectoryListing)> {
    let mut lister = Lister { bucket: 0, path: call.path.key().into(), copies: 0, hides_colons: call.is_from_hadoop() };
    if call.path.level() < Level::Bucket {
        let mut entries = volumes::children(call, view.catalog())?;
        entries.retain(|entry| format!("{}/", entry.name) > start.after);
        return Ok((lister, DirectoryListing { entries, next: None }));
    }
    let bucket = call.bucket(view)?;
    (lister.bucket, lister.copies) = (bucket.id, copies(view.catalog(), bucket.scheme));
    if !rights::may_list(&call.caller, bucket, call.path.prefix()) {
        // Only a file can pass, so a refusal costs no page.
        call.look_up(view, bucket).await?;
    }
    let page = lister.read(view, start, MAX_PAGE_KEYS).await.map_err(FsError::from);
    if !page.as_ref().is_ok_and(is_of_file) {
        call.check_list(bucket)?;
    } else if !rights::may_list(&call.caller, bucket, call.path.key()) {
        call.look_up(view, bucket).await?;
    }
    Ok((lister, page.map_err(|error| if error.is_absence() { call.not_found() } else { error })?))
}

pub async fn whole(call: &Call<'_>, view: View) -> Result<Reply> {
    let (lister, page) = first_page(call, &view, Start::default()).await?;
    drop(view);
    let mut json = Json::new();
    let rest = Rest::write(lister, page, json.begin_statuses());
    Ok(call.reply_in_pages(json, rest))
}

/// What has not been sent of a long listing.
struct Rest {
    lister: Lister,
    after: String,
}

impl Rest {
    fn write(lister: Lister, page: DirectoryListing, json: &mut Json) -> Option<Self> {
        json.entries(&page.entries, lister.copies);
        if page.next.is_none() {
            json.end_statuses();
        }
        page.next.map(|after| Self { lister, after })
    }
}

impl Pages for Rest {
    async fn write_next(self, view: &View, json: &mut Json) -> o3_proto::Result<Option<Self>> {
        let page = self.lister.read(view, Start::after(self.after), MAX_PAGE_KEYS).await?;
        if is_of_file(&page) {
            return Err(ErrorKind::Raced.because("a file has replaced the directory that was being listed"));
        }
        Ok(Self::write(self.lister, page, json))
    }
}

pub async fn batch(call: &Call<'_>, view: View) -> Result<Reply> {
    let start = match (call.parameters.get("cursor"), call.parameters.get("startAfter")) {
        (None, Some(name)) => Start::after_name(call, &view, name).await?,
        (cursor, _) => Start::after(cursor.unwrap_or_default()),
    };
    let (lister, mut page) = first_page(call, &view, start).await?;
    if let Some(next) = &page.next {
        let following = lister.read(&view, Start::after(next), 1).await?.entries;
        let length = length_to_resume_by_name(&page.entries, following.first());
        shorten(&mut page, length);
    }
    drop(view);
    shorten(&mut page, MAX_PAGE_KEYS as usize);
    Ok(page_reply(call, page.next.as_deref(), 0, |json| json.entries(&page.entries, lister.copies)))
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
