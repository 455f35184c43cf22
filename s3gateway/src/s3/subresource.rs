//! The subresources of a bucket and of an object, and the actions that read and change each.

use o3_access::Action;
use o3_proto::Setting;

use crate::http::{Code, Result, S3Error};

/// Each has its name and the action that reads it. One that can be set has in brackets its stored setting, the action
/// that sets it, and the action that deletes it if it can be deleted.
macro_rules! subresources {
    ($($variant:ident $name:literal $read:ident $([$setting:ident $put:ident $($delete:ident)?])?,)*) => {
        /// Of a bucket.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Subresource {
            $($variant,)*
        }

        impl Subresource {
            pub const ALL: &[(Self, &str, Action)] = &[$((Self::$variant, $name, Action::$read),)*];

            pub fn put_by(self) -> Result<(Action, Setting)> {
                match self {
                    $($(Self::$variant => Ok((Action::$put, Setting::$setting)),)?)*
                    _ => Err(self.not_writable()),
                }
            }

            pub fn deleted_by(self) -> Result<Action> {
                self.put_by()?;
                match self {
                    $($($(Self::$variant => Ok(Action::$delete),)?)?)*
                    _ => Err(Code::NotImplemented.because(format!("A bucket's {} cannot be deleted.", self.name()))),
                }
            }
        }
    };
}

subresources! {
    Acl "acl" GetBucketAcl [Acl PutBucketAcl],
    Cors "cors" GetBucketCORS [Cors PutBucketCORS PutBucketCORS],
    Encryption "encryption" GetEncryptionConfiguration
        [Encryption PutEncryptionConfiguration PutEncryptionConfiguration],
    Lifecycle "lifecycle" GetLifecycleConfiguration [Lifecycle PutLifecycleConfiguration PutLifecycleConfiguration],
    Notification "notification" GetBucketNotification [Notifications PutBucketNotification],
    ObjectLock "object-lock" GetBucketObjectLockConfiguration [Lock PutBucketObjectLockConfiguration],
    OwnershipControls "ownershipControls" GetBucketOwnershipControls
        [Ownership PutBucketOwnershipControls PutBucketOwnershipControls],
    Policy "policy" GetBucketPolicy [Policy PutBucketPolicy DeleteBucketPolicy],
    PolicyStatus "policyStatus" GetBucketPolicyStatus,
    PublicAccessBlock "publicAccessBlock" GetBucketPublicAccessBlock
        [PublicAccessBlock PutBucketPublicAccessBlock PutBucketPublicAccessBlock],
    Tagging "tagging" GetBucketTagging [Tags PutBucketTagging PutBucketTagging],
    Versioning "versioning" GetBucketVersioning [Versioning PutBucketVersioning],
    Accelerate "accelerate" GetAccelerateConfiguration,
    Logging "logging" GetBucketLogging,
    Replication "replication" GetReplicationConfiguration,
    RequestPayment "requestPayment" GetBucketRequestPayment,
    Website "website" GetBucketWebsite,
}

impl Subresource {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find_map(|&(subresource, known, _)| (known == name).then_some(subresource))
    }

    fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn read_by(self) -> Action {
        Self::ALL[self as usize].2
    }

    pub fn not_writable(self) -> S3Error {
        Code::NotImplemented.because(format!("Setting a bucket's {} is not implemented.", self.name()))
    }
}

/// The action on a key's current version, and that on a version which is named by its id.
#[derive(Clone, Copy)]
pub struct Versioned(pub Action, pub Action);

pub const READ: Versioned = Versioned(Action::GetObject, Action::GetObjectVersion);
pub const READ_TAGS: Versioned = Versioned(Action::GetObjectTagging, Action::GetObjectVersionTagging);
pub const DELETE: Versioned = Versioned(Action::DeleteObject, Action::DeleteObjectVersion);

impl Versioned {
    pub fn on(self, version: Option<u64>) -> Action {
        if version.is_some() { self.1 } else { self.0 }
    }
}

/// A subresource of an object's version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    Acl,
    Tags,
    Retention,
    LegalHold,
}

impl Property {
    pub fn named(subresource: &str) -> Option<Self> {
        match subresource {
            "acl" => Some(Self::Acl),
            "tagging" => Some(Self::Tags),
            "retention" => Some(Self::Retention),
            "legal-hold" => Some(Self::LegalHold),
            _ => None,
        }
    }

    pub fn read_by(self) -> Versioned {
        match self {
            Self::Acl => Versioned(Action::GetObjectAcl, Action::GetObjectVersionAcl),
            Self::Tags => READ_TAGS,
            Self::Retention => Versioned(Action::GetObjectRetention, Action::GetObjectRetention),
            Self::LegalHold => Versioned(Action::GetObjectLegalHold, Action::GetObjectLegalHold),
        }
    }

    pub fn changed_by(self) -> Versioned {
        match self {
            Self::Acl => Versioned(Action::PutObjectAcl, Action::PutObjectVersionAcl),
            Self::Tags => Versioned(Action::PutObjectTagging, Action::PutObjectVersionTagging),
            Self::Retention => Versioned(Action::PutObjectRetention, Action::PutObjectRetention),
            Self::LegalHold => Versioned(Action::PutObjectLegalHold, Action::PutObjectLegalHold),
        }
    }
}
