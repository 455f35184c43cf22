//! Names the operation that a request asks for.

use http::{HeaderMap, Method};

use super::address::Address;
use super::subresource::{Property, Subresource};
use crate::http::{Code, Headers, Query, Result};

pub const WRITE_OFFSET: &str = "x-amz-write-offset-bytes";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    ListBuckets,
    CreateBucket,
    HeadBucket,
    DeleteBucket,
    GetBucketLocation,
    GetSetting(Subresource),
    PutSetting(Subresource),
    DeleteSetting(Subresource),
    ListObjects,
    ListObjectsV2,
    ListObjectVersions,
    GetObject,
    HeadObject,
    GetObjectAttributes,
    GetProperty(Property),
    PutProperty(Property),
    DeleteObjectTagging,
    PutObject,
    AppendObject,
    PostObject,
    CopyObject,
    RenameObject,
    DeleteObject,
    DeleteObjects,
    CreateMultipartUpload,
    UploadPart,
    UploadPartCopy,
    CompleteMultipartUpload,
    AbortMultipartUpload,
    ListParts,
    ListMultipartUploads,
}

enum Level {
    Service,
    Bucket,
    Object,
}

/// The parameters that qualify a read. Any other without a value is a subresource.
const READ_PARAMETERS: &str = "prefix delimiter marker max-keys encoding-type continuation-token start-after \
    fetch-owner key-marker version-id-marker upload-id-marker max-uploads max-parts part-number-marker max-buckets \
    bucket-region partNumber versionId";
/// The subresources that are known by name, with a value or without. `Subresource` and `Property` have the others.
const SUBRESOURCES: &str = "attributes delete list-type location renameObject uploadId uploads versions";

/// What a URL that is presigned with SigV2 may carry.
const SIGV2_PARAMETERS: &str = "AWSAccessKeyId Signature Expires content-type content-md5";

impl Operation {
    pub fn route(method: &Method, address: &Address, query: &Query, headers: &HeaderMap) -> Result<Self> {
        use Operation::*;
        let level = match (&*address.bucket, &*address.key) {
            ("", _) => Level::Service,
            (_, "") => Level::Bucket,
            _ => Level::Object,
        };
        let subresource = subresource(method, query)?;
        let copies = || headers.contains_key("x-amz-copy-source");
        let unknown = || Code::NotImplemented.because(format!("{method} ?{subresource} is not implemented here."));
        let setting = || Subresource::named(subresource).ok_or_else(unknown);
        let property = || Property::named(subresource).ok_or_else(unknown);
        Ok(match (level, method.as_str(), subresource) {
            (Level::Service, "GET", "") => ListBuckets,

            (Level::Bucket, "PUT", "") => CreateBucket,
            (Level::Bucket, "HEAD", "") => HeadBucket,
            (Level::Bucket, "DELETE", "") => DeleteBucket,
            (Level::Bucket, "POST", "delete") => DeleteObjects,
            (Level::Bucket, "POST", "") => PostObject,
            (Level::Bucket, "GET", "") => ListObjects,
            (Level::Bucket, "GET", "list-type") if query.text("list-type") == "2" => ListObjectsV2,
            (Level::Bucket, "GET", "versions") => ListObjectVersions,
            (Level::Bucket, "GET", "uploads") => ListMultipartUploads,
            (Level::Bucket, "GET", "location") => GetBucketLocation,
            (Level::Bucket, "GET", _) => GetSetting(setting()?),
            (Level::Bucket, "PUT", _) => PutSetting(setting()?),
            (Level::Bucket, "DELETE", _) => DeleteSetting(setting()?),

            (Level::Object, "GET", "") => GetObject,
            (Level::Object, "HEAD", "") => HeadObject,
            (Level::Object, "GET", "attributes") => GetObjectAttributes,
            (Level::Object, "PUT", "") if copies() => CopyObject,
            (Level::Object, "PUT", "") if headers.has_prefix(WRITE_OFFSET) => AppendObject,
            (Level::Object, "PUT", "") => PutObject,
            (Level::Object, "PUT", "renameObject") => RenameObject,
            (Level::Object, "DELETE", "") => DeleteObject,
            (Level::Object, "POST", "uploads") => CreateMultipartUpload,
            (Level::Object, "PUT", "uploadId") if copies() => UploadPartCopy,
            (Level::Object, "PUT", "uploadId") => UploadPart,
            (Level::Object, "POST", "uploadId") => CompleteMultipartUpload,
            (Level::Object, "DELETE", "uploadId") => AbortMultipartUpload,
            (Level::Object, "GET", "uploadId") => ListParts,
            (Level::Object, "GET", _) => GetProperty(property()?),
            (Level::Object, "PUT", _) => PutProperty(property()?),
            (Level::Object, "DELETE", "tagging") => DeleteObjectTagging,

            (_, _, "") => return Err(Code::MethodNotAllowed.because(format!("{method} is not allowed here."))),
            _ => return Err(unknown()),
        })
    }
}

/// The one parameter that selects the operation, or the empty string.
///
/// A write has to account for each of its parameters, so that an unknown one never becomes a plain PUT or DELETE.
/// A read may carry unknown ones with values, as links do to get past caches.
fn subresource<'q>(method: &Method, query: &'q Query) -> Result<&'q str> {
    let is_among = |names: &str, name: &str| names.split(' ').any(|known| known == name);
    let mut selectors = query.iter().filter(|&(name, value)| match (method, name) {
        // As on AWS, these are for signatures, headers and the client's own notes.
        _ if name.starts_with("x-") || name.starts_with("X-") => false,
        _ if is_among(SIGV2_PARAMETERS, name) && query.has("Signature") => false,
        (&Method::GET | &Method::HEAD, _) if value.is_empty() => {
            !is_among(READ_PARAMETERS, name) && !name.starts_with("response-")
        }
        (&Method::GET | &Method::HEAD, _) => {
            is_among(SUBRESOURCES, name) || Subresource::named(name).is_some() || Property::named(name).is_some()
        }
        (&Method::PUT, "partNumber") => !query.has("uploadId"),
        (&Method::PUT | &Method::DELETE, "versionId") => false,
        _ => true,
    });
    match (selectors.next(), selectors.next()) {
        (None, _) => Ok(""),
        (Some((name, _)), None) if !name.is_empty() => Ok(name),
        (Some((first, _)), second) => {
            let second = second.map(|(name, _)| format!("&{name}")).unwrap_or_default();
            Err(Code::NotImplemented.because(format!("{method} ?{first}{second} is not implemented.")))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Operation::*;
    use super::*;

    fn route(request: &str) -> Result<Operation, Code> {
        let (method, target) = request.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (address, query) = (Address::parse(None, path).unwrap(), Query::parse(query).unwrap());
        Operation::route(&method.parse().unwrap(), &address, &query, &HeaderMap::new()).map_err(|error| error.code)
    }

    #[test]
    fn requests_find_their_operations() {
        for (request, operation) in [
            ("GET /?max-buckets=1", Ok(ListBuckets)),
            ("GET /b/?list-type=2&prefix=&delimiter=", Ok(ListObjectsV2)),
            ("GET /b?prefix&marker", Ok(ListObjects)),
            ("GET /b/k?partNumber=1&nocache=17&response-content-type=", Ok(GetObject)),
            ("PUT /b/k?x-id=PutObject&X-Amz-Expires=9", Ok(PutObject)),
            ("PUT /b/k?partNumber=1&uploadId=u", Ok(UploadPart)),
            ("DELETE /b/k?uploadId=", Ok(AbortMultipartUpload)),
            ("DELETE /b/k?versionId=null", Ok(DeleteObject)),
            ("PUT /b/k?AWSAccessKeyId=a&Signature=s&Expires=1&content-type=t", Ok(PutObject)),
            ("PUT /b/k?tagging&versionId=null", Ok(PutProperty(Property::Tags))),
            ("DELETE /b/k?acl", Err(Code::NotImplemented)),
            ("PUT /b/k?partNumber=1", Err(Code::NotImplemented)),
            ("PUT /b/k?uploadId=u&tagging", Err(Code::NotImplemented)),
            ("GET /b/k?torrent", Err(Code::NotImplemented)),
            ("GET /b?analytics&id=1", Err(Code::NotImplemented)),
            ("PATCH /b/k", Err(Code::MethodNotAllowed)),
        ] {
            assert_eq!(route(request), operation, "{request}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_unknown_parameter_never_becomes_a_write(
            request in "(PUT|DELETE) /b(/k)?\\?(torrent|restore|prefix|[d-w]{1,5}|=)(=[a-z]?)?"
        ) {
            prop_assert_eq!(route(&request), Err(Code::NotImplemented));
        }
    }
}
