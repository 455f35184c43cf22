//! Which bucket and key a request names: in its path, its host name, or a source header.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, HeaderValue, header};
use o3_proto::limits::check_key;
use o3_proto::{Bucket, DEFAULT_VOLUME};
use o3_store::Catalog;
use percent_encoding::percent_decode;

use super::versions;
use crate::error::{Code, Result};
use crate::monitor::Subject;
use crate::url::{Query, decode, decode_component};

/// The host names under which a bucket is a subdomain, longest first.
pub struct Domains(Vec<String>);

impl Domains {
    pub fn new(configured: Vec<String>) -> Self {
        let names = configured.iter().map(|name| without_port(name.trim()).trim_matches('.')).chain(["localhost"]);
        let mut names: Vec<_> = names.map(str::to_ascii_lowercase).collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self(names)
    }

    pub fn bucket_of(&self, headers: &HeaderMap) -> Option<String> {
        let host = without_port(headers.get(header::HOST)?.to_str().ok()?).trim_end_matches('.');
        let before_domain = self.0.iter().find_map(|domain| {
            let (before, end) = host.split_at(host.len().checked_sub(domain.len())?);
            (end.eq_ignore_ascii_case(domain) && (before.is_empty() || before.ends_with('.'))).then_some(before)
        })?;
        before_domain.strip_suffix('.').map(str::to_ascii_lowercase)
    }
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').map_or(host, |(name, _)| name)
}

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
    pub fn describe(&self, subject: &mut Subject, own_volume: &str, query: &Query, headers: &HeaderMap) {
        let (volume, bucket) = split_volume(own_volume, &self.bucket);
        subject.set_place(volume, bucket, &self.key);
        subject.version = query.get("versionId").map(String::from);
        let source = headers.get("x-amz-copy-source").or(headers.get("x-amz-rename-source"));
        subject.source = source.map(|value| percent_decode(value.as_bytes()).decode_utf8_lossy().into_owned());
    }

    /// Reads `x-amz-copy-source`, and the version that it names. Some clients encode its slashes too, and s5cmd sends a space as `+`.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn address<'a>(bucket: &'a str, key: &'a str) -> Address<'a> {
        Address { bucket: bucket.into(), key: key.into() }
    }

    #[test]
    fn a_subdomain_of_a_known_domain_is_a_bucket() {
        let domains = Domains::new(vec!["example.com".into(), "S3.Example.com:9878".into()]);
        for (host, bucket) in [
            ("a.b.localhost:9878", Some("a.b")),
            ("Photos.s3.example.com", Some("photos")),
            ("photos.example.com.", Some("photos")),
            ("s3.example.com", None),
            ("badexample.com", None),
            ("localhost", None),
            ("[::1]:9878", None),
        ] {
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            assert_eq!(domains.bucket_of(&headers).as_deref(), bucket, "{host}");
        }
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
