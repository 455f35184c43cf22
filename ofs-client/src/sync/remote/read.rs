//! Reads objects, each provided that it is still as it was listed.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Method, StatusCode};

use super::{Remote, if_found, unless_changed, unquoted, with_header};
use crate::Error;
use crate::client::Message;
use crate::sync::checksum::{Checksum, text};
use crate::sync::details::{Details, Encryption};
use crate::sync::entry::{Description, Entry, Kind};
use crate::sync::error::{Result, SyncError, unless_refused};

const HEADS_AT_ONCE: usize = 8;

impl Remote {
    pub async fn find(&self, key: &str) -> Result<Option<Entry>> {
        if !self.is_in_snapshot() && self.check_fits(key).is_err() {
            return Ok(None);
        }
        if self.lists_details() {
            return self.find_by_listing(key).await;
        }
        let reply = match if_found(self.send(self.message(Method::HEAD, key, "")).await) {
            Ok(Some(reply)) => reply,
            // It may need a customer's key.
            Err(error) if error.status() == Some(StatusCode::BAD_REQUEST) => return self.find_by_listing(key).await,
            absent => return absent.map(|_| None),
        };
        let entry = |headers| {
            let modified = httpdate::parse_http_date(text(headers, "last-modified")?).ok()?;
            let (size, version) = (length(headers)?, unquoted(text(headers, "etag")?));
            Some(Entry { size, modified, version, ..Entry::bare(key.into(), Kind::File) })
        };
        entry(reply.headers()).map(Some).ok_or_else(|| SyncError::bad_reply("it lacks a size, a time or an ETag"))
    }

    fn reading(&self, method: Method, entry: &Entry, query: &str) -> Result<Message> {
        with_header(self.message(method, &entry.key, query), "if-match", format!("\"{}\"", entry.version))
    }

    /// Asks for what follows some bytes of a range.
    fn rest_of(&self, entry: &Entry, range: Range<u64>) -> Result<impl Fn(u64) -> Message + use<>> {
        let message = self.reading(Method::GET, entry, "")?;
        Ok(move |received| {
            let rest = range_text(&(range.start + received..range.end));
            with_header(message.clone(), "range", rest).expect("a range is printable")
        })
    }

    async fn whole(&self, method: Method, entry: &Entry) -> Result<(HeaderMap, Bytes)> {
        let mut message = with_header(self.reading(method, entry, "")?, "x-amz-checksum-mode", "ENABLED")?;
        if message.method == Method::GET && entry.size > 0 {
            message = message.resumable(self.rest_of(entry, 0..entry.size)?);
        }
        match unless_changed(self.send(message).await) {
            Err(error) if error.status() == Some(StatusCode::BAD_REQUEST) && self.needs_key(entry).await => {
                Err(SyncError::customer_key())
            }
            reply => reply.map(http::Response::into_parts).map(|(head, body)| (head.headers, body)),
        }
    }

    /// The reply to a HEAD cannot say why it is refused.
    async fn needs_key(&self, entry: &Entry) -> bool {
        matches!(self.read(entry, 0..1).await, Err(SyncError::Store(Error::Refused { code, .. })) if code == "InvalidRequest")
    }

    pub async fn details(&self, entry: &Entry) -> Result<Details> {
        self.details_in(entry, &self.whole(Method::HEAD, entry).await?.0).await
    }

    /// Adds what only a listing or another request tells.
    async fn details_in(&self, entry: &Entry, headers: &HeaderMap) -> Result<Details> {
        let mut details = Details::from_headers(headers)?;
        if let Some(listed) = entry.details.as_deref().cloned() {
            let Details { tags, is_public, hides_tags, hides_lock, .. } = listed;
            return Ok(Details { tags, is_public, hides_tags, hides_lock, ..details });
        }
        if !self.0.store.ignores_tags && text(headers, "x-amz-tagging-count").is_some_and(|count| count != "0") {
            details.tags = self.tags(entry).await?;
        }
        Ok(Details { hides_lock: self.hides_lock(entry, headers).await?, ..details })
    }

    pub async fn describe(&self, entry: &Entry) -> Result<Description> {
        self.description(entry, &self.whole(Method::HEAD, entry).await?.0).await
    }

    pub async fn get(&self, entry: &Entry) -> Result<(Description, Bytes)> {
        let (headers, bytes) = self.whole(Method::GET, entry).await?;
        Ok((self.description(entry, &headers).await?, of_length(bytes, entry.size)?))
    }

    pub async fn read(&self, entry: &Entry, range: Range<u64>) -> Result<Bytes> {
        let after = self.rest_of(entry, range.clone())?;
        of_length(unless_changed(self.send(after(0).resumable(after)).await)?.into_body(), range.end - range.start)
    }

    /// Its ETag as a checksum, if that has the form of an MD5.
    pub fn listed_checksum(&self, entry: &Entry) -> Option<Checksum> {
        let needs_key = entry.details.as_ref().is_some_and(|details| details.encryption == Encryption::Customer);
        Checksum::md5(&entry.version).filter(|_| !self.0.store.has_opaque_etags && !needs_key)
    }

    async fn description(&self, entry: &Entry, headers: &HeaderMap) -> Result<Description> {
        let details = self.details_in(entry, headers).await?;
        let is_kms = matches!(details.encryption, Encryption::Named { .. });
        let checksum = match (Checksum::crc_in(headers), entry.version.split_once('-')) {
            (Some(crc), _) => Some(crc),
            _ if is_kms || self.0.store.has_opaque_etags => None,
            (None, None) => self.listed_checksum(entry),
            (None, Some((md5, count))) => match (Checksum::md5(md5), count.parse()) {
                (Some(_), Ok(count)) => self.part_sizes(entry, count).await?,
                _ => None,
            },
        };
        Ok(Description { details, checksum })
    }

    /// The ETag of a multipart upload is a checksum only together with the sizes of its parts, which not all stores tell.
    async fn part_sizes(&self, entry: &Entry, count: u16) -> Result<Option<Checksum>> {
        let size = async |number| {
            let reply = self.send(self.reading(Method::HEAD, entry, &format!("?partNumber={number}"))?).await?;
            Ok::<_, SyncError>(length(reply.headers()).unwrap_or_default())
        };
        let sizes = unless_refused(stream::iter(1..=count).map(size).buffered(HEADS_AT_ONCE).try_collect().await)?;
        let total = |sizes: &VecDeque<u64>| sizes.iter().try_fold(0u64, |sum, &size| sum.checked_add(size));
        let sizes = sizes.filter(|sizes| total(sizes) == Some(entry.size));
        Ok(sizes.map(|sizes| Checksum::Etag(entry.version.clone(), sizes)))
    }
}

pub(super) fn range_text(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

fn length(headers: &HeaderMap) -> Option<u64> {
    text(headers, "content-length")?.parse().ok()
}

fn of_length(bytes: Bytes, wanted: u64) -> Result<Bytes> {
    match bytes.len() as u64 {
        length if length == wanted => Ok(bytes),
        length => Err(SyncError::bad_reply(format!("it has {length} bytes, not {wanted}"))),
    }
}
