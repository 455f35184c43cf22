//! What every request goes through, whichever face answers it.

use std::sync::atomic::{AtomicU64, Ordering};

use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use o3_proto::now_ms;
use o3_store::Catalog;

use crate::access::Caller;
use crate::auth::{Payload, Verifier};
use crate::body::{Body, Wire};
use crate::connection::Watchdog;
use crate::error::{Code, Result, S3Error};
use crate::reply::{Reply, ReplyBody};
use crate::url::Query;
use crate::{Gateway, admin, s3, webhdfs};

const MAX_ADMIN_BODY_BYTES: u64 = 1 << 20;

/// The state of one connection.
pub struct Session<'a> {
    gateway: &'a Gateway,
    watchdog: &'a Watchdog,
    verifier: Verifier,
    next_request_id: AtomicU64,
}

impl<'a> Session<'a> {
    pub fn new(gateway: &'a Gateway, watchdog: &'a Watchdog) -> Self {
        Self { gateway, watchdog, verifier: Verifier::default(), next_request_id: rand::random::<u64>().into() }
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response<ReplyBody> {
        self.watchdog.restart();
        self.watchdog.set_server_busy(true);
        let (mut head, incoming) = request.into_parts();
        let mut wire = Wire::new(incoming, self.watchdog);
        // hyper sends no 100 for an empty body, and boto3 then misreads the next reply on the connection.
        let continue_is_owed = wire.is_finished() && head.headers.contains_key(header::EXPECT);

        let id = hex::encode_upper(self.next_request_id.fetch_add(1, Ordering::Relaxed).to_be_bytes());
        let exchange = Exchange { gateway: self.gateway, request_id: &id, verifier: &self.verifier };
        let mut reply = exchange.route(&mut head, &mut wire).await;
        tracing::debug!(request = id, method = %head.method, path = ?head.uri.path(), status = reply.status().as_u16());
        reply.set("x-amz-request-id", id);
        if continue_is_owed || !wire.is_finished() {
            reply.set(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.watchdog.restart();
        self.watchdog.set_server_busy(false);
        reply.into_response()
    }
}

/// One request, as a face sees it.
pub struct Exchange<'a> {
    pub gateway: &'a Gateway,
    pub request_id: &'a str,
    verifier: &'a Verifier,
}

impl Exchange<'_> {
    pub fn authenticate(&self, catalog: &Catalog, head: &Parts, query: &Query) -> Result<(Caller, Payload)> {
        let verified = self.verifier.verify(head, query, now_ms() / 1000, |id| catalog.access_key(id))?;
        Ok((Caller::of(catalog.user_arc(&verified.key.user)?.clone()), verified.payload))
    }

    /// In S3's form. The server's own faults are logged too.
    pub fn error_reply(&self, head: &Parts, error: S3Error) -> Reply {
        if error.is_server_fault() {
            let (request, path) = (self.request_id, head.uri.path());
            tracing::error!(request, method = %head.method, ?path, "{}", error.message);
        }
        error.into_reply(head.uri.path(), self.request_id)
    }

    async fn route(&self, head: &mut Parts, wire: &mut Wire<'_>) -> Reply {
        let path = head.uri.path();
        let is_own = path.starts_with("/_o3/");
        let is_filesystem =
            path.strip_prefix("/webhdfs/v1").is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        // Under a bucket's host name, every path is a key.
        if !(is_own || is_filesystem) || self.gateway.domains.bucket_of(&head.headers).is_some() {
            s3::answer(self, head, wire).await
        } else if is_filesystem {
            Box::pin(webhdfs::answer(self, head, wire)).await
        } else {
            Box::pin(self.answer_own(head, wire)).await.unwrap_or_else(|error| self.error_reply(head, error))
        }
    }

    async fn answer_own(&self, head: &Parts, wire: &mut Wire<'_>) -> Result<Reply> {
        let (store, path) = (&self.gateway.store, head.uri.path());
        if path == "/_o3/health/ready" && matches!(head.method, Method::GET | Method::HEAD) {
            store.check_ready().await.map_err(|error| Code::ServiceUnavailable.because(error.detail))?;
            return Ok(Reply::new(StatusCode::OK).with_bytes("text/plain", "ready\n".into()));
        }
        let query = Query::parse(head.uri.query().unwrap_or_default())?;
        let (caller, payload) = self.authenticate(store.view().await?.catalog(), head, &query)?;
        let user = caller.user().ok_or_else(|| Code::AccessDenied.because("The request is not signed."))?;
        if !path.starts_with(admin::api::PATH_PREFIX) {
            return Err(Code::NotImplemented.because("There is no such path under /_o3/."));
        }
        let bytes = Body::new(wire, payload).decoder(&head.headers, MAX_ADMIN_BODY_BYTES)?.collect().await?;
        if head.method == Method::POST && path == admin::api::BACKUP_PATH {
            return Ok(admin::backup(store, user).await);
        }
        Ok(admin::handle(store, user, Request::from_parts(head.clone(), bytes)).await.into())
    }
}
