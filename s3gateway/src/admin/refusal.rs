//! Why an admin call failed, and how HTTP says so.

use bytes::Bytes;
use http::{Response, StatusCode};
use o3_proto::{Error, ErrorKind};

use super::api::Failure;
use super::json_response;

pub(super) type Result<T> = std::result::Result<T, Refusal>;

pub(super) struct Refusal {
    status: StatusCode,
    failure: Failure,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &str, message: String) -> Self {
        Self { status, failure: Failure { code: code.into(), message } }
    }

    pub fn denied(message: String) -> Self {
        Self::new(StatusCode::FORBIDDEN, "AccessDenied", message)
    }

    pub fn invalid(message: &str) -> Self {
        ErrorKind::InvalidArgument.because(message).into()
    }

    pub fn into_response(self) -> Response<Bytes> {
        if self.status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(cause = ?self.failure.message, "an admin call failed");
        }
        json_response(self.status, &self.failure)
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
            ErrorKind::AlreadyExists => (StatusCode::CONFLICT, "AlreadyExists"),
            ErrorKind::NotEmpty => (StatusCode::CONFLICT, "NotEmpty"),
            ErrorKind::Unavailable | ErrorKind::Raced => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"),
            ErrorKind::DiskFull => (StatusCode::INSUFFICIENT_STORAGE, "DiskFull"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "InternalError"),
        };
        Self::new(status, code, error.detail)
    }
}
