//! Reads objects, each provided that it is still as it was listed.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Method};

use super::{Remote, if_found, unless_changed, unquoted, with_header};
use crate::client::Message;
use crate::sync::checksum::{Checksum, text};
use crate::sync::place::{Description, Entry, Kind};
use crate::sync::{Result, SyncError};

const CONTENT_HEADERS: [&str; 6] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"];
const HEADS_AT_ONCE: usize = 8;

impl Remote {
    pub async fn find(&self, key: &str) -> Result<Option<Entry>> {
        if !self.is_in_snapshot() && self.check_fits(key).is_err() {
            return Ok(None);
        }
        let Some(reply) = if_found(self.send(self.message(Method::HEAD, key, "")).await)? else { return Ok(None) };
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
        let (head, body) = unless_changed(self.send(message).await)?.into_parts();
        Ok((head.headers, body))
    }

    /// The headers that a copy keeps.
    pub async fn metadata(&self, entry: &Entry) -> Result<HeaderMap> {
        self.kept(entry, &self.whole(Method::HEAD, entry).await?.0).await
    }

    async fn kept(&self, entry: &Entry, headers: &HeaderMap) -> Result<HeaderMap> {
        let is_kept = |name: &str| name.starts_with("x-amz-meta-") || CONTENT_HEADERS.contains(&name);
        let kept = headers.iter().filter(|(name, _)| is_kept(name.as_str()));
        let mut kept: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        if !self.0.store.ignores_tags && text(headers, "x-amz-tagging-count").is_some_and(|count| count != "0") {
            kept.insert("x-amz-tagging", self.tags(entry).await?);
        }
        Ok(kept)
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
        Checksum::md5(&entry.version).filter(|_| !self.0.store.has_opaque_etags)
    }

    async fn description(&self, entry: &Entry, headers: &HeaderMap) -> Result<Description> {
        let is_kms = text(headers, "x-amz-server-side-encryption").is_some_and(|kind| kind.starts_with("aws:kms"));
        let checksum = match (Checksum::crc_in(headers), entry.version.split_once('-')) {
            (Some(crc), _) => Some(crc),
            _ if is_kms || self.0.store.has_opaque_etags => None,
            (None, None) => self.listed_checksum(entry),
            (None, Some((md5, count))) => match (Checksum::md5(md5), count.parse()) {
                (Some(_), Ok(count)) => self.part_sizes(entry, count).await?,
                _ => None,
            },
        };
        Ok(Description { headers: self.kept(entry, headers).await?, mode: None, checksum })
    }

    /// The ETag of a multipart upload is a checksum only together with the sizes of its parts, which not all stores tell.
    async fn part_sizes(&self, entry: &Entry, count: u16) -> Result<Option<Checksum>> {
        let size = async |number| {
            let reply = self.send(self.reading(Method::HEAD, entry, &format!("?partNumber={number}"))?).await?;
            Ok::<_, SyncError>(length(reply.headers()).unwrap_or_default())
        };
        match stream::iter(1..=count).map(size).buffered(HEADS_AT_ONCE).try_collect::<VecDeque<_>>().await {
            Ok(sizes) if sizes.iter().try_fold(0u64, |sum, &size| sum.checked_add(size)) == Some(entry.size) => {
                Ok(Some(Checksum::Etag(entry.version.clone(), sizes)))
            }
            Err(error) if error.is_transient() => Err(error),
            _ => Ok(None),
        }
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
