//! S3's errors, and the one place where the store's become them.

use std::borrow::Cow;

use http::{HeaderName, StatusCode};
use o3_proto::ErrorKind;

pub type Result<T, E = S3Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($status:ident: $($code:ident)*,)*) => {
        /// Each is named as S3 spells it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($($code,)*)*
        }

        impl Code {
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$code => stringify!($code),)*)*
                }
            }

            pub fn status(self) -> StatusCode {
                match self {
                    $($(Self::$code)|* => StatusCode::$status,)*
                }
            }
        }
    };
}

codes! {
    BAD_REQUEST:
        AccessControlListNotSupported AmbiguousGrantByEmailAddress AuthorizationHeaderMalformed
        AuthorizationQueryParametersError BadDigest BadRequest EncryptionTypeMismatch EntityTooLarge EntityTooSmall
        ExpiredToken IdempotencyParameterMismatch IncompleteBody IncorrectNumberOfFilesInPostRequest InvalidArgument
        InvalidBucketAclWithObjectOwnership InvalidBucketName InvalidDigest InvalidEncryptionAlgorithmError
        InvalidLocationConstraint InvalidPart InvalidPartOrder InvalidPolicyDocument InvalidRequest
        InvalidRetentionPeriod InvalidStorageClass InvalidTag InvalidToken InvalidURI InvalidWriteOffset
        KeyTooLongError MalformedACLError MalformedPolicy MalformedPOSTRequest MalformedTrailerError MalformedXML
        MaxPostPreDataLengthExceededError MetadataTooLarge RequestHeaderSectionTooLarge
        UnresolvableGrantByEmailAddress UserKeyMustBeSpecified XAmzContentSHA256Mismatch,
    FORBIDDEN:
        AccessDenied AccessForbidden InvalidAccessKeyId QuotaExceeded RequestTimeTooSkewed SignatureDoesNotMatch,
    NOT_FOUND:
        NoSuchBucket NoSuchBucketPolicy NoSuchCORSConfiguration NoSuchKey NoSuchLifecycleConfiguration
        NoSuchPublicAccessBlockConfiguration NoSuchTagSet NoSuchUpload NoSuchVersion NoSuchWebsiteConfiguration
        NoSuchObjectLockConfiguration ObjectLockConfigurationNotFoundError OwnershipControlsNotFoundError
        ReplicationConfigurationNotFoundError ServerSideEncryptionConfigurationNotFoundError,
    METHOD_NOT_ALLOWED: MethodNotAllowed,
    CONFLICT: BucketAlreadyExists BucketAlreadyOwnedByYou BucketNotEmpty InvalidBucketState OperationAborted,
    LENGTH_REQUIRED: MissingContentLength,
    PRECONDITION_FAILED: PreconditionFailed RequestIsNotMultiPartContent,
    RANGE_NOT_SATISFIABLE: InvalidRange,
    INTERNAL_SERVER_ERROR: InternalError,
    NOT_IMPLEMENTED: NotImplemented,
    SERVICE_UNAVAILABLE: ServiceUnavailable SlowDown,
    INSUFFICIENT_STORAGE: InsufficientStorage,
}

impl Code {
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> S3Error {
        S3Error { code: self, message: message.into(), elements: Vec::new(), headers: Vec::new() }
    }
}

#[derive(Debug)]
pub struct S3Error {
    pub code: Code,
    pub message: Cow<'static, str>,
    pub elements: Vec<(&'static str, String)>,
    pub headers: Vec<(HeaderName, String)>,
}

impl S3Error {
    /// Adds an element to the error's XML.
    pub fn with(mut self, element: &'static str, text: impl ToString) -> Self {
        self.elements.push((element, text.to_string()));
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: String) -> Self {
        self.headers.push((name, value));
        self
    }
}

impl From<o3_proto::Error> for S3Error {
    fn from(error: o3_proto::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Internal | ErrorKind::Damaged => Code::InternalError,
            ErrorKind::Unavailable => Code::ServiceUnavailable,
            ErrorKind::DiskFull => {
                let advice = "Reads and deletes still work, but nothing can be written";
                return Code::InsufficientStorage.because(format!("{advice}: {error}"));
            }
            ErrorKind::InvalidArgument | ErrorKind::NoSuchNode => Code::InvalidArgument,
            ErrorKind::NoSuchVolume | ErrorKind::NoSuchBucket => Code::NoSuchBucket,
            ErrorKind::NoSuchKey => Code::NoSuchKey,
            ErrorKind::NoSuchUpload => Code::NoSuchUpload,
            ErrorKind::NoSuchUser => Code::AccessDenied,
            ErrorKind::AlreadyExists => Code::BucketAlreadyExists,
            ErrorKind::NotEmpty => Code::BucketNotEmpty,
            ErrorKind::QuotaExceeded => Code::QuotaExceeded,
            // GetObject answers 304 itself. To anything else it is a failed condition.
            ErrorKind::PreconditionFailed | ErrorKind::NotModified => Code::PreconditionFailed,
            ErrorKind::KeyTooLong => Code::KeyTooLongError,
            ErrorKind::Raced => Code::OperationAborted,
            ErrorKind::TokenMismatch => Code::IdempotencyParameterMismatch,
            ErrorKind::NoSuchVersion => Code::NoSuchVersion,
            ErrorKind::Locked | ErrorKind::AccessDenied => Code::AccessDenied,
            ErrorKind::InvalidBucketState => Code::InvalidBucketState,
            ErrorKind::WrongOffset => Code::InvalidWriteOffset,
            ErrorKind::NoSuchEncryptionKey | ErrorKind::NoSuchWebhook | ErrorKind::NoSuchXattr => Code::InvalidArgument,
            ErrorKind::Unsupported
            | ErrorKind::IsDirectory
            | ErrorKind::NotDirectory
            | ErrorKind::Busy
            | ErrorKind::LeaseLost => Code::InvalidRequest,
        };
        code.because(error.detail)
    }
}
