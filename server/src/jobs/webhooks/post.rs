//! Posts JSON to a webhook's address, and to no other: a redirect is a failure.

use std::iter::successors;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::uri::Scheme;
use http::{Request, Uri};
use http_body_util::{BodyExt, Limited};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use o3_proto::{Error, ErrorKind, Result, Webhook};
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, timeout_at};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 10;

pub struct Poster {
    client: Client<HttpsConnector<HttpConnector>, String>,
    uri: Uri,
    token: String,
}

impl Poster {
    pub fn new(webhook: &Webhook) -> Result<Self> {
        let uri: Uri = webhook.url.parse().map_err(failure)?;
        let tls = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().map_err(failure)?;
        // A machine that sends only plain HTTP need not have any certificates.
        let tls = match uri.scheme() == Some(&Scheme::HTTPS) {
            true => tls.with_native_roots()?,
            false => tls.with_root_certificates(RootCertStore::empty()),
        };
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth()).https_or_http();
        let client = Client::builder(TokioExecutor::new()).build(connector.enable_http1().build());
        Ok(Self { client, uri, token: webhook.token.clone() })
    }

    pub async fn post(&self, json: String) -> Result<()> {
        let mut request =
            Request::post(&self.uri).header(CONTENT_TYPE, "application/json").header(USER_AGENT, "Ozonide");
        if !self.token.is_empty() {
            request = request.header(AUTHORIZATION, format!("Bearer {}", self.token));
        }
        let deadline = Instant::now() + TIME_LIMIT;
        let reply = timeout_at(deadline, self.client.request(request.body(json).map_err(failure)?)).await;
        let late = |_| ErrorKind::Unavailable.because(format!("it gave no answer in {TIME_LIMIT:?}"));
        let (head, body) = reply.map_err(late)?.map_err(failure)?.into_parts();
        // Read only so that the connection can be used again.
        let _ = timeout_at(deadline, Limited::new(body, MAX_REPLY_BYTES).collect()).await;
        match head.status {
            status if status.is_success() => Ok(()),
            status => Err(ErrorKind::Unavailable.because(format!("it answered {status}"))),
        }
    }
}

/// The innermost cause is the one that a person can act on. None has the address, which may hold a secret.
fn failure(error: impl std::error::Error + 'static) -> Error {
    let outermost: &dyn std::error::Error = &error;
    ErrorKind::Unavailable.because(successors(Some(outermost), |error| error.source()).last().unwrap_or(outermost))
}
