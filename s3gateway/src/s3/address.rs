//! Which bucket and key a request names: in its path, its host name, or a source header.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, HeaderValue};
use o3_proto::limits::check_key;
use o3_proto::{Bucket, Catalog, DEFAULT_VOLUME};
use percent_encoding::percent_decode;

use super::versions;
use crate::context::AuditFields;
use crate::http::{Code, Headers, Query, Result, decode, decode_component};

/// An empty bucket or key is none.
#[derive(Debug, PartialEq)]
pub struct Address<'a> {
    pub bucket: Cow<'a, str>,
    pub key: Cow<'a, str>,
}

impl<'a> Address<'a> {
    pub fn parse(host_bucket: Option<&'a str>, path: &'a str) -> Result<Self> {
        let invalid = || Code::InvalidURI.because("The path must be /, /bucket or /bucket/key.");
        let path = path.strip_prefix('/').ok_or_else(invalid)?;
        let (bucket, key) = match host_bucket {
            Some(bucket) => (bucket, path),
            None => path.split_once('/').unwrap_or((path, "")),
        };
        let address = Self { bucket: decode(bucket)?, key: decode(key)? };
        if !key.is_empty() {
            check_key(&address.key)?;
        }
        if bucket.is_empty() && !key.is_empty() { Err(invalid()) } else { Ok(address) }
    }

    /// For the audit log.
    pub fn describe(&self, audit: &mut AuditFields, own_volume: &str, query: &Query, headers: &HeaderMap) {
        let (volume, bucket) = split_volume(own_volume, &self.bucket);
        audit.set_resource(volume, bucket, &self.key);
        audit.version = query.get("versionId").map(String::from);
        let source = headers.get("x-amz-copy-source").or(headers.get("x-amz-rename-source"));
        audit.source = source.map(|value| percent_decode(value.as_bytes()).decode_utf8_lossy().into_owned());
    }

    /// Reads `x-amz-copy-source`, and the version that it names.
    /// Some clients encode its slashes too, and s5cmd sends a space as `+`.
    pub fn of_copy_source(text: &str) -> Result<(Self, Option<u64>)> {
        let (path, version) = text.split_once("?versionId=").unzip();
        let version = version.map(versions::parse_id).transpose()?;
        let path = decode_component(path.unwrap_or(text))?;
        let names = path.strip_prefix('/').unwrap_or(&path).split_once('/');
        let (bucket, key) =
            names.ok_or_else(|| Code::InvalidArgument.because("x-amz-copy-source must have the form bucket/key."))?;
        check_key(key)?;
        Ok((Self { bucket: bucket.to_owned().into(), key: key.to_owned().into() }, version))
    }
}

/// `VOLUME:BUCKET` names a bucket in any volume, and `:BUCKET` one in the default.
fn split_volume<'a>(own_volume: &'a str, name: &'a str) -> (&'a str, &'a str) {
    let (volume, bucket) = name.split_once(':').unwrap_or((own_volume, name));
    (if volume.is_empty() { DEFAULT_VOLUME } else { volume }, bucket)
}

/// The row of a bucket, which may be a link.
pub fn find_bucket<'a>(catalog: &'a Catalog, own_volume: &str, name: &str) -> Result<&'a Bucket> {
    let (volume, bucket) = split_volume(own_volume, name);
    let found = catalog.bucket(volume, bucket);
    found.map_err(|_| Code::NoSuchBucket.because("The bucket does not exist.").with("BucketName", name))
}

/// Presigners move `x-amz-*` headers into the query. They are signed there, and mean the same.
/// Returns whether there were any.
pub fn adopt_query_headers(query: &Query, headers: &mut HeaderMap) -> Result<bool> {
    let own_count = headers.len();
    for (name, value) in query.iter() {
        // The JavaScript SDK presigns every upload with the checksum of an empty body.
        let is_placeholder =
            (name, value) == ("x-amz-checksum-crc32", "AAAAAA==") || name == "x-amz-sdk-checksum-algorithm";
        if is_placeholder || !name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("x-amz-")) {
            continue;
        }
        let (Ok(header), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_bytes())) else {
            return Err(Code::InvalidArgument.because(format!("The query parameter {name:?} is not a valid header.")));
        };
        headers.entry(header).or_insert(value);
    }
    Ok(headers.len() > own_count)
}

/// Clients send the key alone, or after the bucket's name.
pub fn rename_source_key(bucket: &str, headers: &HeaderMap) -> Result<String> {
    let path = rename_source_path(headers)?;
    let key = decode(path.strip_prefix(bucket).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path))?;
    check_key(&key)?;
    Ok(key.into_owned())
}

pub fn rename_source_path(headers: &HeaderMap) -> Result<&str> {
    let text = headers.text("x-amz-rename-source")?;
    let text = text.ok_or_else(|| Code::InvalidArgument.because("A rename needs x-amz-rename-source."))?;
    Ok(text.strip_prefix('/').unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address<'a>(bucket: &'a str, key: &'a str) -> Address<'a> {
        Address { bucket: bucket.into(), key: key.into() }
    }

    #[test]
    fn keys_are_taken_as_given() {
        assert_eq!(Address::parse(None, "/b//a+%2B/../%C3%A9").unwrap(), address("b", "/a++/../é"));
        assert_eq!(Address::parse(None, "/b/").unwrap(), address("b", ""));
        assert_eq!(Address::parse(Some("b"), "/c/d").unwrap(), address("b", "c/d"));
        assert_eq!(Address::parse(None, "//key").unwrap_err().code, Code::InvalidURI);
        for source in ["b/a+%2B%3F", "/b/a%20%2B%3F?versionId=null", "%2Fb%2Fa+%2B%3F"] {
            assert_eq!(Address::of_copy_source(source).unwrap().0, address("b", "a +?"));
        }
        for source in ["b", "b/", "b/k?versionId=3"] {
            assert_eq!(Address::of_copy_source(source).unwrap_err().code, Code::InvalidArgument);
        }
    }
}
