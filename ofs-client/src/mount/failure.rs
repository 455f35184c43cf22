//! Why a system call fails, and the one place where the server's errors become errnos.

use fuser::Errno;

use crate::{Error, ErrorKind};

pub type Result<T> = std::result::Result<T, Failure>;

/// Another client has replaced, moved or removed the file. If a path led to it, the kernel looks that up again.
pub const STALE: Failure = Failure::Local(Errno::ESTALE);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Server(#[from] Error),
    #[error("{}", std::io::Error::from_raw_os_error(.0.code()))]
    Local(Errno),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Local(errno)
    }
}

impl Failure {
    pub fn errno(&self) -> Errno {
        match self {
            Self::Local(errno) => *errno,
            Self::Server(error) => match error.kind() {
                ErrorKind::NotFound => Errno::ENOENT,
                ErrorKind::IsDirectory => Errno::EISDIR,
                ErrorKind::AlreadyExists => Errno::EEXIST,
                ErrorKind::NotDirectory => Errno::ENOTDIR,
                ErrorKind::NotEmpty => Errno::ENOTEMPTY,
                ErrorKind::Busy => Errno::EBUSY,
                ErrorKind::LeaseLost | ErrorKind::Changed => Errno::ESTALE,
                ErrorKind::Unauthenticated | ErrorKind::AccessDenied => Errno::EACCES,
                ErrorKind::QuotaExceeded => Errno::EDQUOT,
                ErrorKind::DiskFull => Errno::ENOSPC,
                ErrorKind::Invalid => Errno::EINVAL,
                ErrorKind::NameTooLong => Errno::ENAMETOOLONG,
                ErrorKind::CrossBucket => Errno::EXDEV,
                ErrorKind::Unsupported => Errno::EOPNOTSUPP,
                _ => Errno::EIO,
            },
        }
    }
}
