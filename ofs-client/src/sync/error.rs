//! What can go wrong with a sync, or with one key of it.

use std::fmt::Display;
use std::io;

use http::StatusCode;

use crate::Error;

pub const DROP_LOCKS: &str = "copy it unlocked with --no-locks";
pub const DROP_ENCRYPTION: &str = "copy it in the clear with --no-encryption";

pub type Result<T, E = SyncError> = std::result::Result<T, E>;

/// Why a sync, or one key of it, failed. A [`Transfer`](crate::transfer::Transfer) fails in some of the same ways.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SyncError {
    /// A request failed.
    #[error(transparent)]
    Store(#[from] Error),
    /// A call on a local file failed.
    #[error(transparent)]
    Local(#[from] io::Error),
    /// What was asked for cannot be done, so nothing was.
    #[error("{0}")]
    Unusable(String),
    /// A directory or a snapshot does not exist.
    #[error("{0}")]
    Missing(String),
    /// This key or file can never be copied, such as one whose name the target cannot hold.
    #[error("{0}")]
    Unfit(&'static str),
    /// The key cannot be read, or its copy would be less protected. The text says what to do.
    #[error("{0}")]
    LeftOut(String),
    /// The source may not be what the target was copied from, so nothing there is replaced or deleted.
    #[error("{0}")]
    Replaced(String),
    /// In a local folder, a file and a folder cannot share a name, and two names may differ too little.
    #[error(
        "the target has a file or a link where this needs a folder, a folder where it needs a file, \
         or a name that differs only in case"
    )]
    InTheWay,
    /// It changed in the source, again and again.
    #[error("it changed while it was read")]
    Changed,
    /// The copy was dropped.
    #[error("the bytes that were read do not match the source's checksum")]
    Corrupt,
    /// The target is not what it should be.
    #[error("the target differs from the snapshot {snapshot}: {}", examples.join(", "))]
    Drifted {
        /// What it was compared with.
        snapshot: String,
        /// The first few differences.
        examples: Vec<String>,
    },
    /// Some keys failed, and each has been reported.
    #[error("{count} of the keys failed, so {consequence}")]
    Incomplete {
        /// How many.
        count: u64,
        /// What was left undone.
        consequence: &'static str,
    },
    /// Another error, with where it happened.
    #[error("{0}: {1}")]
    At(String, Box<SyncError>),
}

impl SyncError {
    pub(crate) fn at(self, location: impl Display) -> Self {
        Self::At(location.to_string(), Box::new(self))
    }

    /// What has the name is not what a transfer may read or replace.
    pub(crate) fn taken(why: &str) -> Self {
        io::Error::new(io::ErrorKind::AlreadyExists, why).into()
    }

    pub(super) fn customer_key() -> Self {
        let advice = "copy it with a client that has the key, such as `aws s3 cp --sse-c`";
        Self::LeftOut(format!("it is encrypted with a customer's key (SSE-C), so it cannot be read: {advice}"))
    }

    pub(super) fn exposure(why: &str) -> Self {
        Self::LeftOut(format!("it is private, and {why}, or give --allow-public"))
    }

    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Store(error) => error.is_transient(),
            Self::At(_, cause) => cause.is_transient(),
            _ => false,
        }
    }

    /// The status with which a server refused.
    pub(super) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Store(Error::Refused { status, .. }) => Some(*status),
            _ => None,
        }
    }

    pub(super) fn is_denial(&self) -> bool {
        self.status() == Some(StatusCode::FORBIDDEN)
    }

    pub(super) fn bad_reply(cause: impl Display) -> Self {
        Self::Local(io::Error::other(format!("the server's reply is not what S3 specifies: {cause}")))
    }
}

impl From<rustix::io::Errno> for SyncError {
    fn from(number: rustix::io::Errno) -> Self {
        Self::Local(number.into())
    }
}

impl From<tokio::task::JoinError> for SyncError {
    fn from(cause: tokio::task::JoinError) -> Self {
        Error::lost_task(cause).into()
    }
}

pub fn unless_missing<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// `None` if the store has refused for good. It fails only if another try may succeed.
pub fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_transient() => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// Runs a call that waits for a disk, or computes for long.
pub async fn blocking<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(call).await?
}
