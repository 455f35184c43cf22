//! Each operation's name in S3's API, by which it is counted, audited and made to fail.

use super::operation::Operation::{self, *};
use super::property::Property::*;
use super::settings::Subresource;
use crate::monitor::{Face, Label};

macro_rules! names {
    ($($same:ident)*; $($operation:pat => $name:ident,)*; $($kind:ident($setting:literal) => $of_setting:ident,)*) => {
        enum Name {
            $($same,)* $($name,)* $($of_setting,)*
        }

        pub const NAMES: &[&str] = &[$(stringify!($same),)* $(stringify!($name),)* $(stringify!($of_setting),)*];

        impl Operation {
            pub fn label(self) -> Label {
                let name = match self {
                    $($same => Name::$same,)*
                    $($operation => Name::$name,)*
                    $($kind(Subresource { name: $setting, .. }) => Name::$of_setting,)*
                    GetSetting(_) | PutSetting(_) | DeleteSetting(_) => return Face::S3.other(),
                };
                Face::S3.label(name as usize)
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

    GetSetting("acl") => GetBucketAcl,
    PutSetting("acl") => PutBucketAcl,
    GetSetting("cors") => GetBucketCors,
    PutSetting("cors") => PutBucketCors,
    DeleteSetting("cors") => DeleteBucketCors,
    GetSetting("encryption") => GetBucketEncryption,
    PutSetting("encryption") => PutBucketEncryption,
    DeleteSetting("encryption") => DeleteBucketEncryption,
    GetSetting("lifecycle") => GetBucketLifecycleConfiguration,
    PutSetting("lifecycle") => PutBucketLifecycleConfiguration,
    DeleteSetting("lifecycle") => DeleteBucketLifecycle,
    GetSetting("notification") => GetBucketNotificationConfiguration,
    PutSetting("notification") => PutBucketNotificationConfiguration,
    GetSetting("object-lock") => GetObjectLockConfiguration,
    PutSetting("object-lock") => PutObjectLockConfiguration,
    GetSetting("ownershipControls") => GetBucketOwnershipControls,
    PutSetting("ownershipControls") => PutBucketOwnershipControls,
    DeleteSetting("ownershipControls") => DeleteBucketOwnershipControls,
    GetSetting("policy") => GetBucketPolicy,
    PutSetting("policy") => PutBucketPolicy,
    DeleteSetting("policy") => DeleteBucketPolicy,
    GetSetting("policyStatus") => GetBucketPolicyStatus,
    GetSetting("publicAccessBlock") => GetPublicAccessBlock,
    PutSetting("publicAccessBlock") => PutPublicAccessBlock,
    DeleteSetting("publicAccessBlock") => DeletePublicAccessBlock,
    GetSetting("tagging") => GetBucketTagging,
    PutSetting("tagging") => PutBucketTagging,
    DeleteSetting("tagging") => DeleteBucketTagging,
    GetSetting("versioning") => GetBucketVersioning,
    PutSetting("versioning") => PutBucketVersioning,
    GetSetting("accelerate") => GetBucketAccelerateConfiguration,
    GetSetting("logging") => GetBucketLogging,
    GetSetting("replication") => GetBucketReplication,
    GetSetting("requestPayment") => GetBucketRequestPayment,
    GetSetting("website") => GetBucketWebsite,
}
