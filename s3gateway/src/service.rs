//! What every request goes through, whichever face answers it.

use std::sync::atomic::{AtomicU64, Ordering};

use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use o3_proto::{User, now_ms};

use crate::auth::Verifier;
use crate::body::{Body, Wire};
use crate::connection::Watchdog;
use crate::error::{Code, Result};
use crate::reply::{Reply, ReplyBody};
use crate::url::Query;
use crate::{Gateway, admin, s3};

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

        let outcome = self.answer(&mut head, &mut wire).await;
        let id = hex::encode_upper(self.next_request_id.fetch_add(1, Ordering::Relaxed).to_be_bytes());
        let mut reply = outcome.unwrap_or_else(|error| {
            if error.is_server_fault() {
                tracing::error!(request = id, method = %head.method, path = ?head.uri.path(), "{}", error.message);
            }
            error.into_reply(head.uri.path(), &id)
        });
        tracing::debug!(request = id, method = %head.method, path = ?head.uri.path(), status = reply.status().as_u16());
        reply.set("x-amz-request-id", id);
        if continue_is_owed || !wire.is_finished() {
            reply.set(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.watchdog.restart();
        self.watchdog.set_server_busy(false);
        reply.into_response()
    }

    async fn answer(&self, head: &mut Parts, wire: &mut Wire<'a>) -> Result<Reply> {
        let gateway = self.gateway;
        let host_bucket = gateway.domains.bucket_of(&head.headers);
        // Under a bucket's host name, every path is a key.
        let own_path = head.uri.path().strip_prefix("/_o3/").filter(|_| host_bucket.is_none());
        if own_path == Some("health/ready") && matches!(head.method, Method::GET | Method::HEAD) {
            let ready = Box::pin(gateway.store.check_ready()).await;
            ready.map_err(|error| Code::ServiceUnavailable.because(error.detail))?;
            return Ok(Reply::new(StatusCode::OK).with_bytes("text/plain", "ready\n".into()));
        }

        let query = Query::parse(head.uri.query().unwrap_or_default())?;
        let view = gateway.store.view().await?;
        let catalog = view.catalog();
        let verified = self.verifier.verify(head, &query, now_ms() / 1000, |id| catalog.access_key(id))?;
        let caller = catalog.user(&verified.key.user)?;
        let body = Body::new(wire, verified.payload);

        match own_path {
            None => {
                s3::adopt_query_headers(&query, &mut head.headers)?;
                let address = s3::Address::parse(host_bucket.as_deref(), head.uri.path())?;
                let call = s3::Call::admit(gateway, catalog, caller, head, &query, &address)?;
                call.run(view, body).await
            }
            Some(path) if path.starts_with("admin/") => {
                let caller = caller.clone();
                drop(view);
                Box::pin(self.administer(&caller, head, body)).await
            }
            Some(_) => Err(Code::NotImplemented.because("There is no such path under /_o3/.")),
        }
    }

    async fn administer(&self, caller: &User, head: &Parts, body: Body<'_, '_>) -> Result<Reply> {
        let bytes = body.decoder(&head.headers, MAX_ADMIN_BODY_BYTES)?.collect().await?;
        if head.method == Method::POST && head.uri.path() == admin::api::BACKUP_PATH {
            return Ok(admin::backup(&self.gateway.store, caller).await);
        }
        Ok(admin::handle(&self.gateway.store, caller, Request::from_parts(head.clone(), bytes)).await.into())
    }
}
