//! Why a system call fails, and the one place where that becomes an errno.

use fuser::Errno;
use ofs_client::{Error, ErrorKind};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    Server(Error),
    NotFound,
    NotEmpty,
    /// Another client has replaced, moved or removed the file. If a path led to it, the kernel looks that up again.
    Stale,
    /// A rename that only a copy could do, which is what `mv` then does.
    NeedsCopy,
    /// A change that is past one of the limits in `draft`.
    TooCostly,
    /// A link, a device, or a set-user-id bit.
    CannotBeStored,
    InSnapshot,
    NotUnicode,
    InvalidArgument,
    UnknownHandle,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Server(error)
    }
}

impl Failure {
    pub fn errno(&self) -> Errno {
        match self {
            Self::NotFound => Errno::ENOENT,
            Self::NotEmpty => Errno::ENOTEMPTY,
            Self::Stale => Errno::ESTALE,
            Self::NeedsCopy => Errno::EXDEV,
            Self::TooCostly => Errno::EOPNOTSUPP,
            Self::CannotBeStored => Errno::EPERM,
            Self::InSnapshot => Errno::EROFS,
            Self::NotUnicode => Errno::EILSEQ,
            Self::InvalidArgument => Errno::EINVAL,
            Self::UnknownHandle => Errno::EBADF,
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

    pub fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Server(error) if error.kind() == kind)
    }

    /// For a log, where an errno would say too little.
    pub fn explain(&self) -> String {
        match self {
            Self::Server(error) => error.to_string(),
            _ => std::io::Error::from_raw_os_error(self.errno().code()).to_string(),
        }
    }
}
