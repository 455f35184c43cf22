//! What every request goes through, whichever face answers it.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use o3_proto::now_ms;
use o3_store::Catalog;

use crate::access::{Caller, Circumstances, Origin};
use crate::auth::{self, Audience, Credential, Identity, Payload, Verified, Verifier};
use crate::body::{Body, Wire};
use crate::connection::{Port, Watchdog};
use crate::error::{Code, Result, S3Error};
use crate::reply::{Reply, ReplyBody};
use crate::url::Query;
use crate::{Gateway, admin, console, s3, sts, webhdfs};

const MAX_ADMIN_BODY_BYTES: u64 = 1 << 20;

/// The state of one connection.
pub struct Session<'a> {
    gateway: &'a Gateway,
    watchdog: &'a Watchdog,
    peer: IpAddr,
    port: Port,
    /// Set by the handshake, if there is one.
    pub tls_version: OnceLock<&'static str>,
    verifier: Verifier,
    next_request_id: AtomicU64,
}

impl<'a> Session<'a> {
    pub fn new(gateway: &'a Gateway, watchdog: &'a Watchdog, peer: IpAddr, port: Port) -> Self {
        let (verifier, next_request_id) = (Verifier::default(), rand::random::<u64>().into());
        Self {
            gateway,
            watchdog,
            peer: peer.to_canonical(),
            port,
            tls_version: OnceLock::new(),
            verifier,
            next_request_id,
        }
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response<ReplyBody> {
        self.watchdog.restart();
        self.watchdog.set_server_busy(true);
        let (mut head, incoming) = request.into_parts();
        let mut wire = Wire::new(incoming, self.watchdog);
        // hyper sends no 100 for an empty body, and boto3 then misreads the next reply on the connection.
        let continue_is_owed = wire.is_finished() && head.headers.contains_key(header::EXPECT);

        let id = hex::encode_upper(self.next_request_id.fetch_add(1, Ordering::Relaxed).to_be_bytes());
        let tls_version = self.tls_version.get().copied();
        let peer = Origin { address: Some(self.peer), is_tls: tls_version.is_some(), tls_version };
        let exchange = Exchange {
            gateway: self.gateway,
            request_id: &id,
            now_ms: now_ms(),
            origin: auth::origin(peer, &head.headers, &self.gateway.trusted_proxies),
            verifier: &self.verifier,
        };
        let mut reply = match self.port {
            Port::S3 => exchange.route(&mut head, &mut wire).await,
            Port::Console => Box::pin(console::answer(&exchange, &mut head, &mut wire)).await,
        };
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

#[derive(Clone, Copy, PartialEq)]
enum Face {
    S3,
    Filesystem,
    Sts,
    /// Under `/_o3/`.
    Own,
}

impl Face {
    fn of(gateway: &Gateway, head: &Parts) -> Self {
        let path = head.uri.path();
        let face = match path.strip_prefix("/webhdfs/v1") {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => Self::Filesystem,
            _ if path.starts_with("/_o3/") => Self::Own,
            _ if sts::is_addressed(head) => Self::Sts,
            _ => return Self::S3,
        };
        // Under a bucket's host name, every path is a key.
        if gateway.domains.bucket_of(&head.headers).is_some() { Self::S3 } else { face }
    }
}

/// One request, as a face sees it.
pub struct Exchange<'a> {
    pub gateway: &'a Gateway,
    pub request_id: &'a str,
    /// When it arrived.
    pub now_ms: u64,
    origin: Origin,
    verifier: &'a Verifier,
}

impl Exchange<'_> {
    /// A request that is not signed is the anonymous caller's.
    pub fn authenticate(&self, catalog: &Catalog, head: &Parts, query: &Query) -> Result<(Caller, Payload)> {
        let is_s3 = Face::of(self.gateway, head) == Face::S3;
        let audience = if is_s3 { Audience::S3(&self.gateway.domains) } else { Audience::Own };
        let Verified { identity, payload } = self.verify(catalog, head, query, audience)?;
        Ok((self.caller(catalog, head, identity)?, payload))
    }

    /// For WebHDFS's `delegation`.
    pub fn authenticate_token(&self, catalog: &Catalog, head: &Parts, token: &str) -> Result<Caller> {
        let key = auth::token::verify(&|id| catalog.access_key(id), token, self.now_ms)?;
        self.caller(catalog, head, Some(Identity { credential: Credential { key, session: None }, proof: None }))
    }

    /// Checks the signature of a form's `policy` field, but not what that policy asks.
    pub fn authenticate_form(
        &self,
        catalog: &Catalog,
        head: &Parts,
        field: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Caller> {
        self.caller(catalog, head, auth::form::verify(&|id| catalog.access_key(id), field, self.now_ms)?)
    }

    pub fn verify<'c>(&self, catalog: &'c Catalog, head: &Parts, query: &Query, to: Audience) -> Result<Verified<'c>> {
        self.verifier.verify(head, query, to, &|id| catalog.access_key(id), self.now_ms)
    }

    pub fn caller(&self, catalog: &Catalog, head: &Parts, identity: Option<Identity>) -> Result<Caller> {
        let circumstances = Circumstances {
            origin: self.origin,
            now_ms: self.now_ms,
            user_agent: head.headers.get(header::USER_AGENT).cloned(),
            referer: head.headers.get(header::REFERER).cloned(),
            ..Circumstances::default()
        };
        match identity {
            Some(identity) => identity.into_caller(catalog, circumstances),
            None => Ok(Caller::anonymous(circumstances)),
        }
    }

    /// Whether the client used TLS, to this server or to a trusted proxy.
    pub fn is_tls(&self) -> bool {
        self.origin.is_tls
    }

    /// In S3's form. The server's own faults are logged too.
    pub fn error_reply(&self, head: &Parts, error: S3Error) -> Reply {
        if error.is_server_fault() {
            let (request, path) = (self.request_id, head.uri.path());
            tracing::error!(request, method = %head.method, ?path, "{}", error.message);
        }
        error.into_reply(head.uri.path(), self.request_id)
    }

    /// Answers as the S3 port does.
    pub async fn route(&self, head: &mut Parts, wire: &mut Wire<'_>) -> Reply {
        match Face::of(self.gateway, head) {
            Face::S3 => s3::answer(self, head, wire).await,
            Face::Filesystem => Box::pin(webhdfs::answer(self, head, wire)).await,
            Face::Sts => Box::pin(sts::answer(self, head, wire)).await,
            Face::Own => {
                Box::pin(self.answer_own(head, wire)).await.unwrap_or_else(|error| self.error_reply(head, error))
            }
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
        if caller.user().is_none() {
            return Err(Code::AccessDenied.because("The request is not signed."));
        }
        if !path.starts_with(admin::api::PATH_PREFIX) {
            return Err(Code::NotImplemented.because("There is no such path under /_o3/."));
        }
        let bytes = Body::new(wire, payload).decoder(&head.headers, MAX_ADMIN_BODY_BYTES)?.collect().await?;
        if head.method == Method::POST && path == admin::api::BACKUP_PATH {
            return Ok(admin::backup(store, &caller).await);
        }
        Ok(admin::handle(store, &caller, Request::from_parts(head.clone(), bytes)).await.into())
    }
}
