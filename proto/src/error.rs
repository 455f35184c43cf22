//! The one error type that crosses crates and nodes.

use std::{fmt, io};

use bytes::Bytes;

use crate::{Error, ErrorKind, Outcome};

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl ErrorKind {
    /// An error of this kind. The detail names the cause, for a person.
    pub fn because(self, detail: impl fmt::Display) -> Error {
        Error { kind: self.into(), detail: detail.to_string() }
    }
}

pub fn no_such_path(path: &str) -> Error {
    ErrorKind::NoSuchKey.because(format!("{path:?} does not exist"))
}

pub fn lease_lost() -> Error {
    ErrorKind::LeaseLost.because("the writer's lease has ended: its file was closed, taken, replaced or deleted")
}

impl Error {
    pub fn is(&self, kind: ErrorKind) -> bool {
        self.kind() == kind
    }

    /// Says what was being done when it happened.
    pub fn context(self, doing: impl fmt::Display) -> Self {
        self.kind().because(format_args!("{doing}: {}", self.detail))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => ErrorKind::DiskFull.because(error),
            _ => ErrorKind::Internal.because(error),
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        ErrorKind::Internal.because(error)
    }
}

impl From<Result<Bytes>> for Outcome {
    fn from(result: Result<Bytes>) -> Self {
        match result {
            Ok(reply) => Self { error: None, reply },
            Err(error) => Self { error: Some(error), reply: Bytes::new() },
        }
    }
}

impl Outcome {
    pub fn into_result(self) -> Result<Bytes> {
        self.error.map_or(Ok(self.reply), Err)
    }
}
