//! A reply, whose body is bytes in hand, perhaps followed by a stream from the store.

use std::borrow::Cow;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::{CONTENT_TYPE, IntoHeaderName};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use o3_access::syntax::{Result, S3Error};
use o3_admin_api::Failure;
use o3_proto::{Error, ErrorKind};
use o3_store::Reader;
use serde::Serialize;

use super::xml::Xml;

/// Enough for most replies, so that the map is allocated once.
const USUAL_HEADERS: usize = 12;

pub struct Reply {
    pub response: Response<ReplyBody>,
    pub cause: Option<Box<Cause>>,
}

/// Why a request failed, for the logs.
pub struct Cause {
    pub code: &'static str,
    pub message: Cow<'static, str>,
}

impl Reply {
    pub fn new(status: StatusCode) -> Self {
        let mut response = Response::new(Bytes::new().into());
        *response.status_mut() = status;
        *response.headers_mut() = HeaderMap::with_capacity(USUAL_HEADERS);
        Self { response, cause: None }
    }

    pub fn json(value: &impl Serialize) -> Self {
        let text = serde_json::to_vec(value).expect("replies hold only text, numbers and lists");
        Self::new(StatusCode::OK).with_bytes("application/json", text.into())
    }

    pub fn s3_error(error: S3Error, resource: &str, request_id: &str) -> Self {
        let mut xml = Xml::without_namespace("Error");
        xml.text("Code", error.code.name()).text("Message", &error.message);
        for (element, text) in &error.elements {
            xml.text(element, text);
        }
        xml.text("Resource", resource).text("RequestId", request_id);
        let mut reply = Self::new(error.code.status()).with_xml(&mut xml);
        for (name, value) in error.headers {
            reply.set(name, value);
        }
        reply.with_cause(error.code.name(), error.message)
    }

    /// In the form of the admin API.
    pub fn json_error(status: StatusCode, code: &'static str, message: String) -> Self {
        let failure = Failure { code: code.into(), message };
        Self::json(&failure).with_status(status).with_cause(code, failure.message.into())
    }

    pub fn with_cause(self, code: &'static str, message: Cow<'static, str>) -> Self {
        Self { cause: Some(Box::new(Cause { code, message })), ..self }
    }

    /// Sets a header to a value that the server made or has checked.
    pub fn set(&mut self, name: impl IntoHeaderName, value: impl TryInto<HeaderValue>) -> &mut Self {
        if let Ok(value) = value.try_into() {
            self.response.headers_mut().insert(name, value);
        }
        self
    }

    pub fn with(mut self, name: impl IntoHeaderName, value: impl TryInto<HeaderValue>) -> Self {
        self.set(name, value);
        self
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        *self.response.status_mut() = status;
        self
    }

    pub fn with_bytes(self, content_type: &'static str, bytes: Bytes) -> Self {
        self.with(CONTENT_TYPE, HeaderValue::from_static(content_type)).with_untyped_bytes(bytes)
    }

    pub fn with_untyped_bytes(mut self, bytes: Bytes) -> Self {
        *self.response.body_mut() = bytes.into();
        self
    }

    pub fn with_xml(self, xml: &mut Xml) -> Self {
        self.with_bytes("application/xml", xml.finish())
    }

    /// Reads the first chunk now, while damage can still be told by a status. Later damage cuts the connection.
    pub async fn with_stream(mut self, mut reader: Reader, length: u64) -> Result<Self> {
        let first = reader.next().await.unwrap_or_else(|| Err(ended_early()))?;
        let rest = (length > first.len() as u64).then(|| reader.boxed());
        *self.response.body_mut() = ReplyBody { first, rest, remaining: Some(length) };
        Ok(self)
    }

    /// Sent in chunks. A failure cuts the connection, so the client cannot take a part for the whole.
    pub fn with_unsized_stream(mut self, stream: BoxStream<'static, Result<Bytes, Error>>) -> Self {
        *self.response.body_mut() = ReplyBody { first: Bytes::new(), rest: Some(stream), remaining: None };
        self
    }
}

impl Xml {
    pub fn reply(&mut self) -> Reply {
        Reply::new(StatusCode::OK).with_xml(self)
    }
}

fn ended_early() -> Error {
    ErrorKind::Damaged.because("the stored bytes are fewer than the object's size")
}

pub struct ReplyBody {
    first: Bytes,
    rest: Option<BoxStream<'static, Result<Bytes, Error>>>,
    /// Absent if the length is not known.
    pub remaining: Option<u64>,
}

impl From<Bytes> for ReplyBody {
    fn from(bytes: Bytes) -> Self {
        Self { remaining: Some(bytes.len() as u64), first: bytes, rest: None }
    }
}

impl ReplyBody {
    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Error>>> {
        let chunk = match &mut self.rest {
            _ if self.remaining == Some(0) => return Poll::Ready(None),
            Some(reader) if self.first.is_empty() => match ready!(reader.poll_next_unpin(cx)) {
                None if self.remaining.is_none() => return Poll::Ready(None),
                chunk => chunk.unwrap_or_else(|| Err(ended_early()))?,
            },
            _ => std::mem::take(&mut self.first),
        };
        self.remaining = self.remaining.map(|remaining| remaining.saturating_sub(chunk.len() as u64));
        Poll::Ready(Some(Ok(chunk)))
    }
}
