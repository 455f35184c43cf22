//! A prefix in a bucket. Ozonide too is reached by S3's calls, since only they can name every key and carry metadata.
//!
//! This file builds and sends requests. On it stand `bucket`, `list` and `properties`, then `read`, then `write`.

mod bucket;
mod list;
mod properties;
mod read;
mod write;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Method, Response, StatusCode};
use md5::{Digest, Md5};
use parking_lot::Mutex;
use percent_encoding::utf8_percent_encode;
use serde::de::DeserializeOwned;

use super::source_id::BucketId;
use super::{Result, Store, SyncError};
use crate::client::Message;
use crate::path::SNAPSHOT_DIRECTORY;
use crate::request::{COMPONENT, PATH};
use crate::{Client, Error, FileSystem, FsPath, Timeouts};

/// Asks Ozonide for more in a listing. Other stores ignore it.
const DETAILS: &str = "x-o3-details";
const MAX_KEY_BYTES: usize = 1024;
/// Before each further try of a request that a server was too busy for, or tripped on.
const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(3)];

#[derive(Clone)]
pub struct Remote(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    store: Store,
    fs: FileSystem,
    /// Tries each node once.
    fs_without_retries: FileSystem,
    pauses: &'static [Duration],
    /// Shared with the other paths in the bucket.
    info: Arc<Mutex<Arc<BucketInfo>>>,
    /// Ozonide takes `VOLUME:BUCKET`.
    bucket: String,
    /// Empty, or with a slash at its end.
    prefix: String,
    /// Absent if the store is spoken to in plain S3.
    path: Option<FsPath>,
}

/// What the store last said of the bucket. It is fetched afresh for each round of a follower.
#[derive(Default)]
pub struct BucketInfo {
    pub id: Option<BucketId>,
    /// Absent unless the store's listings have details.
    path: Option<FsPath>,
    is_public: bool,
    /// In the whole store, if its health was asked for.
    pub unreadable_containers: u64,
    /// The replies about settings, each asked for once.
    settings: tokio::sync::Mutex<HashMap<&'static str, crate::Result<Bytes>>>,
}

impl Remote {
    pub fn s3(store: Store, path: &str) -> Result<Self> {
        let (bucket, directory) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty() {
            return Err(SyncError::Unusable(format!("s3://{path} names no bucket")));
        }
        let slash = if directory.is_empty() || directory.ends_with('/') { "" } else { "/" };
        let prefix = format!("{directory}{slash}");
        Ok(Self(Arc::new(Inner { bucket: bucket.into(), prefix, ..connect(store)? })))
    }

    pub fn ozonide(store: Store, path: FsPath) -> Result<Self> {
        Self::at_path(connect(store)?, path)
    }

    /// Another path in the same bucket.
    pub fn beside(&self, path: FsPath) -> Result<Self> {
        Self::at_path(Inner::clone(&self.0), path)
    }

    /// For requests that are expected to fail.
    pub fn without_retries(&self) -> Self {
        Self(Arc::new(Inner { fs: self.0.fs_without_retries.clone(), pauses: &[], ..Inner::clone(&self.0) }))
    }

    fn at_path(inner: Inner, path: FsPath) -> Result<Self> {
        let bucket = path.bucket()?.names().collect::<Vec<_>>().join(":");
        let prefix = path.names().skip(2).flat_map(|name| [name, "/"]).collect();
        Ok(Self(Arc::new(Inner { bucket, prefix, path: Some(path), ..inner })))
    }

    pub fn as_ozonide(&self) -> Option<(&FileSystem, &FsPath)> {
        self.0.path.as_ref().map(|path| (&self.0.fs, path))
    }

    pub fn info(&self) -> Arc<BucketInfo> {
        self.0.info.lock().clone()
    }

    pub fn lists_details(&self) -> bool {
        self.info().path.is_some()
    }

    pub fn is_in_snapshot(&self) -> bool {
        self.0.prefix.split('/').any(|name| name == SNAPSHOT_DIRECTORY)
    }

    /// The same in each snapshot.
    fn live_prefix(&self) -> String {
        let mut names: Vec<_> = self.0.prefix.split('/').collect();
        if let Some(start) = names.iter().position(|name| *name == SNAPSHOT_DIRECTORY) {
            names.drain(start..start + 2);
        }
        names.join("/")
    }

    /// Without its volume.
    fn bare_bucket(&self) -> &str {
        self.0.bucket.rsplit(':').next().unwrap_or_default()
    }

    /// However it was named.
    fn is_ozonide(&self) -> bool {
        self.0.path.is_some() || self.info().id.is_some()
    }

    pub fn identity(&self) -> String {
        let nodes = self.0.store.endpoints.iter().map(ToString::to_string);
        format!("{}/{}/{}", nodes.min().unwrap_or_default(), self.0.bucket, self.live_prefix())
    }

    fn shares_store(&self, other: &Self) -> bool {
        self.0.store.endpoints.iter().any(|node| other.0.store.endpoints.contains(node))
    }

    /// Whether the store can copy from the other by itself.
    pub fn can_copy_from(&self, other: &Self) -> bool {
        let [mine, theirs] = [self, other].map(|side| side.0.store.config.credentials.access_key_id());
        self.shares_store(other) && mine == theirs
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (one, two) = (&self.0.prefix, &other.0.prefix);
        (one.starts_with(two) || two.starts_with(one))
            && match (&self.info().id, &other.info().id) {
                // A store that was restored from the other's backup has its ids.
                (Some(mine), Some(theirs)) => mine.is_same_bucket(theirs) && !mine.is_restored_since(theirs),
                // A bucket that is named without its volume may be in any.
                _ => self.shares_store(other) && self.bare_bucket() == other.bare_bucket(),
            }
    }

    pub fn check_target(&self) -> Result<()> {
        if self.is_ozonide() && self.is_in_snapshot() {
            return Err(SyncError::Unusable("a snapshot is read-only".into()));
        }
        Ok(())
    }

    pub fn check_fits(&self, key: &str) -> Result<()> {
        if self.0.prefix.len() + key.len() > MAX_KEY_BYTES {
            return Err(SyncError::Unfit("its key in the target would have over 1,024 bytes"));
        }
        if key.split('/').any(|name| name == SNAPSHOT_DIRECTORY) && self.is_ozonide() {
            return Err(SyncError::Unfit("Ozonide reserves the name .snapshot"));
        }
        Ok(())
    }

    fn url_path(&self, key: &str) -> String {
        utf8_percent_encode(&format!("/{}/{}{key}", self.0.bucket, self.0.prefix), PATH).to_string()
    }

    /// `query` is empty, or starts with `?`.
    fn message(&self, method: Method, key: &str, query: &str) -> Message {
        Message::new(method, self.url_path(key) + query)
    }

    fn upload_message(&self, method: Method, key: &str, id: &str) -> Message {
        self.message(method, key, &format!("?uploadId={}", utf8_percent_encode(id, COMPONENT)))
    }

    fn bucket_message(&self, method: Method, query: &str) -> Message {
        Message::new(method, format!("/{}{query}", utf8_percent_encode(&self.0.bucket, PATH)))
    }

    fn bucket_query(&self, query: &str, below: &str) -> Message {
        let message = self.bucket_message(Method::GET, &format!("?{query}&encoding-type=url"));
        message.with("prefix", format_args!("{}{below}", self.0.prefix))
    }

    async fn send(&self, mut message: Message) -> Result<Response<Bytes>> {
        if matches!(message.method, Method::PUT | Method::POST) {
            // S3 wants it even if it is zero.
            message.headers.insert(CONTENT_LENGTH, message.body.len().into());
        }
        let mut pauses = self.0.pauses.iter().copied();
        loop {
            match (self.0.fs.send(message.clone()).await, pauses.next()) {
                (Err(Error::Refused { status, code, .. }), Some(pause))
                    if matches!(status.as_u16(), 429 | 500) || code == "RequestTimeout" =>
                {
                    tokio::time::sleep(pause).await;
                }
                (outcome, _) => return Ok(outcome?),
            }
        }
    }

    async fn xml<R: DeserializeOwned>(&self, message: Message) -> Result<R> {
        parse_xml(self.send(message).await?.body())
    }
}

/// A long operation sends its status early, and its failure in the body.
fn parse_xml<R: DeserializeOwned>(body: &[u8]) -> Result<R> {
    let text = str::from_utf8(body).map_err(SyncError::bad_reply)?.trim_start();
    quick_xml::de::from_str(text).map_err(|cause| match text.contains("<Error>") {
        true => Error::refused(StatusCode::INTERNAL_SERVER_ERROR, text.as_bytes()).into(),
        false => SyncError::bad_reply(cause),
    })
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.path {
            Some(path) => write!(f, "ofs://{path}"),
            None => write!(f, "s3://{}/{}", self.0.bucket, self.0.prefix),
        }
    }
}

/// With no bucket yet.
fn connect(store: Store) -> Result<Inner> {
    let client = Client::new(store.endpoints.clone(), store.config.clone())?;
    let fs_without_retries = FileSystem::new(client.clone(), Timeouts { retry: Duration::ZERO, ..store.timeouts });
    let (fs, (bucket, prefix, info)) = (FileSystem::new(client, store.timeouts), Default::default());
    Ok(Inner { store, fs, fs_without_retries, pauses: &PAUSES, info, bucket, prefix, path: None })
}

/// It is the one checksum that every store knows.
fn with_md5(message: Message, body: Bytes) -> Result<Message> {
    let md5 = BASE64_STANDARD.encode(Md5::digest(&body));
    with_header(Message { body, ..message }, "content-md5", md5)
}

fn with_header(mut message: Message, name: &'static str, value: impl AsRef<str>) -> Result<Message> {
    message.headers.insert(name, HeaderValue::from_str(value.as_ref()).map_err(SyncError::bad_reply)?);
    Ok(message)
}

fn unquoted(etag: &str) -> String {
    etag.trim_matches('"').into()
}

/// For the outcome of a request that named the version that it wanted.
fn unless_changed<T>(outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| match error.status() {
        Some(StatusCode::NOT_FOUND | StatusCode::PRECONDITION_FAILED) => SyncError::Changed,
        _ => error,
    })
}

fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        outcome => outcome.map(Some),
    }
}
