//! Each operation's name in S3's API, by which it is counted, audited and made to fail.

use super::operation::Operation::{self, *};
use super::subresource::Property::*;
use super::subresource::Subresource;
use crate::context::{Api, Label};

macro_rules! names {
    ($($same:ident)*; $($operation:pat => $name:ident,)*; $($kind:ident($setting:ident) => $of_setting:ident,)*) => {
        enum Name {
            $($same,)* $($name,)* $($of_setting,)*
        }

        pub const NAMES: &[&str] = &[$(stringify!($same),)* $(stringify!($name),)* $(stringify!($of_setting),)*];

        impl Operation {
            pub fn label(self) -> Label {
                let name = match self {
                    $($same => Name::$same,)*
                    $($operation => Name::$name,)*
                    $($kind(Subresource::$setting) => Name::$of_setting,)*
                    PutSetting(_) | DeleteSetting(_) => return Api::S3.other(),
                };
                Api::S3.label(name as usize)
            }
        }
    };
}

names! {
    ListBuckets CreateBucket HeadBucket DeleteBucket GetBucketLocation ListObjects ListObjectsV2 ListObjectVersions
    GetObject HeadObject GetObjectAttributes DeleteObjectTagging PostObject CopyObject RenameObject DeleteObject
    DeleteObjects CreateMultipartUpload UploadPart UploadPartCopy CompleteMultipartUpload AbortMultipartUpload
    ListParts ListMultipartUploads;

    PutObject | AppendObject => PutObject,
    GetProperty(Acl) => GetObjectAcl,
    PutProperty(Acl) => PutObjectAcl,
    GetProperty(Tags) => GetObjectTagging,
    PutProperty(Tags) => PutObjectTagging,
    GetProperty(Retention) => GetObjectRetention,
    PutProperty(Retention) => PutObjectRetention,
    GetProperty(LegalHold) => GetObjectLegalHold,
    PutProperty(LegalHold) => PutObjectLegalHold,;

    GetSetting(Acl) => GetBucketAcl,
    PutSetting(Acl) => PutBucketAcl,
    GetSetting(Cors) => GetBucketCors,
    PutSetting(Cors) => PutBucketCors,
    DeleteSetting(Cors) => DeleteBucketCors,
    GetSetting(Encryption) => GetBucketEncryption,
    PutSetting(Encryption) => PutBucketEncryption,
    DeleteSetting(Encryption) => DeleteBucketEncryption,
    GetSetting(Lifecycle) => GetBucketLifecycleConfiguration,
    PutSetting(Lifecycle) => PutBucketLifecycleConfiguration,
    DeleteSetting(Lifecycle) => DeleteBucketLifecycle,
    GetSetting(Notification) => GetBucketNotificationConfiguration,
    PutSetting(Notification) => PutBucketNotificationConfiguration,
    GetSetting(ObjectLock) => GetObjectLockConfiguration,
    PutSetting(ObjectLock) => PutObjectLockConfiguration,
    GetSetting(OwnershipControls) => GetBucketOwnershipControls,
    PutSetting(OwnershipControls) => PutBucketOwnershipControls,
    DeleteSetting(OwnershipControls) => DeleteBucketOwnershipControls,
    GetSetting(Policy) => GetBucketPolicy,
    PutSetting(Policy) => PutBucketPolicy,
    DeleteSetting(Policy) => DeleteBucketPolicy,
    GetSetting(PolicyStatus) => GetBucketPolicyStatus,
    GetSetting(PublicAccessBlock) => GetPublicAccessBlock,
    PutSetting(PublicAccessBlock) => PutPublicAccessBlock,
    DeleteSetting(PublicAccessBlock) => DeletePublicAccessBlock,
    GetSetting(Tagging) => GetBucketTagging,
    PutSetting(Tagging) => PutBucketTagging,
    DeleteSetting(Tagging) => DeleteBucketTagging,
    GetSetting(Versioning) => GetBucketVersioning,
    PutSetting(Versioning) => PutBucketVersioning,
    GetSetting(Accelerate) => GetBucketAccelerateConfiguration,
    GetSetting(Logging) => GetBucketLogging,
    GetSetting(Replication) => GetBucketReplication,
    GetSetting(RequestPayment) => GetBucketRequestPayment,
    GetSetting(Website) => GetBucketWebsite,
}
