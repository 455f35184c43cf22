//! The condition keys that an S3 request gives to policies.

use o3_access::{RequestContext, acl, lock_value, request_tag_values};
use o3_proto::{Bucket, Retention, Tag, Upload, now_ms, original_key, version_text};
use o3_store::DEFAULT_KEY;

use super::call::{Call, Request};
use super::operation::Operation::{self, *};
use super::{encryption, lock, tags};
use crate::http::{Headers, SSE, SSE_CUSTOMER_ALGORITHM, SSE_KEY_ID, encryption_headers};

/// Each is a key as `s3:NAME`. A customer's key is not among them, or a policy could spell it out.
const HEADERS: [&str; 8] = [
    "if-match",
    "x-amz-acl",
    "x-amz-metadata-directive",
    "x-amz-object-ownership",
    "x-amz-storage-class",
    "x-amz-website-redirect-location",
    SSE,
    SSE_CUSTOMER_ALGORITHM,
];

/// Nothing is worked out until a policy asks. The optional fields say what the headers do not.
#[derive(Clone, Copy)]
pub struct S3Context<'a> {
    pub request: &'a Request<'a>,
    pub operation: Operation,
    pub version: Option<u64>,
    pub region: Option<&'a str>,
    pub tags: Option<&'a [Tag]>,
    pub retention: Option<&'a Retention>,
    pub legal_hold: Option<bool>,
    /// The upload that a part belongs to.
    pub upload: Option<(&'a Upload, &'a Bucket)>,
}

impl<'a> S3Context<'a> {
    pub fn of(request: &'a Request<'a>, operation: Operation) -> Self {
        let (tags, retention, upload) = (None, None, None);
        Self { request, operation, version: None, region: None, tags, retention, legal_hold: None, upload }
    }

    fn tags(&self) -> Vec<Tag> {
        match (self.tags, self.upload) {
            (Some(tags), _) => tags.to_vec(),
            (_, Some((upload, _))) => upload.properties().tags.clone(),
            _ => tags::from_headers(self.operation, self.request.headers).unwrap_or_default(),
        }
    }

    fn retention(&self) -> Option<Retention> {
        match self.upload {
            Some((upload, _)) => upload.properties().retention,
            None if matches!(self.operation, PutProperty(_)) => self.retention.copied(),
            None => lock::retention_from_headers(self.request.headers).ok().flatten(),
        }
        .filter(|retention| retention.until_ms > 0)
    }

    fn legal_hold(&self) -> Option<bool> {
        let of_upload = || self.upload?.0.properties().legal_hold;
        self.legal_hold.or_else(of_upload).or_else(|| lock::hold_from_headers(self.request.headers).ok().flatten())
    }

    fn value(&self, name: &str) -> Option<String> {
        let query = self.request.query;
        let lists = matches!(self.operation, ListObjects | ListObjectsV2 | ListObjectVersions | ListMultipartUploads);
        match name {
            "prefix" if lists => Some(query.text(name).into()),
            "delimiter" | "max-keys" if lists => query.get(name).map(String::from),
            // Only `*` keeps a write from replacing an object, which is what a policy that asks for it means.
            "if-none-match" => {
                self.request.headers.text(name).ok()?.filter(|etags| etags.trim() == "*").map(String::from)
            }
            "versionid" => self.version.map(version_text),
            "locationconstraint" => self.region.map(String::from),
            "objectcreationoperation" => match self.operation {
                PutObject | AppendObject | PostObject | CopyObject | RenameObject | CompleteMultipartUpload => {
                    Some("true".into())
                }
                CreateMultipartUpload | UploadPart | UploadPartCopy => Some("false".into()),
                _ => None,
            },
            _ if name.starts_with("object-lock-") => lock_value(name, self.retention(), self.legal_hold(), now_ms()),
            // These two in one spelling, so that no other gets past a rule.
            SSE_KEY_ID if self.upload.is_none() => {
                let id = self.request.headers.text(name).ok()?.filter(|id| !id.is_empty())?;
                Some(encryption::key_name(id).unwrap_or(DEFAULT_KEY).into())
            }
            "x-amz-copy-source" => {
                let source = self.request.copy_source().ok()?;
                Some(format!("{}/{}", source.bucket.name, original_key(&source.key)))
            }
            _ => self.upload.and_then(|(upload, bucket)| header_of_upload(upload, bucket, name)),
        }
    }
}

impl RequestContext for S3Context<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        let Some(name) = key.strip_prefix("s3:") else { return Vec::new() };
        if name.starts_with("requestobjecttag") {
            return request_tag_values(name, &self.tags());
        }
        match self.value(name) {
            Some(value) => vec![value],
            None if HEADERS.contains(&name) || name.starts_with("x-amz-grant-") => {
                let values = self.request.headers.get_all(name).into_iter().filter(|value| !value.is_empty());
                values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
            }
            None => Vec::new(),
        }
    }
}

/// The header that would have asked for what an upload has.
fn header_of_upload(upload: &Upload, bucket: &Bucket, name: &str) -> Option<String> {
    let properties = upload.properties();
    if name == "x-amz-acl" {
        let is_in_control = properties.acl.as_ref().is_none_or(|it| acl::gives_bucket_owner_control(it, bucket));
        return is_in_control.then(|| acl::FOR_BUCKET_OWNER.into());
    }
    let mut headers = encryption_headers(properties.encryption.as_ref()?);
    headers.find(|&(header, _)| header == name).map(|(_, value)| value.into())
}

impl Call<'_> {
    pub fn context(&self) -> S3Context<'_> {
        S3Context { version: self.version, ..S3Context::of(self, self.operation) }
    }
}
