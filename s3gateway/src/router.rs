//! What every request goes through, and which API answers it.

use std::io;
use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, header};
use hyper::body::Incoming;
use o3_access::signature::Verifier;
use o3_access::{Origin, origin};
use o3_proto::now_ms;

use crate::console::{self, relay};
use crate::context::{Api, Exchange, Record, RecordedBody, Recorder, State};
use crate::ephemeral::{self, AfterReset};
use crate::http::{RawBody, Reply, Watchdog};
use crate::monitoring::Monitoring;
use crate::{admin, s3, sts, webhdfs};

const SYSTEM_PREFIX: &str = "/_o3/";

pub struct Gateway {
    pub(crate) state: State,
    pub(crate) monitoring: Monitoring,
    pub(crate) after_reset: AfterReset,
}

#[derive(Clone, Copy)]
pub enum Port {
    S3,
    Console,
}

/// The state of one connection.
pub struct Session {
    pub gateway: Arc<Gateway>,
    pub recorder: Arc<Recorder>,
    pub peer: Origin,
    port: Port,
    /// If not, it is beyond the limit, and is only told to slow down.
    is_admitted: bool,
    verifier: Verifier,
}

pub fn operation_names(api: Api) -> &'static [&'static str] {
    match api {
        Api::S3 => s3::NAMES,
        Api::WebHdfs => webhdfs::NAMES,
        Api::Sts => sts::NAMES,
        Api::Admin => o3_admin_api::NAMES,
        Api::System => &["health/ready", "metrics", "metrics/history", "test/reset", "test/faults"],
        Api::Console => &[],
    }
}

impl Session {
    pub fn new(gateway: Arc<Gateway>, watchdog: Arc<Watchdog>, port: Port, peer: Origin, is_admitted: bool) -> Self {
        let (telemetry, next_request_id) = (gateway.state.telemetry.clone(), rand::random::<u64>().into());
        let recorder = Arc::new(Recorder { telemetry, watchdog, next_request_id });
        Self { gateway, recorder, peer, port, is_admitted, verifier: Verifier::default() }
    }

    /// An error closes the connection with no reply.
    pub async fn respond(&self, request: Request<Incoming>) -> io::Result<Response<RecordedBody>> {
        let Self { ref gateway, ref recorder, is_admitted, ref verifier, .. } = *self;
        let (state, watchdog, now_ms) = (&gateway.state, &recorder.watchdog, now_ms());
        watchdog.restart();
        watchdog.set_server_busy(true);
        let (mut head, incoming) = request.into_parts();
        let origin = origin(self.peer, &head.headers, &state.trusted_proxies);
        let record = Record::begin(recorder.clone(), &head, origin.address, now_ms);
        let mut raw = RawBody::new(incoming, watchdog, &record.received_bytes);
        // hyper sends no 100 for an empty body, and boto3 then misreads the next reply on the connection.
        let continue_is_owed = raw.is_finished() && head.headers.contains_key(header::EXPECT);

        let loss = OnceLock::new();
        let exchange = Exchange { state, is_admitted, verifier, record: &record, now_ms, origin, loss };
        let mut reply = match self.port {
            Port::S3 => gateway.route(&exchange, &mut head, &mut raw).await,
            Port::Console => Box::pin(gateway.route_console(&exchange, &mut head, &mut raw)).await,
        };
        reply.set("x-amz-request-id", record.id.as_str());
        let must_close = continue_is_owed || !raw.is_finished() || !is_admitted;
        if must_close || state.connection_limit.should_close_after_reply() {
            reply.set(header::CONNECTION, HeaderValue::from_static("close"));
        }
        watchdog.restart();
        watchdog.set_server_busy(false);

        let loss = exchange.loss.into_inner();
        let body_bytes = reply.response.body().remaining.filter(|_| head.method != Method::HEAD).unwrap_or(0);
        let mut response = record.answer(&head, reply);
        if let Some(loss) = loss {
            response.body_mut().cut_after_bytes = Some(loss.kept_bytes(body_bytes).ok_or(io::ErrorKind::Interrupted)?);
        }
        Ok(response)
    }
}

impl Gateway {
    fn api_of(&self, head: &Parts) -> Api {
        let path = head.uri.path();
        let api = match path.strip_prefix(webhdfs::URL_PREFIX) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => Api::WebHdfs,
            _ if path.starts_with(o3_admin_api::PATH_PREFIX) => Api::Admin,
            _ if path.starts_with(SYSTEM_PREFIX) => Api::System,
            _ if sts::is_addressed(head) => Api::Sts,
            _ => return Api::S3,
        };
        // Under a bucket's host name, every path is a key.
        if self.state.domains.bucket_of(&head.headers).is_some() { Api::S3 } else { api }
    }

    async fn route(&self, exchange: &Exchange<'_>, head: &mut Parts, raw: &mut RawBody<'_>) -> Reply {
        let api = self.api_of(head);
        exchange.record.set_label(api.other());
        match api {
            Api::S3 => s3::answer(exchange, head, raw).await,
            Api::WebHdfs => Box::pin(webhdfs::answer(exchange, head, raw)).await,
            Api::Sts => Box::pin(sts::answer(exchange, head, raw)).await,
            Api::Admin => Box::pin(admin::answer(exchange, head, raw)).await,
            _ => Box::pin(self.route_system(exchange, head, raw)).await,
        }
    }

    async fn route_system(&self, exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Reply {
        let name = head.uri.path().strip_prefix(SYSTEM_PREFIX).unwrap_or_default();
        exchange.name_operation(Api::System, name);
        if name.starts_with("test/") {
            return ephemeral::answer(exchange, &self.after_reset, head, raw).await;
        }
        let outcome = self.monitoring.answer(exchange, head, raw).await;
        outcome.unwrap_or_else(|error| exchange.error_reply(head, error))
    }

    async fn route_console(&self, exchange: &Exchange<'_>, head: &mut Parts, raw: &mut RawBody<'_>) -> Reply {
        let mut reply = if head.uri.path() == relay::PATH {
            let mut reply = match relay::unwrap(head) {
                Ok(()) => self.route(exchange, head, raw).await,
                Err(error) => exchange.error_reply(head, error),
            };
            relay::disarm(&mut reply);
            reply
        } else {
            console::page(exchange, head)
        };
        console::add_browser_guards(&mut reply);
        reply
    }
}
