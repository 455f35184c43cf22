//! What every request goes through, and which API answers it.

use std::io;
use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, header};
use hyper::body::Incoming;
use o3_access::origin;
use o3_access::signature::Verifier;
use o3_proto::now_ms;

use crate::console::{self, relay};
use crate::context::{Api, Exchange, Record, RecordedBody, Recorder, State};
use crate::ephemeral::Ephemeral;
use crate::http::{Connection, Connections, Port, RawBody, Reply, Service};
use crate::monitoring::Monitoring;
use crate::{admin, s3, sts, webhdfs};

const SYSTEM_PREFIX: &str = "/_o3/";

pub struct Router {
    pub state: State,
    pub monitoring: Monitoring,
    pub ephemeral: Ephemeral,
}

pub struct Session {
    connection: Connection,
    verifier: Verifier,
    recorder: Arc<Recorder>,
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

impl Service for Router {
    type Session = Session;
    type Body = RecordedBody;

    fn connections(&self) -> &Connections {
        &self.state.connections
    }

    fn open(&self, connection: Connection) -> Session {
        let (telemetry, watchdog) = (self.state.telemetry.clone(), connection.watchdog.clone());
        let recorder = Arc::new(Recorder { telemetry, watchdog, next_request_id: rand::random::<u64>().into() });
        Session { connection, verifier: Verifier::default(), recorder }
    }

    async fn respond(&self, session: &Session, request: Request<Incoming>) -> io::Result<Response<RecordedBody>> {
        let Session { connection, verifier, recorder } = session;
        let (state, watchdog, now_ms) = (&self.state, &connection.watchdog, now_ms());
        watchdog.restart();
        watchdog.set_server_busy(true);
        let (mut head, incoming) = request.into_parts();
        let origin = origin(connection.peer, &head.headers, &state.trusted_proxies);
        let record = Record::begin(recorder.clone(), &head, origin.address, now_ms);
        let mut raw = RawBody::new(incoming, watchdog, &record.received_bytes);
        // hyper sends no 100 for an empty body, and boto3 then misreads the next reply on the connection.
        let continue_is_owed = raw.is_finished() && head.headers.contains_key(header::EXPECT);

        let exchange = Exchange { state, connection, verifier, record: &record, now_ms, origin, loss: OnceLock::new() };
        let mut reply = match connection.port {
            Port::S3 => self.route(&exchange, &mut head, &mut raw).await,
            Port::Console => Box::pin(self.route_console(&exchange, &mut head, &mut raw)).await,
        };
        reply.set("x-amz-request-id", record.id.as_str());
        let must_close = continue_is_owed || !raw.is_finished() || !connection.is_admitted;
        if must_close || state.connections.limit.should_close_after_reply() {
            reply.set(header::CONNECTION, HeaderValue::from_static("close"));
        }
        watchdog.restart();
        watchdog.set_server_busy(false);

        let loss = exchange.loss.into_inner();
        let body_bytes = reply.body_bytes().filter(|_| head.method != Method::HEAD).unwrap_or(0);
        let mut response = record.answer(&head, reply);
        if let Some(loss) = loss {
            response.body_mut().cut_after_bytes = Some(loss.kept_bytes(body_bytes).ok_or(io::ErrorKind::Interrupted)?);
        }
        Ok(response)
    }
}

impl Router {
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
            return self.ephemeral.answer(exchange, name, head, raw).await;
        }
        let outcome = self.monitoring.answer(exchange, name, head, raw).await;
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
