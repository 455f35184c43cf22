//! A reply, whose body is bytes in hand, perhaps followed by a stream from the store.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::{CONTENT_TYPE, IntoHeaderName};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};
use o3_proto::{Error, ErrorKind, Summary};
use o3_store::Reader;

use crate::error::Result;
use crate::xml::Xml;

/// Enough for most replies, so that the map is allocated once.
const USUAL_HEADERS: usize = 12;

pub struct Reply(Response<ReplyBody>);

impl Reply {
    pub fn new(status: StatusCode) -> Self {
        let mut response = Response::new(Bytes::new().into());
        *response.status_mut() = status;
        *response.headers_mut() = HeaderMap::with_capacity(USUAL_HEADERS);
        Self(response)
    }

    pub fn status(&self) -> StatusCode {
        self.0.status()
    }

    /// Sets a header to a value that the server made or has checked.
    pub fn set(&mut self, name: impl IntoHeaderName, value: impl TryInto<HeaderValue>) -> &mut Self {
        if let Ok(value) = value.try_into() {
            self.0.headers_mut().insert(name, value);
        }
        self
    }

    pub fn set_all(&mut self, headers: HeaderMap) {
        self.0.headers_mut().extend(headers);
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        *self.0.status_mut() = status;
        self
    }

    pub fn set_etag(&mut self, summary: &Summary) -> &mut Self {
        let mut etag = Vec::with_capacity(40);
        etag.push(b'"');
        push_etag(&mut etag, summary);
        etag.push(b'"');
        self.set(http::header::ETAG, etag.as_slice())
    }

    pub fn with_bytes(mut self, content_type: &'static str, bytes: Bytes) -> Self {
        self.set(CONTENT_TYPE, HeaderValue::from_static(content_type));
        *self.0.body_mut() = bytes.into();
        self
    }

    pub fn with_xml(self, xml: Xml) -> Self {
        self.with_bytes("application/xml", xml.finish())
    }

    /// Reads the first chunk now, while damage can still be told by a status. Later damage cuts the connection.
    pub async fn with_stream(mut self, mut reader: Reader, length: u64) -> Result<Self> {
        let first = reader.next().await.unwrap_or_else(|| Err(ended_early()))?;
        let rest = (length > first.len() as u64).then(|| reader.boxed());
        *self.0.body_mut() = ReplyBody { first, rest, remaining: Some(length) };
        Ok(self)
    }

    /// Sent in chunks. A failure cuts the connection, so the client cannot take a part for the whole.
    pub fn with_unsized_stream(mut self, stream: BoxStream<'static, Result<Bytes, Error>>) -> Self {
        *self.0.body_mut() = ReplyBody { first: Bytes::new(), rest: Some(stream), remaining: None };
        self
    }

    pub fn into_response(self) -> Response<ReplyBody> {
        self.0
    }
}

impl From<Xml> for Reply {
    fn from(xml: Xml) -> Self {
        Self::new(StatusCode::OK).with_xml(xml)
    }
}

impl From<Response<Bytes>> for Reply {
    fn from(response: Response<Bytes>) -> Self {
        Self(response.map(ReplyBody::from))
    }
}

/// Appends what `Summary::etag` returns, without allocating.
pub fn push_etag(out: &mut Vec<u8>, summary: &Summary) {
    crate::checksum::push_hex(out, &summary.md5);
    if summary.part_count > 0 {
        out.push(b'-');
        out.extend_from_slice(itoa::Buffer::new().format(summary.part_count).as_bytes());
    }
}

fn ended_early() -> Error {
    ErrorKind::Damaged.because("the stored bytes are fewer than the object's size")
}

pub struct ReplyBody {
    first: Bytes,
    rest: Option<BoxStream<'static, Result<Bytes, Error>>>,
    /// Absent if the length is not known.
    remaining: Option<u64>,
}

impl From<Bytes> for ReplyBody {
    fn from(bytes: Bytes) -> Self {
        Self { remaining: Some(bytes.len() as u64), first: bytes, rest: None }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let body = self.get_mut();
        let chunk = match &mut body.rest {
            _ if body.remaining == Some(0) => return Poll::Ready(None),
            Some(reader) if body.first.is_empty() => match ready!(reader.poll_next_unpin(cx)) {
                None if body.remaining.is_none() => return Poll::Ready(None),
                chunk => chunk
                    .unwrap_or_else(|| Err(ended_early()))
                    .inspect_err(|error| tracing::error!("cutting a download short: {error}"))?,
            },
            _ => std::mem::take(&mut body.first),
        };
        body.remaining = body.remaining.map(|remaining| remaining.saturating_sub(chunk.len() as u64));
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.remaining == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
