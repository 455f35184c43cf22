//! What can go wrong with a request.

use std::io;

use http::StatusCode;
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};

/// The outcome of any call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A program decides by [`Error::kind`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or a path is unusable, so nothing was sent.
    #[error("{0}")]
    Config(String),
    /// The node took no connection.
    #[error("no reply from {endpoint}: {cause}")]
    Unreachable {
        /// The node.
        endpoint: String,
        /// What the network said.
        cause: String,
    },
    /// A change may or may not have taken effect.
    #[error("no reply from {endpoint}: {cause}")]
    NoReply {
        /// The node.
        endpoint: String,
        /// What the network said.
        cause: String,
    },
    /// The server answered with an error.
    #[error("{message} ({code})")]
    Refused {
        /// The HTTP status.
        status: StatusCode,
        /// The server's name for the error.
        code: String,
        /// The server's explanation.
        message: String,
    },
    /// The reply could not be understood.
    #[error("the reply is not one of Ozonide's: {0}")]
    BadReply(String),
    /// A listing has left out this many objects: those with names such as `a//b`, or of a directory's name.
    #[error("{0} objects below it have names that only S3 and `o3 sync` can reach, and are left out")]
    Omitted(u64),
    /// The bytes that moved are not those that the server has.
    #[error("the bytes have the CRC32C {moved:08x}, but the server's have {stored:08x}")]
    Corrupt {
        /// The checksum of what was read or written.
        moved: u32,
        /// The checksum that the server keeps.
        stored: u32,
    },
}

/// The failures that a caller may have to tell apart.
// The names are the codes of the filesystem's API, and the aliases are S3's.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The path, or its parent, does not exist.
    #[serde(alias = "NoSuchBucket", alias = "NoSuchKey")]
    NotFound,
    /// A file was wanted.
    IsDirectory,
    /// The name is taken.
    AlreadyExists,
    /// A directory was wanted, at the path or above it.
    NotDirectory,
    /// The directory has entries.
    NotEmpty,
    /// The file has another writer.
    Busy,
    /// The file was taken from this writer, replaced or deleted.
    LeaseLost,
    /// The file that was being read has been replaced or truncated.
    Changed,
    /// The offset is past the file's end.
    EndOfFile,
    /// There is no such extended attribute.
    NoAttribute,
    /// The key is unknown, or its secret is wrong.
    #[serde(alias = "InvalidAccessKeyId", alias = "SignatureDoesNotMatch")]
    #[serde(alias = "ExpiredToken", alias = "InvalidToken")]
    Unauthenticated,
    /// The caller may not do this.
    AccessDenied,
    /// The bucket or its volume is at its quota.
    QuotaExceeded,
    /// The servers have no room.
    DiskFull,
    /// An argument or a setting is wrong.
    Invalid,
    /// A key would have over 1,024 bytes.
    NameTooLong,
    /// A rename cannot leave its bucket.
    CrossBucket,
    /// The server cannot do this here, such as an append in a versioned bucket.
    Unsupported,
    /// No node could answer in time. A change may or may not have taken effect.
    Unavailable,
    /// A checksum did not match.
    Corrupt,
    /// Anything else.
    Other,
}

/// The admin API sends it as JSON, and S3 as XML.
#[derive(Deserialize)]
struct ErrorBody {
    #[serde(alias = "Code")]
    code: String,
    #[serde(alias = "Message", default)]
    message: String,
}

#[derive(Deserialize)]
struct WebHdfsError {
    #[serde(rename = "RemoteException")]
    body: ErrorBody,
}

impl Error {
    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Config(_) => ErrorKind::Invalid,
            Self::Unreachable { .. } | Self::NoReply { .. } => ErrorKind::Unavailable,
            // A load balancer says 502 and 504.
            Self::Refused { status, .. } if (502..=504).contains(&status.as_u16()) => ErrorKind::Unavailable,
            Self::Refused { code, .. } => {
                ErrorKind::deserialize(StrDeserializer::<de::value::Error>::new(code)).unwrap_or(ErrorKind::Other)
            }
            Self::BadReply(_) | Self::Omitted(_) => ErrorKind::Other,
            Self::Corrupt { .. } => ErrorKind::Corrupt,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        self.kind() == ErrorKind::Unavailable
    }

    /// The error that a reply with this status and body stands for.
    pub fn refused(status: StatusCode, body: &[u8]) -> Self {
        let parsed = serde_json::from_slice(body)
            .map(|wrapped: WebHdfsError| wrapped.body)
            .or_else(|_| serde_json::from_slice(body))
            .or_else(|_| quick_xml::de::from_reader(body));
        let ErrorBody { code, message } = parsed.unwrap_or_else(|_| ErrorBody {
            code: status.to_string(),
            message: "the server gave an unexpected status and no reason".into(),
        });
        Self::Refused { status, code, message }
    }

    /// For a refusal that a successful reply implies.
    pub(crate) fn implied(status: StatusCode, kind: ErrorKind, message: &str) -> Self {
        Self::Refused { status, code: format!("{kind:?}"), message: message.into() }
    }

    pub(crate) fn lost_task(cause: tokio::task::JoinError) -> Self {
        Self::Config(format!("the runtime has stopped: {cause}"))
    }
}

/// The [`Error`] is kept inside.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::Unauthenticated | ErrorKind::AccessDenied => io::ErrorKind::PermissionDenied,
            ErrorKind::Changed | ErrorKind::LeaseLost => io::ErrorKind::StaleNetworkFileHandle,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

pub(crate) fn parse_json<R: DeserializeOwned>(reply: &[u8]) -> Result<R> {
    serde_json::from_slice(reply).map_err(|cause| Error::BadReply(cause.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_read_from_json_or_xml() {
        let shown = |body: &str| Error::refused(StatusCode::FORBIDDEN, body.as_bytes()).to_string();
        assert_eq!(shown(r#"{"code":"No","message":"a & b"}"#), "a & b (No)");
        assert_eq!(shown(r#"{"RemoteException":{"code":"No","message":"a & b"}}"#), "a & b (No)");
        let xml = "<?xml version=\"1.0\"?><Error><Code>No</Code><Message>a &amp; b</Message><Key>k</Key></Error>";
        assert_eq!(shown(xml), "a & b (No)");
        assert!(shown("<html>a proxy</html>").ends_with("(403 Forbidden)"));
    }

    #[test]
    fn the_kind_comes_from_the_code_or_a_gateways_status() {
        let kind = |status, body: &str| Error::refused(status, body.as_bytes()).kind();
        assert_eq!(kind(StatusCode::FORBIDDEN, r#"{"code":"Busy"}"#), ErrorKind::Busy);
        assert_eq!(kind(StatusCode::FORBIDDEN, r#"{"code":"Novel"}"#), ErrorKind::Other);
        assert_eq!(kind(StatusCode::FORBIDDEN, "<Error><Code>ExpiredToken</Code></Error>"), ErrorKind::Unauthenticated);
        assert_eq!(kind(StatusCode::BAD_GATEWAY, "<html>"), ErrorKind::Unavailable);
    }
}
