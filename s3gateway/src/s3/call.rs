//! A request with its names resolved, as handlers see it.

use std::borrow::Cow;
use std::ops::Deref;

use http::HeaderMap;
use o3_access::{Caller, Resource};
use o3_proto::limits::MAX_PARTS;
use o3_proto::{Bucket, Catalog, ErrorKind, GetObject, ListParts, Object, Upload, UploadRef};
use o3_store::{Store, View};

use super::address::{Address, find_bucket};
use super::operation::Operation;
use super::versions::{self, parse_hex_id};
use crate::context::{Exchange, present};
use crate::http::{Code, Headers, Query, Result, encode, url};

/// For the lists of DeleteObjects and CompleteMultipartUpload.
pub const MAX_XML_BYTES: u64 = 8 << 20;

/// For a document that is read before its sender is known to have any rights.
pub const MAX_SMALL_XML_BYTES: u64 = 64 << 10;

/// Who asks, and with what words.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub exchange: &'a Exchange<'a>,
    /// As it was when the request arrived. All of the request's permissions are judged by it.
    pub catalog: &'a Catalog,
    pub caller: &'a Caller,
    pub headers: &'a HeaderMap,
    pub query: &'a Query<'a>,
    pub bucket_name: &'a str,
}

impl<'a> Request<'a> {
    pub fn store(&self) -> &'a Store {
        &self.exchange.state.store
    }

    /// What a copy reads.
    pub fn copy_source(&self) -> Result<VersionRef<'a>> {
        let (address, version) = Address::of_copy_source(self.headers.text("x-amz-copy-source")?.unwrap_or_default())?;
        let bucket = self.catalog.follow(find_bucket(self.catalog, self.caller.volume(), &address.bucket)?)?;
        let bucket = self.expect_owner(bucket, "x-amz-source-expected-bucket-owner")?;
        Ok(VersionRef { bucket, key: address.key, version })
    }

    fn expect_owner(&self, bucket: &'a Bucket, header: &str) -> Result<&'a Bucket> {
        if self.headers.text(header)?.is_some_and(|expected| expected != bucket.owner) {
            return Err(Code::AccessDenied.because(format!("The bucket is not owned by the user in {header}.")));
        }
        Ok(bucket)
    }
}

/// A request about a bucket that exists, or about a key in one.
pub struct Call<'a> {
    request: Request<'a>,
    pub operation: Operation,
    pub bucket: &'a Bucket,
    pub key: &'a str,
    pub version: Option<u64>,
}

impl<'a> Deref for Call<'a> {
    type Target = Request<'a>;

    fn deref(&self) -> &Request<'a> {
        &self.request
    }
}

/// One version of one key.
pub struct VersionRef<'a> {
    pub bucket: &'a Bucket,
    pub key: Cow<'a, str>,
    pub version: Option<u64>,
}

impl VersionRef<'_> {
    pub fn holding<'s>(&'s self, object: &'s Object) -> Resource<'s> {
        Resource::Object { bucket: self.bucket, key: &self.key, object: Some(object) }
    }
}

impl<'a> Call<'a> {
    pub fn new(request: Request<'a>, operation: Operation, key: &'a str) -> Result<Self> {
        let entry = find_bucket(request.catalog, request.caller.volume(), request.bucket_name)?;
        // Deleting a link removes the link. All else goes through it, and needs rights to what it shows.
        let bucket = if operation == Operation::DeleteBucket { entry } else { request.catalog.follow(entry)? };
        let bucket = request.expect_owner(bucket, "x-amz-expected-bucket-owner")?;
        let version = request.query.get("versionId").map(versions::parse_id).transpose()?;
        Ok(Self { request, operation, bucket, key, version })
    }

    pub fn named(&self) -> VersionRef<'_> {
        VersionRef { bucket: self.bucket, key: self.key.into(), version: self.version }
    }

    /// The current object at a key of this bucket, for the server's own decisions: the caller may have no right to it.
    pub async fn peek(&self, view: &View, key: &str) -> Result<Option<Object>> {
        match view.ask(GetObject { bucket: self.bucket.id, key: key.into(), ..GetObject::default() }).await {
            Ok(found) => Ok(found.object),
            Err(error) if error.is(ErrorKind::NoSuchKey) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The object's URL, in the style of the request's.
    pub fn location(&self) -> Result<String> {
        let scheme = if self.exchange.origin.is_tls { "https" } else { "http" };
        let mut location = format!("{scheme}://{}", self.headers.text("host")?.unwrap_or_default());
        if self.exchange.state.domains.bucket_of(self.headers).is_none() {
            location = format!("{location}/{}", self.bucket_name);
        }
        Ok(format!("{location}/{}", encode(self.key, url::PATH)))
    }
}

pub fn upload_ref(call: &Call) -> Result<UploadRef> {
    let text = call.query.text("uploadId");
    let id = parse_hex_id(text)
        .ok_or_else(|| Code::NoSuchUpload.because("There is no such upload.").with("UploadId", text))?;
    Ok(UploadRef { bucket: call.bucket.id, key: call.key.into(), id })
}

pub fn part_number(query: &Query) -> Result<u32> {
    let number = query.number("partNumber")?.filter(|number| (1..=MAX_PARTS).contains(number));
    number.ok_or_else(|| Code::InvalidArgument.because(format!("partNumber must be from 1 to {MAX_PARTS}.")))
}

pub async fn find_upload(view: &View, upload: &UploadRef) -> Result<Upload> {
    present(&view.ask(ListParts { upload: Some(upload.clone()), after: 0, limit: 0 }).await?.upload).cloned()
}
