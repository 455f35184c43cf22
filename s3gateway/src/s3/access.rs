//! Who may do what. Each operation declares all that it needs, and that is checked before anything else is judged.

use http::HeaderMap;
use o3_proto::{Bucket, ErrorKind, User};
use o3_store::Catalog;

use super::address::Address;
use super::operation::Operation;
use super::rename;
use crate::error::{Code, Result};
use crate::headers::Headers;

/// Named as in AWS's policies.
#[derive(Clone, Copy, Debug)]
enum Permission {
    DeleteBucket,
    GetBucketConfiguration,
    ListBucket,
    ListBucketVersions,
    ListBucketMultipartUploads,
    GetObject,
    GetObjectAcl,
    GetObjectTagging,
    PutObject,
    DeleteObject,
    AbortMultipartUpload,
    ListMultipartUploadParts,
}

enum Needs {
    /// Any user may.
    Nothing,
    Target(Permission),
    TargetAndCopySource(Permission, Permission),
    TargetAndRenameSource(Permission, &'static [Permission]),
}

fn needs(operation: Operation) -> Needs {
    use Operation::*;
    Needs::Target(match operation {
        ListBuckets | CreateBucket => return Needs::Nothing,
        CopyObject | UploadPartCopy => return Needs::TargetAndCopySource(Permission::PutObject, Permission::GetObject),
        RenameObject => {
            let source = &[Permission::GetObject, Permission::DeleteObject];
            return Needs::TargetAndRenameSource(Permission::PutObject, source);
        }
        DeleteBucket => Permission::DeleteBucket,
        GetBucketLocation | GetBucketAcl | GetBucketSetting(_) => Permission::GetBucketConfiguration,
        HeadBucket | ListObjects | ListObjectsV2 => Permission::ListBucket,
        ListObjectVersions => Permission::ListBucketVersions,
        ListMultipartUploads => Permission::ListBucketMultipartUploads,
        GetObject | HeadObject | GetObjectAttributes => Permission::GetObject,
        GetObjectAcl => Permission::GetObjectAcl,
        GetObjectTagging => Permission::GetObjectTagging,
        PutObject | CreateMultipartUpload | UploadPart | CompleteMultipartUpload => Permission::PutObject,
        DeleteObject | DeleteObjects => Permission::DeleteObject,
        AbortMultipartUpload => Permission::AbortMultipartUpload,
        ListParts => Permission::ListMultipartUploadParts,
    })
}

/// An object that the caller may read.
pub struct Source {
    pub bucket: u64,
    pub key: String,
}

/// Gives the id of the bucket that the operation acts on (zero if none), and its source.
pub fn authorize(
    catalog: &Catalog,
    caller: &User,
    operation: Operation,
    address: &Address,
    headers: &HeaderMap,
) -> Result<(u64, Option<Source>)> {
    let allow = |name: &str, permission: Permission, owner_header: &str| -> Result<u64> {
        let entry = catalog.bucket(&caller.volume, name).map_err(|error| match error.kind() {
            ErrorKind::NoSuchBucket => {
                Code::NoSuchBucket.because("The bucket does not exist.").with("BucketName", name)
            }
            _ => error.into(),
        })?;
        // Deleting a link removes the link. All else goes through it, and needs rights to what it shows.
        let bucket = if matches!(permission, Permission::DeleteBucket) { entry } else { catalog.follow(entry)? };
        if !controls(caller, bucket) {
            return Err(Code::AccessDenied.because(format!("{} lacks {permission:?} on {name}.", caller.name)));
        }
        if headers.text(owner_header)?.is_some_and(|expected| expected != bucket.owner) {
            return Err(Code::AccessDenied.because(format!("{name} is not owned by the user in {owner_header}.")));
        }
        Ok(bucket.id)
    };
    let allow_target = |permission| allow(&address.bucket, permission, "x-amz-expected-bucket-owner");
    match needs(operation) {
        Needs::Nothing => Ok((0, None)),
        Needs::Target(permission) => Ok((allow_target(permission)?, None)),
        Needs::TargetAndCopySource(permission, on_source) => {
            let target = allow_target(permission)?;
            let source = Address::of_copy_source(headers.text("x-amz-copy-source")?.unwrap_or_default())?;
            let bucket = allow(&source.bucket, on_source, "x-amz-source-expected-bucket-owner")?;
            Ok((target, Some(Source { bucket, key: source.key.into_owned() })))
        }
        Needs::TargetAndRenameSource(permission, on_source) => {
            let bucket = allow_target(permission)?;
            on_source.iter().try_for_each(|&permission| allow_target(permission).map(drop))?;
            Ok((bucket, Some(Source { bucket, key: rename::source_key(&address.bucket, headers)? })))
        }
    }
}

/// Root has every permission on every bucket, and a user has them on its own.
pub fn controls(user: &User, bucket: &Bucket) -> bool {
    user.is_root() || bucket.owner == user.name
}
