//! Refuses what a request asks for and would not get, such as a lock or a condition on an operation that has none.

use http::HeaderMap;

use super::encryption;
use super::operation::Operation::{self, *};
use super::subresource::{Property, Subresource};
use crate::http::{Code, Query, Result, SSE, SSE_KEY_ID};

pub fn refuse(operation: Operation, headers: &HeaderMap, query: &Query) -> Result<()> {
    if query.get("versionId").is_some_and(|version| version != "null") && !takes_version(operation) {
        return Err(Code::InvalidArgument.because("This operation does not accept a version id."));
    }
    for (name, value) in headers {
        let (name, value) = (name.as_str(), value.as_bytes());
        if name == "x-amz-storage-class" && !matches!(value, b"STANDARD" | b"") {
            return Err(Code::InvalidStorageClass.because("The only storage class is STANDARD."));
        }
        if matches!(name, SSE | SSE_KEY_ID) && reads_object(operation) {
            return Err(Code::InvalidArgument.because(format!("{name} is for writing an object, not for reading one.")));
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
        let sets_policy = matches!(operation, PutSetting(Subresource::Policy) | DeleteSetting(Subresource::Policy));
        let is_judged = judges_conditions(operation) || (sets_policy && header.ends_with("-match"));
        return (!is_judged).then_some("a condition on this operation");
    }
    if header == "content-range" {
        return matches!(operation, PutObject | AppendObject | PostObject | UploadPart).then_some("a partial write");
    }
    // Nearly every request has these two, which ask for nothing.
    let name = header.strip_prefix("x-amz-").filter(|&name| !matches!(name, "date" | "content-sha256"))?;
    let makes_object = matches!(operation, PutObject | AppendObject | PostObject | CopyObject | CreateMultipartUpload);
    let joins_upload = matches!(operation, UploadPart | UploadPartCopy | CompleteMultipartUpload);
    let sets_acl =
        makes_object || matches!(operation, CreateBucket | PutProperty(Property::Acl) | PutSetting(Subresource::Acl));
    let (feature, is_met) = match name {
        // Some clients send these three with every request.
        "acl" if matches!(value, b"" | b"private" | b"bucket-owner-full-control" | b"bucket-owner-read") => {
            return None;
        }
        "acl" => ("an ACL in this operation", sets_acl),
        "object-ownership" => ("an ownership in this operation", operation == CreateBucket),
        "tagging" => ("tags in this operation", makes_object || value.is_empty()),
        "bucket-object-lock-enabled" => {
            ("a lock in this operation", operation == CreateBucket || value.eq_ignore_ascii_case(b"false"))
        }
        "object-lock-legal-hold" if value == b"OFF" => return None,
        "object-lock-mode" | "object-lock-retain-until-date" | "object-lock-legal-hold" => {
            ("a lock in this operation", makes_object)
        }
        // It saves calls to a key service, and there are none.
        "server-side-encryption-bucket-key-enabled" => return None,
        "server-side-encryption" | "server-side-encryption-aws-kms-key-id" => {
            ("encryption in this operation", makes_object || joins_upload)
        }
        "server-side-encryption-context" => ("an encryption context", false),
        "mfa" => ("MFA", false),
        "bucket-namespace" => ("a bucket namespace", value == b"global"),
        "write-offset-bytes" => ("an append by this operation", operation == AppendObject),
        "copy-source" => ("a copy by this operation", matches!(operation, CopyObject | UploadPartCopy)),
        "copy-source-range" => ("a range in this operation", operation == UploadPartCopy),
        "rename-source" => ("a rename without ?renameObject", operation == RenameObject),
        "if-match-size" | "if-match-last-modified-time" => ("a condition on this operation", operation == DeleteObject),
        "if-match-initiated-time" => ("a condition on this operation", operation == AbortMultipartUpload),
        _ if name.starts_with("meta-") => return None,
        _ if name.starts_with("grant-") => ("an ACL in this operation", sets_acl || value.is_empty()),
        _ if name.starts_with("object-lock-") => ("a kind of lock", false),
        _ if header.starts_with(encryption::CUSTOMER) => (
            "encryption in this operation",
            makes_object || joins_upload || reads_object(operation) || operation == ListParts,
        ),
        _ if header.starts_with(encryption::SOURCE_CUSTOMER) => {
            ("a copy by this operation", matches!(operation, CopyObject | UploadPartCopy))
        }
        _ if name.contains("server-side-encryption") => ("a kind of encryption", false),
        _ => return None,
    };
    (!is_met).then_some(feature)
}

fn reads_object(operation: Operation) -> bool {
    matches!(operation, GetObject | HeadObject | GetObjectAttributes)
}

fn takes_version(operation: Operation) -> bool {
    reads_object(operation) || matches!(operation, GetProperty(_) | PutProperty(_) | DeleteObjectTagging | DeleteObject)
}

/// A read that ignores a condition harms nothing, and browsers add them unasked.
fn judges_conditions(operation: Operation) -> bool {
    let changes_bucket = matches!(operation, CreateBucket | DeleteBucket | PutSetting(_) | DeleteSetting(_));
    let changes_property = matches!(operation, PutProperty(_) | DeleteObjectTagging);
    let changes_upload =
        matches!(operation, CreateMultipartUpload | UploadPart | UploadPartCopy | AbortMultipartUpload);
    !(changes_bucket || changes_property || changes_upload || matches!(operation, DeleteObjects | PostObject))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protection_is_refused_unless_it_holds_anyway() {
        for (operation, header, value, is_refused) in [
            (RenameObject, "x-amz-server-side-encryption", "AES256", true),
            (DeleteObject, "x-amz-server-side-encryption-customer-key", "k", true),
            (PutObject, "x-amz-copy-source-server-side-encryption-customer-key", "k", true),
            (CompleteMultipartUpload, "x-amz-object-lock-mode", "COMPLIANCE", true),
            (UploadPart, "x-amz-acl", "public-read", true),
            (CopyObject, "x-amz-write-offset-bytes", "0", true),
            (PutObject, "x-amz-rename-source", "a", true),
            (DeleteObjects, "if-match", "*", true),
            (PutObject, "if-match", "*", false),
            (UploadPart, "x-amz-acl", "private", false),
            (PutObject, "x-amz-meta-server-side-encryption", "no", false),
        ] {
            assert_eq!(missing_feature(operation, header, value.as_bytes()).is_some(), is_refused, "{header}");
        }
    }
}
