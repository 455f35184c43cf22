//! The S3 operations of a run, each with the check of its reply.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use md5::{Digest, Md5};
use memchr::memmem;
use ofs_client::{Config, Endpoint};

use super::connection::{Body, Connection, Request, collect};
use super::plan::{PAGE_KEYS, Plan};
use super::reply::Reply;
use super::signer::Head;
use super::upload::Upload;

const MAX_XML_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct S3 {
    pub connection: Connection,
    plan: Arc<Plan>,
    /// The path of the current request.
    path: String,
    /// The body of the last reply, unless that was an object.
    xml: Vec<u8>,
}

impl S3 {
    pub fn new(endpoint: &Endpoint, config: &Config, plan: &Arc<Plan>) -> Result<Self> {
        let connection = Connection::new(endpoint, config, plan.payload.size)?;
        Ok(Self { connection, plan: plan.clone(), path: format!("/{}", plan.bucket), xml: Vec::new() })
    }

    /// Whether the bucket had to be created.
    pub async fn ensure_bucket(&mut self, region: &str) -> Result<bool> {
        let Err(error) = self.list_page(&self.plan.prefix.clone(), 1, "").await else { return Ok(false) };
        if !matches!(error.downcast_ref(), Some(ofs_client::Error::Refused { status: StatusCode::NOT_FOUND, .. })) {
            return Err(error);
        }
        let location = format!(
            "<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint></CreateBucketConfiguration>"
        );
        let body = Body::Text(if region == "us-east-1" { "" } else { &location });
        self.call(None, Head::new("PUT"), body, StatusCode::OK).await?;
        Ok(true)
    }

    pub async fn delete_bucket(&mut self) -> Result<()> {
        self.call(None, Head::new("DELETE"), Body::None, StatusCode::NO_CONTENT).await.map(drop)
    }

    /// Returns the MD5 that the server claims, for the caller to check when there is time.
    pub async fn put(&mut self, object: u64) -> Result<u128> {
        self.set_path(Some(object));
        let head = Head { path: &self.path, ..Head::new("PUT") };
        let body = Body::Object(Upload { payload: &self.plan.payload, object, framing: self.plan.framing });
        let reply = self.connection.exchange(Request { head, body, expected: StatusCode::OK }, |_| Ok(())).await?;
        let acceptable = reply.md5.is_some() || !self.plan.checks_etags();
        ensure!(acceptable, "PUT {}: the ETag is not an MD5; if that is right, pass --opaque-etags", self.path);
        Ok(reply.md5.unwrap_or(0))
    }

    pub async fn get(&mut self, object: u64) -> Result<()> {
        self.set_path(Some(object));
        let (payload, mut offset) = (&self.plan.payload, 0);
        let compare = |piece: &[u8]| {
            ensure!(payload.matches(object, offset, piece), "wrong bytes at or after offset {offset}");
            offset += piece.len() as u64;
            Ok(())
        };
        let head = Head { path: &self.path, ..Head::new("GET") };
        let request = Request { head, body: Body::None, expected: StatusCode::OK };
        let reply = self.connection.exchange(request, compare).await?;
        self.check_description("GET", object, offset, &reply)
    }

    pub async fn head(&mut self, object: u64) -> Result<()> {
        let reply = self.call(Some(object), Head::new("HEAD"), Body::None, StatusCode::OK).await?;
        self.check_description("HEAD", object, reply.length.unwrap_or(0), &reply)
    }

    pub async fn list(&mut self, after: Option<u64>) -> Result<()> {
        let start = after.map(|object| self.plan.key(object)).unwrap_or_default();
        self.list_page(&self.plan.prefix.clone(), PAGE_KEYS, &start).await?;
        let (listed, expected) = (self.count("<Key>"), self.plan.readable().min(PAGE_KEYS));
        let is_last = after.is_some() && self.count("<IsTruncated>false") == 1;
        ensure!(listed == expected || is_last, "a listing of {} has {listed} keys, not {expected}", self.path);
        Ok(())
    }

    /// Lists the start of the queue that `oldest` should head.
    pub async fn peek(&mut self, oldest: u64) -> Result<()> {
        let key = self.plan.key(oldest);
        self.list_page(key.trim_end_matches(|letter| letter != '/'), 1, "").await?;
        ensure!(self.count(&format!("<Key>{key}</Key>")) == 1, "{key} is not listed first in its queue");
        Ok(())
    }

    pub async fn copy(&mut self, from: u64, to: u64) -> Result<()> {
        self.set_path(Some(from));
        let source = self.path.clone();
        let head = Head { copy_source: Some(&source), ..Head::new("PUT") };
        self.call(Some(to), head, Body::Text(""), StatusCode::OK).await?;
        // A copy can fail after its status has been sent.
        self.refuse_error_body()?;
        let proof = self.md5_of(from).map_or_else(|| "<ETag>".into(), |md5| format!("{md5:032x}"));
        ensure!(self.count(&proof) == 1, "the copy of {source} does not have its ETag");
        Ok(())
    }

    pub async fn delete(&mut self, object: u64) -> Result<()> {
        self.call(Some(object), Head::new("DELETE"), Body::None, StatusCode::NO_CONTENT).await.map(drop)
    }

    pub async fn delete_many(&mut self, objects: &[u64]) -> Result<()> {
        let mut xml = String::from("<Delete><Quiet>true</Quiet>");
        for &object in objects {
            xml += "<Object><Key>";
            self.plan.push_key(object, &mut xml);
            xml += "</Key></Object>";
        }
        xml += "</Delete>";
        let md5 = BASE64_STANDARD.encode(Md5::digest(&xml));
        let head = Head { query: "delete=", content_md5: Some(&md5), ..Head::new("POST") };
        self.call(None, head, Body::Text(&xml), StatusCode::OK).await?;
        // Some servers report the keys that a failed request never made.
        if self.count("<Error>") > self.count("<Code>NoSuchKey</Code>") { self.refuse_error_body() } else { Ok(()) }
    }

    async fn list_page(&mut self, prefix: &str, keys: u64, after: &str) -> Result<()> {
        let mark = if after.is_empty() { "" } else { "&start-after=" };
        let query = format!("list-type=2&max-keys={keys}&prefix={prefix}{mark}{after}").replace('/', "%2F");
        self.call(None, Head { query: &query, ..Head::new("GET") }, Body::None, StatusCode::OK).await.map(drop)
    }

    /// Sends `head` to an object, or else to the bucket.
    async fn call(&mut self, object: Option<u64>, head: Head<'_>, body: Body<'_>, status: StatusCode) -> Result<Reply> {
        self.set_path(object);
        let sink = collect(&mut self.xml, MAX_XML_BYTES);
        let head = Head { path: &self.path, ..head };
        self.connection.exchange(Request { head, body, expected: status }, sink).await
    }

    fn set_path(&mut self, object: Option<u64>) {
        self.path.truncate(1 + self.plan.bucket.len());
        if let Some(object) = object {
            self.path.push('/');
            self.plan.push_key(object, &mut self.path);
        }
    }

    fn check_description(&self, method: &str, object: u64, length: u64, reply: &Reply) -> Result<()> {
        let (path, size) = (&self.path, self.plan.payload.size);
        ensure!(length == size, "{method} {path}: the length is {length}, not {size}");
        let same_etag = self.md5_of(object).is_none_or(|md5| reply.md5 == Some(md5));
        ensure!(same_etag, "{method} {path}: the ETag is not the one that its PUT gave");
        Ok(())
    }

    fn md5_of(&self, object: u64) -> Option<u128> {
        self.plan.etag_of(object)?.get().copied()
    }

    fn refuse_error_body(&self) -> Result<()> {
        let Some(start) = memmem::find(&self.xml, b"<Error>") else { return Ok(()) };
        Err(ofs_client::Error::refused(StatusCode::OK, &self.xml[start..])).context(self.path.clone())
    }

    fn count(&self, text: &str) -> u64 {
        memmem::find_iter(&self.xml, text).count() as u64
    }
}
