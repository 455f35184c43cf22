//! Why an admin call failed, and how HTTP says so.

use http::StatusCode;
use o3_proto::{Error, ErrorKind};

use crate::http::{Code, Reply, S3Error};

pub(super) type Result<T> = std::result::Result<T, Refusal>;

/// A status, a code and a message.
pub(super) struct Refusal(pub StatusCode, pub &'static str, pub String);

impl Refusal {
    pub fn invalid(message: &str) -> Self {
        ErrorKind::InvalidArgument.because(message).into()
    }

    pub fn into_reply(self) -> Reply {
        Reply::json_error(self.0, self.1, self.2)
    }
}

/// The evaluator refuses either the caller or a policy.
impl From<S3Error> for Refusal {
    fn from(error: S3Error) -> Self {
        let status = if error.code == Code::AccessDenied { StatusCode::FORBIDDEN } else { StatusCode::BAD_REQUEST };
        Self(status, error.code.name(), error.message.into())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::InvalidArgument => (StatusCode::BAD_REQUEST, "InvalidArgument"),
            ErrorKind::QuotaExceeded => (StatusCode::FORBIDDEN, "QuotaExceeded"),
            ErrorKind::NoSuchVolume => (StatusCode::NOT_FOUND, "NoSuchVolume"),
            ErrorKind::NoSuchBucket => (StatusCode::NOT_FOUND, "NoSuchBucket"),
            ErrorKind::NoSuchUser => (StatusCode::NOT_FOUND, "NoSuchUser"),
            ErrorKind::NoSuchNode => (StatusCode::NOT_FOUND, "NoSuchNode"),
            ErrorKind::NoSuchKey => (StatusCode::NOT_FOUND, "NoSuchKey"),
            ErrorKind::NoSuchWebhook => (StatusCode::NOT_FOUND, "NoSuchWebhook"),
            ErrorKind::InvalidBucketState => (StatusCode::CONFLICT, "InvalidBucketState"),
            ErrorKind::Unsupported => (StatusCode::NOT_IMPLEMENTED, "NotImplemented"),
            ErrorKind::AlreadyExists => (StatusCode::CONFLICT, "AlreadyExists"),
            ErrorKind::PreconditionFailed => (StatusCode::PRECONDITION_FAILED, "PreconditionFailed"),
            ErrorKind::NotEmpty => (StatusCode::CONFLICT, "NotEmpty"),
            ErrorKind::Unavailable | ErrorKind::Raced => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"),
            ErrorKind::DiskFull => (StatusCode::INSUFFICIENT_STORAGE, "DiskFull"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "InternalError"),
        };
        Self(status, code, error.detail)
    }
}
