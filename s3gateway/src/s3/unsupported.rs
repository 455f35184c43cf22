//! Refuses what a request asks for and would not get, such as encryption, a lock or a condition that nothing judges.

use http::HeaderMap;

use super::address::check_version;
use super::operation::Operation::{self, *};
use crate::error::{Code, Result};
use crate::url::Query;

pub fn refuse(operation: Operation, headers: &HeaderMap, query: &Query) -> Result<()> {
    check_version(query.get("versionId"))?;
    for (name, value) in headers {
        let (name, value) = (name.as_str(), value.as_bytes());
        if name == "x-amz-storage-class" && !matches!(value, b"STANDARD" | b"") {
            return Err(Code::InvalidStorageClass.because("The only storage class is STANDARD."));
        }
        if let Some(feature) = missing_feature(operation, name, value) {
            let error = Code::NotImplemented
                .because(format!("The header {name} asks for {feature}, which is not implemented."));
            return Err(error.with("Header", name));
        }
    }
    Ok(())
}

fn missing_feature(operation: Operation, header: &str, value: &[u8]) -> Option<&'static str> {
    if header.starts_with("if-") {
        return (!judges_conditions(operation)).then_some("a condition on this operation");
    }
    if header == "content-range" {
        return matches!(operation, PutObject | UploadPart).then_some("a partial write");
    }
    let name = header.strip_prefix("x-amz-")?;
    let (feature, is_met) = match name {
        // Only a bucket's owner and root have any rights, which is what these three ask for.
        "acl" => ("an ACL", matches!(value, b"" | b"private" | b"bucket-owner-full-control" | b"bucket-owner-read")),
        "object-ownership" => ("an ACL", value == b"BucketOwnerEnforced"),
        "tagging" => ("tagging", value.is_empty()),
        "bucket-object-lock-enabled" => ("Object Lock", value.eq_ignore_ascii_case(b"false")),
        "object-lock-legal-hold" => ("Object Lock", value == b"OFF"),
        "server-side-encryption-bucket-key-enabled" => ("encryption", value.eq_ignore_ascii_case(b"false")),
        "bucket-namespace" => ("a bucket namespace", value == b"global"),
        "write-offset-bytes" => ("an append", false),
        "copy-source" => ("a copy by this operation", matches!(operation, CopyObject | UploadPartCopy)),
        "copy-source-range" => ("a range in this operation", operation == UploadPartCopy),
        "rename-source" => ("a rename without ?renameObject", operation == RenameObject),
        "if-match-size" | "if-match-last-modified-time" => ("a condition on this operation", operation == DeleteObject),
        "if-match-initiated-time" => ("a condition on this operation", operation == AbortMultipartUpload),
        _ if name.starts_with("meta-") => return None,
        _ if name.starts_with("grant-") => ("an ACL", value.is_empty()),
        _ if name.starts_with("object-lock-") => ("Object Lock", false),
        _ if name.contains("server-side-encryption") => ("encryption", false),
        _ => return None,
    };
    (!is_met).then_some(feature)
}

/// A read that ignores a condition harms nothing, and browsers add them unasked.
fn judges_conditions(operation: Operation) -> bool {
    !matches!(
        operation,
        CreateBucket
            | DeleteBucket
            | DeleteObjects
            | CreateMultipartUpload
            | UploadPart
            | UploadPartCopy
            | AbortMultipartUpload
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protection_is_refused_unless_it_holds_anyway() {
        for (operation, header, value, is_refused) in [
            (PutObject, "x-amz-server-side-encryption", "AES256", true),
            (GetObject, "x-amz-server-side-encryption-customer-key", "k", true),
            (CopyObject, "x-amz-copy-source-server-side-encryption-customer-key", "k", true),
            (PutObject, "x-amz-object-lock-mode", "COMPLIANCE", true),
            (PutObject, "x-amz-acl", "public-read", true),
            (PutObject, "x-amz-write-offset-bytes", "0", true),
            (PutObject, "x-amz-rename-source", "a", true),
            (DeleteObjects, "if-match", "*", true),
            (PutObject, "if-match", "*", false),
            (PutObject, "x-amz-acl", "private", false),
            (PutObject, "x-amz-meta-server-side-encryption", "no", false),
        ] {
            assert_eq!(missing_feature(operation, header, value.as_bytes()).is_some(), is_refused, "{header}");
        }
    }
}
