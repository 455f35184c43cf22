//! Signs requests, sends them and reads their replies.

use std::iter::successors;
use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Config, Endpoint, Error, Result, tls_config};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 256 << 20;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// A pool of connections to one server.
#[derive(Clone)]
pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    endpoint: Endpoint,
    config: Config,
}

impl Client {
    pub fn new(endpoint: Endpoint, config: Config) -> Result<Self> {
        let tls = tls_config(&endpoint, &config)?;
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        Ok(Self { http: legacy::Client::builder(TokioExecutor::new()).build(connector), endpoint, config })
    }

    /// Posts JSON to a percent-encoded path, and reads JSON back.
    pub async fn post_json<R: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<R> {
        let request = self
            .json_request(path, body)
            .map_err(|cause| Error::Config(format!("cannot make the request: {cause}")))?;
        let reply = self.exchange(request).await.map_err(|error| self.no_reply(&*error))?;
        if !reply.status().is_success() {
            return Err(Error::refused(reply.status(), reply.body()));
        }
        serde_json::from_slice(reply.body()).map_err(|cause| Error::BadReply(cause.to_string()))
    }

    fn json_request(&self, path: &str, body: &impl Serialize) -> std::result::Result<Request<Bytes>, AnyError> {
        let mut request = Request::post(format!("{}{path}", self.endpoint))
            .header(HOST, self.endpoint.authority())
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(body)?.into())?;
        self.sign(&mut request)?;
        Ok(request)
    }

    fn sign(&self, request: &mut Request<Bytes>) -> std::result::Result<(), AnyError> {
        // S3 signs a path just as it is sent.
        let mut settings = SigningSettings::default();
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let identity = self.config.credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(&self.config.region).name("s3");
        let params = params.time(SystemTime::now()).settings(settings).build()?.into();

        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body());
        let signable = SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body)?;
        let (instructions, _) = sign(signable, &params)?.into_parts();
        instructions.apply_to_request_http1x(request);
        Ok(())
    }

    async fn exchange(&self, request: Request<Bytes>) -> std::result::Result<Response<Bytes>, AnyError> {
        let exchange = async {
            let (head, body) = self.http.request(request.map(Full::new)).await?.into_parts();
            Ok(Response::from_parts(head, Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes()))
        };
        let waited = |_| format!("waited {} s", REPLY_TIMEOUT.as_secs());
        tokio::time::timeout(REPLY_TIMEOUT, exchange).await.map_err(waited)?
    }

    /// The innermost cause is the one that a person can act on.
    fn no_reply(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::NoReply { endpoint: self.endpoint.to_string(), cause: cause.to_string() }
    }
}
