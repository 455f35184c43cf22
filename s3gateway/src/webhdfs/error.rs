//! The filesystem's errors, and the one place where the store's and S3's become them.

use std::borrow::Cow;

use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use o3_proto::ErrorKind;

use super::json::Json;
use crate::context::MayBeRace;
use crate::http::{Code as S3Code, Reply, S3Error};

pub type Result<T, E = FsError> = std::result::Result<T, E>;

macro_rules! codes {
    ($($code:ident $status:ident $class:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            /// Its name, its status, and the class that Hadoop's client throws for it.
            fn describe(self) -> (&'static str, StatusCode, &'static str) {
                match self {
                    $(Self::$code => (stringify!($code), StatusCode::$status, $class),)*
                }
            }
        }
    };
}

codes! {
    NotFound NOT_FOUND "java.io.FileNotFoundException",
    IsDirectory NOT_FOUND "java.io.FileNotFoundException",
    AlreadyExists FORBIDDEN "org.apache.hadoop.fs.FileAlreadyExistsException",
    NotDirectory FORBIDDEN "org.apache.hadoop.fs.ParentNotDirectoryException",
    NotEmpty FORBIDDEN "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
    Busy FORBIDDEN "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
    LeaseLost FORBIDDEN "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException",
    Changed PRECONDITION_FAILED "java.io.IOException",
    EndOfFile FORBIDDEN "java.io.EOFException",
    NoAttribute FORBIDDEN "java.io.IOException",
    Unauthenticated UNAUTHORIZED "java.lang.SecurityException",
    AccessDenied FORBIDDEN "org.apache.hadoop.security.AccessControlException",
    QuotaExceeded FORBIDDEN "org.apache.hadoop.hdfs.protocol.QuotaExceededException",
    DiskFull INSUFFICIENT_STORAGE "java.io.IOException",
    Invalid BAD_REQUEST "java.lang.IllegalArgumentException",
    NameTooLong BAD_REQUEST "java.lang.IllegalArgumentException",
    CrossBucket FORBIDDEN "java.io.IOException",
    Unsupported BAD_REQUEST "java.lang.UnsupportedOperationException",
    NoSuchMethod BAD_REQUEST "org.apache.hadoop.ipc.RpcNoSuchMethodException",
    Unavailable SERVICE_UNAVAILABLE "org.apache.hadoop.ipc.RetriableException",
    Internal INTERNAL_SERVER_ERROR "java.io.IOException",
}

impl Code {
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> FsError {
        FsError { code: self, thrown_as: self, is_race: false, message: message.into() }
    }
}

#[derive(Debug)]
pub struct FsError {
    pub code: Code,
    /// The code whose status and exception it has.
    thrown_as: Code,
    is_race: bool,
    pub message: Cow<'static, str>,
}

impl FsError {
    /// Whether a lookup found nothing there.
    pub fn is_absence(&self) -> bool {
        matches!(self.code, Code::NotFound | Code::NotDirectory | Code::NameTooLong)
    }

    pub fn thrown_as(self, code: Code) -> Self {
        Self { thrown_as: code, ..self }
    }

    /// To Hadoop, a directory where a file is to be made is a file that exists.
    pub fn in_the_way(self) -> Self {
        if self.code == Code::IsDirectory { self.thrown_as(Code::AlreadyExists) } else { self }
    }

    pub fn into_reply(self, request: &Parts) -> Reply {
        let ((code, ..), (_, status, class)) = (self.code.describe(), self.thrown_as.describe());
        let mut json = Json::new();
        json.object("RemoteException").plain("exception", class.rsplit('.').next().unwrap_or(class));
        json.plain("javaClassName", class).text("message", &self.message).plain("code", code).end_object();
        let mut reply = json.reply(status, request);
        if status == StatusCode::UNAUTHORIZED {
            reply.set(header::WWW_AUTHENTICATE, HeaderValue::from_static("AWS4-HMAC-SHA256"));
        }
        reply.with_cause(code, self.message)
    }
}

impl MayBeRace for FsError {
    fn is_race(&self) -> bool {
        self.is_race
    }
}

impl From<o3_proto::Error> for FsError {
    fn from(error: o3_proto::Error) -> Self {
        use ErrorKind::*;
        let code = match error.kind() {
            NoSuchVolume | NoSuchBucket | NoSuchKey => Code::NotFound,
            IsDirectory => Code::IsDirectory,
            AlreadyExists => Code::AlreadyExists,
            NotDirectory => Code::NotDirectory,
            NotEmpty => Code::NotEmpty,
            Busy => Code::Busy,
            LeaseLost => Code::LeaseLost,
            PreconditionFailed => Code::Changed,
            NoSuchXattr => Code::NoAttribute,
            KeyTooLong => Code::NameTooLong,
            Unsupported => Code::Unsupported,
            Locked => Code::AccessDenied,
            WrongOffset => Code::Invalid,
            _ => return S3Error::from(error).into(),
        };
        code.because(error.detail)
    }
}

impl From<S3Error> for FsError {
    fn from(error: S3Error) -> Self {
        let code = match error.code {
            S3Code::AccessDenied => Code::AccessDenied,
            S3Code::SignatureDoesNotMatch => Code::Unauthenticated,
            S3Code::QuotaExceeded => Code::QuotaExceeded,
            S3Code::InsufficientStorage => Code::DiskFull,
            S3Code::NotImplemented => Code::Unsupported,
            S3Code::ServiceUnavailable | S3Code::SlowDown | S3Code::OperationAborted => Code::Unavailable,
            S3Code::InternalError => Code::Internal,
            _ => Code::Invalid,
        };
        Self { is_race: error.is_race(), ..code.because(error.message) }
    }
}
