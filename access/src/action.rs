//! What can be allowed or denied, named as in policies.

macro_rules! actions {
    ($($service:literal: $($action:ident)*,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($($action,)*)*
        }

        impl Action {
            pub const ALL: &[Self] = &[$($(Self::$action,)*)*];

            /// Such as `s3:GetObject`.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$action => concat!($service, ":", stringify!($action)),)*)*
                }
            }
        }
    };
}

actions! {
    "s3":
        ListAllMyBuckets CreateBucket DeleteBucket ListBucket ListBucketVersions ListBucketMultipartUploads
        GetBucketLocation GetBucketAcl PutBucketAcl GetBucketPolicy PutBucketPolicy DeleteBucketPolicy
        GetBucketPolicyStatus GetBucketPublicAccessBlock PutBucketPublicAccessBlock GetBucketOwnershipControls
        PutBucketOwnershipControls GetBucketVersioning PutBucketVersioning GetBucketObjectLockConfiguration
        PutBucketObjectLockConfiguration GetBucketCORS PutBucketCORS GetLifecycleConfiguration
        PutLifecycleConfiguration GetBucketTagging PutBucketTagging GetEncryptionConfiguration
        PutEncryptionConfiguration GetBucketNotification PutBucketNotification GetAccelerateConfiguration
        GetBucketLogging GetBucketRequestPayment GetBucketWebsite GetReplicationConfiguration

        GetObject GetObjectVersion GetObjectAttributes GetObjectVersionAttributes PutObject DeleteObject
        DeleteObjectVersion AbortMultipartUpload ListMultipartUploadParts GetObjectAcl GetObjectVersionAcl
        PutObjectAcl PutObjectVersionAcl GetObjectTagging GetObjectVersionTagging PutObjectTagging
        PutObjectVersionTagging DeleteObjectTagging DeleteObjectVersionTagging GetObjectRetention PutObjectRetention
        GetObjectLegalHold PutObjectLegalHold BypassGovernanceRetention,
    "sts": AssumeRole,
    "admin":
        CreateVolume GetVolume UpdateVolume DeleteVolume GetBucketInfo UpdateBucket LinkBucket SetBucketTrash
        CreateUser GetUser DeleteUser SetUserPolicy CreateAccessKey DeleteAccessKey CreateToken
        CreateEncryptionKey ListEncryptionKeys ManageWebhooks GetClusterStatus GetMetrics CheckCluster SetNodeState
        AddDisk RemoveDisk ClearLostData BackUp CreateSnapshot DeleteSnapshot RestoreSnapshot ListSnapshots FinalizeUpgrade,
}

/// AWS's actions that no request here needs. Policies that were written for AWS may name them.
pub const UNUSED_ACTIONS: &str = "s3:DeleteBucketWebsite s3:GetAnalyticsConfiguration s3:GetBucketAbac \
    s3:GetIntelligentTieringConfiguration s3:GetInventoryConfiguration s3:GetMetricsConfiguration \
    s3:GetObjectTorrent s3:GetObjectVersionForReplication s3:GetObjectVersionTorrent s3:InitiateReplication \
    s3:ListTagsForResource s3:ObjectOwnerOverrideToBucketOwner s3:PutAccelerateConfiguration \
    s3:PutAnalyticsConfiguration s3:PutBucketAbac s3:PutBucketLogging s3:PutBucketRequestPayment s3:PutBucketWebsite \
    s3:PutIntelligentTieringConfiguration s3:PutInventoryConfiguration s3:PutMetricsConfiguration \
    s3:PutReplicationConfiguration s3:ReplicateDelete s3:ReplicateObject s3:ReplicateTags s3:RestoreObject \
    s3:TagResource s3:UntagResource s3:GetAccountPublicAccessBlock s3:PutAccountPublicAccessBlock \
    s3:ListAccessPoints sts:GetCallerIdentity sts:TagSession";

/// Iceberg catalogs allow these. Using a named key takes no right here, so they cannot be denied.
pub const KMS_ACTIONS: &str = "kms:Decrypt kms:DescribeKey kms:Encrypt kms:GenerateDataKey \
    kms:GenerateDataKeyWithoutPlaintext kms:ReEncryptFrom kms:ReEncryptTo";

use Action::*;
use o3_proto::{Bucket, Versioning};

impl Action {
    /// Only these are subject to a bucket's policy.
    pub(super) fn is_s3(self) -> bool {
        self.name().starts_with("s3:")
    }

    pub(super) fn changes_nothing(self) -> bool {
        self.name().contains(":Get") || self.name().contains(":List")
    }

    /// Each would let its holder become root, make the server use any address or folder, or cannot be undone.
    /// No policy grants them.
    pub(super) fn is_for_root_alone(self) -> bool {
        matches!(self, SetUserPolicy | BackUp | ManageWebhooks | AddDisk | ClearLostData | FinalizeUpgrade)
    }

    /// Owning the resource is not enough for these.
    pub(super) fn needs_a_grant(self) -> bool {
        matches!(self, UpdateVolume | UpdateBucket | CreateUser | DeleteUser)
    }

    /// Whether it makes or reveals a credential.
    pub(super) fn yields_credentials(self) -> bool {
        matches!(self, AssumeRole | CreateUser | CreateAccessKey | CreateToken | BackUp)
    }

    /// Another action that does the same in this bucket, so that a `Deny` of that counts for this one too.
    pub(super) fn equivalent(self, bucket: &Bucket) -> Option<Self> {
        Some(match self {
            GetObjectVersion => GetObject,
            GetObjectVersionAttributes => GetObjectAttributes,
            GetObjectVersionAcl => GetObjectAcl,
            PutObjectVersionAcl => PutObjectAcl,
            GetObjectVersionTagging => GetObjectTagging,
            PutObjectVersionTagging => PutObjectTagging,
            DeleteObjectVersionTagging => DeleteObjectTagging,
            DeleteObjectVersion if !bucket.keeps_versions() => DeleteObject,
            DeleteObject if bucket.settings().versioning() != Versioning::Enabled => DeleteObjectVersion,
            _ => return None,
        })
    }

    /// They are listed together above.
    pub(super) fn is_on_objects(self) -> bool {
        (GetObject as u32..=BypassGovernanceRetention as u32).contains(&(self as u32))
    }

    pub(super) fn is_on_bucket_policy(self) -> bool {
        matches!(self, GetBucketPolicy | PutBucketPolicy | DeleteBucketPolicy)
    }

    pub(super) fn is_on_object_acl(self) -> bool {
        matches!(self, GetObjectAcl | GetObjectVersionAcl | PutObjectAcl | PutObjectVersionAcl)
    }

    pub(super) fn reads_object(self) -> bool {
        matches!(self, GetObject | GetObjectVersion | GetObjectAttributes | GetObjectVersionAttributes)
    }

    pub(super) fn is_on_object_tags(self) -> bool {
        matches!(self, GetObjectTagging | PutObjectTagging | DeleteObjectTagging)
            || matches!(self, GetObjectVersionTagging | PutObjectVersionTagging | DeleteObjectVersionTagging)
    }

    /// As on AWS, writes and deletes do not look at the object that is there.
    pub(super) fn sees_existing_tags(self) -> bool {
        self.reads_object()
            || self.is_on_object_acl()
            || self.is_on_object_tags()
            || matches!(self, GetObjectRetention | PutObjectRetention | GetObjectLegalHold | PutObjectLegalHold)
    }
}

#[derive(Clone, Copy)]
pub struct ActionSet(u128);

const _: () = assert!(Action::ALL.len() <= u128::BITS as usize);

impl ActionSet {
    pub fn of(is_member: impl Fn(Action) -> bool) -> Self {
        Self(Action::ALL.iter().filter(|&&action| is_member(action)).fold(0, |set, &action| set | 1 << action as u32))
    }

    pub fn contains(self, action: Action) -> bool {
        self.0 >> action as u32 & 1 == 1
    }

    pub fn any(self, test: impl Fn(Action) -> bool) -> bool {
        self.0 & Self::of(test).0 != 0
    }
}
