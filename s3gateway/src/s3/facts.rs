//! The condition keys that an S3 request gives to policies.

use o3_proto::{Bucket, DAY_MS, Grant, Permission, Retention, Tag, Upload, grant, now_ms, original_key, version_text};
use o3_store::DEFAULT_KEY;

use super::operation::Operation::{self, *};
use super::{Request, encryption, lock, tags};
use crate::access::{Facts, tag_values};
use crate::headers::Headers;
use crate::time::precise_iso_date;

/// Each is a key as `s3:NAME`. A customer's key is not among them, or a policy could spell it out.
const HEADERS: [&str; 8] = [
    "if-match",
    "x-amz-acl",
    "x-amz-metadata-directive",
    "x-amz-object-ownership",
    "x-amz-storage-class",
    "x-amz-website-redirect-location",
    encryption::KIND,
    encryption::CUSTOMER_ALGORITHM,
];

/// Nothing is worked out until a policy asks. The optional fields say what the headers do not.
#[derive(Clone, Copy)]
pub struct RequestFacts<'a> {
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

impl<'a> RequestFacts<'a> {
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
            "object-lock-mode" => self.retention().map(|retention| lock::mode_name(retention.mode()).into()),
            "object-lock-retain-until-date" => self.retention().map(|retention| precise_iso_date(retention.until_ms)),
            "object-lock-remaining-retention-days" => {
                Some(self.retention()?.until_ms.saturating_sub(now_ms()).div_ceil(DAY_MS).to_string())
            }
            "object-lock-legal-hold" => self.legal_hold().map(|on| lock::hold_name(on).into()),
            // These two in one spelling, so that no other gets past a rule.
            encryption::KEY_NAME if self.upload.is_none() => {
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

impl Facts for RequestFacts<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        let Some(name) = key.strip_prefix("s3:") else { return Vec::new() };
        if name == "requestobjecttagkeys" {
            return self.tags().into_iter().map(|tag| tag.key).collect();
        }
        if let Some(wanted) = name.strip_prefix("requestobjecttag/") {
            return tag_values(&self.tags(), wanted).map(String::from).collect();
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
        let bucket_owner = Some(grant::Grantee::User(bucket.owner.clone()));
        let is_control = |grant: &Grant| grant.grantee == bucket_owner && grant.permission() == Permission::FullControl;
        let is_in_control =
            properties.acl.as_ref().is_none_or(|acl| acl.owner.is_empty() || acl.grants.iter().any(is_control));
        return is_in_control.then(|| "bucket-owner-full-control".into());
    }
    let mut headers = encryption::describe(properties.encryption.as_ref()?);
    headers.find(|&(header, _)| header == name).map(|(_, value)| value.into())
}
