//! One WebHDFS operation, as HTTP.

use std::fmt::{Display, Write};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderValue, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::FsPath;
use crate::client::{CRC32C_HEADER, Message};
use crate::status::to_millis;

pub(crate) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub(crate) const PATH: &AsciiSet = &COMPONENT.remove(b'/');

impl Message {
    /// An operation that can be repeated as it is.
    pub fn repeatable(method: Method, operation: &str, path: &FsPath) -> Self {
        Self::new(method, format!("/webhdfs/v1{}?op={operation}", utf8_percent_encode(path.as_str(), PATH)))
    }

    pub fn query(operation: &str, path: &FsPath) -> Self {
        Self::repeatable(Method::GET, operation, path)
    }

    pub fn change(method: Method, operation: &str, path: &FsPath) -> Self {
        Self::repeatable(method, operation, path).once()
    }

    /// Adds the id by which the servers know a second attempt from a second change.
    pub fn once(self) -> Self {
        self.with("requestid", format_args!("{}-{:032x}", to_millis(SystemTime::now()), rand::random::<u128>()))
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        write!(self.target, "&{name}={}", utf8_percent_encode(&value.to_string(), COMPONENT)).expect("a String grows");
        self
    }

    pub fn with_some(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |message, value| message.with(name, value))
    }

    pub fn carrying(mut self, body: Bytes) -> Self {
        let checksum = BASE64_STANDARD.encode(crc_fast::crc32_iscsi(&body).to_be_bytes());
        self.headers.insert(CRC32C_HEADER, HeaderValue::try_from(checksum).expect("base64 is printable"));
        Self { body, ..self }
    }
}
