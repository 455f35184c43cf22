//! Signs requests, sends them and reads their replies.

use std::iter::successors;
use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http::Request;
use http::header::{CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Config, Endpoint, Error, Result, tls_config};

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

    /// Posts JSON to a percent-encoded path, and reads JSON back, all within a time limit.
    pub async fn post_json<R: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        limit: Duration,
    ) -> Result<R> {
        let exchange = async { self.collect(self.post(path, body).await?).await };
        let late =
            |_| Error::NoReply { endpoint: self.endpoint.to_string(), cause: format!("waited {} s", limit.as_secs()) };
        let reply = tokio::time::timeout(limit, exchange).await.map_err(late)??;
        serde_json::from_slice(&reply).map_err(|cause| Error::BadReply(cause.to_string()))
    }

    /// Posts to a percent-encoded path, and streams the reply.
    pub async fn post_for_stream(&self, path: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<'_>> {
        Ok(self.post(path, &()).await?.into_data_stream().map_err(|error| self.no_reply(&error)))
    }

    /// Returns the body of a successful reply.
    async fn post(&self, path: &str, body: &impl Serialize) -> Result<Incoming> {
        let request = self
            .json_request(path, body)
            .map_err(|cause| Error::Config(format!("cannot make the request: {cause}")))?;
        let (head, body) =
            self.http.request(request.map(Full::new)).await.map_err(|error| self.no_reply(&error))?.into_parts();
        if head.status.is_success() { Ok(body) } else { Err(Error::refused(head.status, &self.collect(body).await?)) }
    }

    async fn collect(&self, body: Incoming) -> Result<Bytes> {
        Ok(Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| self.no_reply(&*error))?.to_bytes())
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

    /// The innermost cause is the one that a person can act on.
    fn no_reply(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::NoReply { endpoint: self.endpoint.to_string(), cause: cause.to_string() }
    }
}
