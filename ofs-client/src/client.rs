//! Signs one request, sends it to one node, and reads its reply.

use std::convert::Infallible;
use std::iter::successors;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use bytes::{Bytes, BytesMut};
use http::header::HOST;
use http::{HeaderMap, Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::{Config, Endpoint, Endpoints, Error, Result, tls_config};

const MAX_REPLY_BYTES: usize = 256 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Less than the minute after which a server hangs up.
const IDLE_TIMEOUT: Duration = Duration::from_secs(45);
const FRAME_BYTES: usize = 256 << 10;
pub(crate) const CRC32C_HEADER: &str = "x-amz-checksum-crc32c";

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// A pool of connections to the nodes of one cluster.
#[derive(Clone)]
pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Outgoing>,
    pub(crate) endpoints: Endpoints,
    config: Config,
}

/// A request that can be sent any number of times, to any node.
#[derive(Clone)]
pub(crate) struct Message {
    pub method: Method,
    /// The path and the query, percent-encoded.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Asks for what follows this many bytes of the reply, should it break off there.
    pub rest: Option<Arc<dyn Fn(u64) -> Message + Send + Sync>>,
}

impl Message {
    pub fn new(method: Method, target: String) -> Self {
        Self { method, target, headers: HeaderMap::new(), body: Bytes::new(), rest: None }
    }

    /// For bytes that cannot change. Where the server cut its reply short for damage, it then says so.
    pub fn resumable(self, rest: impl Fn(u64) -> Self + Send + Sync + 'static) -> Self {
        Self { rest: Some(Arc::new(rest)), ..self }
    }
}

impl Client {
    /// Connects only when it is used.
    pub fn new(endpoints: impl Into<Endpoints>, config: Config) -> Result<Self> {
        let endpoints = endpoints.into();
        let tls = tls_config(endpoints.iter().find(|endpoint| endpoint.is_https()).unwrap_or(&endpoints[0]), &config)?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let http = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector.wrap_connector(tcp));
        Ok(Self { http, endpoints, config })
    }

    /// Returns a successful reply, with its body unread. Gives up once nothing has moved for `stall`.
    pub(crate) async fn send(&self, to: &Endpoint, message: &Message, stall: Duration) -> Result<Response<Incoming>> {
        let request =
            self.signed(to, message).map_err(|cause| Error::Config(format!("cannot make the request: {cause}")))?;
        let moved = Arc::new(Mutex::new(Instant::now()));
        let mut sending = pin!(self.http.request(request.map(|rest| Outgoing { rest, moved: moved.clone() })));
        let reply = loop {
            let since = *moved.lock();
            match timeout(stall.saturating_sub(since.elapsed()), &mut sending).await {
                Ok(Ok(reply)) => break reply,
                Ok(Err(error)) if error.is_connect() => {
                    return Err(Error::Unreachable { endpoint: to.to_string(), cause: innermost(&error) });
                }
                Ok(Err(error)) => return Err(no_reply(to, &error)),
                Err(_) if *moved.lock() == since => return Err(stalled(to, stall)),
                Err(_) => {}
            }
        };
        match reply.status() {
            status if status.is_success() => Ok(reply),
            status => Err(Error::refused(status, &collect(to, reply.into_body(), stall).await?)),
        }
    }

    fn signed(&self, to: &Endpoint, message: &Message) -> std::result::Result<Request<Bytes>, AnyError> {
        let uri = format!("{to}{}", message.target);
        let request = Request::builder().method(&message.method).uri(&uri).header(HOST, to.authority());
        let mut request = request.body(message.body.clone())?;
        request.headers_mut().extend(message.headers.clone());

        // S3 signs a path just as it is sent.
        let mut settings = SigningSettings::default();
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let identity = self.config.credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(&self.config.region).name("s3");
        let params = params.time(SystemTime::now()).settings(settings).build()?.into();

        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)));
        // The signed checksum stands in for a SHA-256, which would cost more than all the rest of an upload.
        let has_checksum = [CRC32C_HEADER, "content-md5"].iter().any(|&name| message.headers.contains_key(name));
        let body = if has_checksum { SignableBody::UnsignedPayload } else { SignableBody::Bytes(&message.body) };
        let (instructions, _) =
            sign(SignableRequest::new(message.method.as_str(), uri, headers, body)?, &params)?.into_parts();
        instructions.apply_to_request_http1x(&mut request);
        Ok(request)
    }
}

/// Reads a body to its end. Gives up once nothing has come for `stall`.
pub(crate) async fn collect(from: &Endpoint, body: Incoming, stall: Duration) -> Result<Bytes> {
    let mut whole = BytesMut::new();
    collect_onto(&mut whole, from, body, stall).await.map(|()| whole.freeze())
}

pub(crate) async fn collect_onto(
    whole: &mut BytesMut,
    from: &Endpoint,
    mut body: Incoming,
    stall: Duration,
) -> Result<()> {
    whole.reserve(body.size_hint().lower().min(MAX_REPLY_BYTES as u64) as usize);
    while let Some(frame) = timeout(stall, body.frame()).await.map_err(|_| stalled(from, stall))? {
        whole.extend_from_slice(&frame.map_err(|error| no_reply(from, &error))?.into_data().unwrap_or_default());
        if whole.len() > MAX_REPLY_BYTES {
            return Err(Error::BadReply(format!("it has over {MAX_REPLY_BYTES} bytes")));
        }
    }
    Ok(())
}

pub(crate) fn no_reply(from: &Endpoint, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::NoReply { endpoint: from.to_string(), cause: innermost(error) }
}

fn stalled(from: &Endpoint, stall: Duration) -> Error {
    Error::NoReply { endpoint: from.to_string(), cause: format!("waited {} s", stall.as_secs_f32()) }
}

/// The innermost cause is the one that a person can act on.
fn innermost(error: &(dyn std::error::Error + 'static)) -> String {
    successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// A body that notes when the connection last took some of it, which tells a slow upload from a stalled one.
struct Outgoing {
    rest: Bytes,
    moved: Arc<Mutex<Instant>>,
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        *self.moved.lock() = Instant::now();
        let length = self.rest.len().min(FRAME_BYTES);
        Poll::Ready((length > 0).then(|| Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}
