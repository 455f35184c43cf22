//! The ids of versions and uploads, and the headers that name a version.

use http::HeaderName;
use o3_proto::{Bucket, Object, version_text};

use crate::http::{Code, Reply, Result};

pub const VERSION_ID: HeaderName = HeaderName::from_static("x-amz-version-id");
pub const DELETE_MARKER: HeaderName = HeaderName::from_static("x-amz-delete-marker");

/// Zero is the version that an object has where versioning is not on.
pub fn parse_id(text: &str) -> Result<u64> {
    let version = if text == "null" { Some(0) } else { parse_hex_id(text).filter(|&id| id != 0) };
    version.ok_or_else(|| Code::InvalidArgument.because("Invalid version id specified.").with("ArgumentValue", text))
}

impl Reply {
    pub fn with_version(self, version: Option<u64>) -> Self {
        let Some(version) = version else { return self };
        self.with(VERSION_ID, version_text(version))
    }

    pub fn with_version_of(self, bucket: &Bucket, object: &Object) -> Self {
        self.with_version(bucket.keeps_versions().then(|| object.version()))
    }
}

/// Reads the id of an upload or a version.
pub fn parse_hex_id(text: &str) -> Option<u64> {
    hex::FromHex::from_hex(text).ok().map(u64::from_be_bytes)
}
