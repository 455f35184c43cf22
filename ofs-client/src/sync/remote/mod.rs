//! A prefix in a bucket. Ozonide too is reached by S3's calls, since only they can spell every key and carry metadata.

mod list;
mod read;
mod tags;
mod write;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Method, Response, StatusCode};
use percent_encoding::utf8_percent_encode;
use serde::de::DeserializeOwned;

use super::{Result, Store, SyncError};
use crate::client::Message;
use crate::request::PATH;
use crate::snapshots::SNAPSHOT_DIRECTORY;
use crate::{Client, Error, FileSystem, FsPath};

const MAX_KEY_BYTES: usize = 1024;
/// Before each further try of a request that a server was too busy for, or tripped on.
const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(3)];

#[derive(Clone)]
pub struct Remote(Arc<Inner>);

struct Inner {
    store: Store,
    fs: FileSystem,
    /// Ozonide takes `VOLUME:BUCKET`.
    bucket: String,
    /// Empty, or with a slash at its end.
    prefix: String,
    /// Absent if the store is spoken to in plain S3.
    path: Option<FsPath>,
}

impl Remote {
    pub fn s3(store: Store, path: &str) -> Result<Self> {
        let (bucket, directory) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty() {
            return Err(SyncError::Unusable(format!("s3://{path} names no bucket")));
        }
        let slash = if directory.is_empty() || directory.ends_with('/') { "" } else { "/" };
        let (fs, prefix) = (connect(&store)?, format!("{directory}{slash}"));
        Ok(Self(Arc::new(Inner { store, fs, bucket: bucket.into(), prefix, path: None })))
    }

    pub fn ozonide(store: Store, path: FsPath) -> Result<Self> {
        Self::at_path(connect(&store)?, store, path)
    }

    /// Another path in the same store.
    pub fn beside(&self, path: FsPath) -> Result<Self> {
        Self::at_path(self.0.fs.clone(), self.0.store.clone(), path)
    }

    fn at_path(fs: FileSystem, store: Store, path: FsPath) -> Result<Self> {
        let bucket = path.bucket()?.names().collect::<Vec<_>>().join(":");
        let prefix = path.names().skip(2).flat_map(|name| [name, "/"]).collect();
        Ok(Self(Arc::new(Inner { store, fs, bucket, prefix, path: Some(path) })))
    }

    pub fn as_ozonide(&self) -> Option<(&FileSystem, &FsPath)> {
        self.0.path.as_ref().map(|path| (&self.0.fs, path))
    }

    pub fn is_in_snapshot(&self) -> bool {
        self.0.prefix.split('/').any(|name| name == SNAPSHOT_DIRECTORY)
    }

    pub fn identity(&self) -> String {
        let mut names: Vec<_> = self.0.prefix.split('/').collect();
        if let Some(start) = names.iter().position(|name| *name == SNAPSHOT_DIRECTORY) {
            names.drain(start..start + 2);
        }
        let nodes = self.0.store.endpoints.iter().map(ToString::to_string);
        format!("{}/{}/{}", nodes.min().unwrap_or_default(), self.0.bucket, names.join("/"))
    }

    fn shares_store(&self, other: &Self) -> bool {
        self.0.store.endpoints.iter().any(|node| other.0.store.endpoints.contains(node))
    }

    /// Whether the store can copy from the other by itself.
    pub fn can_copy_from(&self, other: &Self) -> bool {
        let [mine, theirs] = [self, other].map(|side| side.0.store.config.credentials.access_key_id());
        self.shares_store(other) && mine == theirs
    }

    pub async fn overlaps(&self, other: &Self) -> Result<bool> {
        let (one, two) = (&self.0, &other.0);
        if !one.prefix.starts_with(&two.prefix) && !two.prefix.starts_with(&one.prefix) {
            return Ok(false);
        }
        Ok(match tokio::try_join!(self.bucket_id(), other.bucket_id())? {
            (Some(mine), Some(theirs)) => mine == theirs,
            _ => {
                // A bucket that is named without its volume may be in any.
                let [mine, theirs] = [one, two].map(|side| side.bucket.rsplit(':').next());
                self.shares_store(other) && mine == theirs
            }
        })
    }

    /// Ozonide gives one, which is the same through any link and any node.
    async fn bucket_id(&self) -> Result<Option<HeaderValue>> {
        let target = format!("/{}", utf8_percent_encode(&self.0.bucket, PATH));
        match self.send(Message { target, ..self.message(Method::HEAD, "", "") }).await {
            Err(error) if error.is_transient() => Err(error),
            reply => Ok(reply.ok().and_then(|reply| reply.headers().get("x-o3-bucket-id").cloned())),
        }
    }

    pub async fn exists(&self) -> Result<bool> {
        let Some(path) = &self.0.path else { return Ok(self.has_keys().await? || self.0.prefix.is_empty()) };
        Ok(self.0.fs.is_directory(path).await?)
    }

    /// A mistyped name must not make a bucket.
    pub async fn check_target(&self) -> Result<()> {
        if self.0.path.is_some() && self.is_in_snapshot() {
            return Err(SyncError::Unusable("a snapshot is read-only".into()));
        }
        self.has_keys().await.map(drop)
    }

    pub fn check_fits(&self, key: &str) -> Result<()> {
        if self.0.prefix.len() + key.len() > MAX_KEY_BYTES {
            return Err(SyncError::Unfit("its key in the target would have over 1,024 bytes"));
        }
        if self.0.path.is_some() && key.split('/').any(|name| name == SNAPSHOT_DIRECTORY) {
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

    fn bucket_query(&self, query: &str, below: &str) -> Message {
        let target = format!("/{}?{query}&encoding-type=url", utf8_percent_encode(&self.0.bucket, PATH));
        Message { target, ..self.message(Method::GET, "", "") }.with("prefix", format_args!("{}{below}", self.0.prefix))
    }

    async fn send(&self, mut message: Message) -> Result<Response<Bytes>> {
        if matches!(message.method, Method::PUT | Method::POST) {
            // S3 wants it even if it is zero.
            message.headers.insert(CONTENT_LENGTH, message.body.len().into());
        }
        let mut pauses = PAUSES.into_iter();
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

    /// A long operation sends its status early, and its failure in the body.
    async fn xml<R: DeserializeOwned>(&self, message: Message) -> Result<R> {
        let body = self.send(message).await?.into_body();
        let text = str::from_utf8(&body).map_err(SyncError::bad_reply)?.trim_start();
        quick_xml::de::from_str(text).map_err(|cause| match text.contains("<Error>") {
            true => Error::refused(StatusCode::INTERNAL_SERVER_ERROR, text.as_bytes()).into(),
            false => SyncError::bad_reply(cause),
        })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.path {
            Some(path) => write!(f, "ofs://{path}"),
            None => write!(f, "s3://{}/{}", self.0.bucket, self.0.prefix),
        }
    }
}

fn connect(store: &Store) -> Result<FileSystem> {
    Ok(FileSystem::new(Client::new(store.endpoints.clone(), store.config.clone())?, store.timeouts))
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
