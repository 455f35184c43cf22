//! What every request goes through, whichever face answers it.

use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, header};
use hyper::body::Incoming;
use o3_proto::{AccessKey, now_ms};
use o3_store::{Catalog, View};

use crate::access::{Caller, Circumstances, Origin};
use crate::auth::{self, Audience, Credential, Identity, Payload, Verified, Verifier};
use crate::body::Wire;
use crate::connection::{Port, Watchdog};
use crate::ephemeral::Loss;
use crate::error::{Code, Result, S3Error};
use crate::monitor::{Face, Record, RecordedBody};
use crate::reply::Reply;
use crate::url::Query;
use crate::{Gateway, console, own, s3, sts, webhdfs};

/// The state of one connection.
pub struct Session {
    pub gateway: Arc<Gateway>,
    pub watchdog: Arc<Watchdog>,
    peer: IpAddr,
    port: Port,
    /// Without one, it is only told to slow down.
    has_place: bool,
    /// Set by the handshake, if there is one.
    pub tls_version: OnceLock<&'static str>,
    verifier: Verifier,
    next_request_id: AtomicU64,
}

impl Session {
    pub fn new(gateway: Arc<Gateway>, watchdog: Arc<Watchdog>, peer: IpAddr, port: Port, has_place: bool) -> Self {
        let (verifier, next_request_id) = (Verifier::default(), rand::random::<u64>().into());
        let (peer, tls_version) = (peer.to_canonical(), OnceLock::new());
        Self { gateway, watchdog, peer, port, has_place, tls_version, verifier, next_request_id }
    }

    /// An error closes the connection with no reply.
    pub async fn respond(self: &Arc<Self>, request: Request<Incoming>) -> io::Result<Response<RecordedBody>> {
        self.watchdog.restart();
        self.watchdog.set_server_busy(true);
        let (mut head, incoming) = request.into_parts();
        let (gateway, now_ms, tls_version) = (&*self.gateway, now_ms(), self.tls_version.get().copied());
        let peer = Origin { address: Some(self.peer), is_tls: tls_version.is_some(), tls_version };
        let origin = auth::origin(peer, &head.headers, &gateway.trusted_proxies);
        let number = self.next_request_id.fetch_add(1, Ordering::Relaxed);
        let record = Record::begin(self.clone(), number, &head, origin.address, now_ms);
        let mut wire = Wire::new(incoming, &self.watchdog, &record.received_bytes);
        // hyper sends no 100 for an empty body, and boto3 then misreads the next reply on the connection.
        let continue_is_owed = wire.is_finished() && head.headers.contains_key(header::EXPECT);

        let (request_id, loss) = (record.id.as_str(), OnceLock::new());
        let exchange = Exchange { gateway, request_id, record: &record, now_ms, origin, session: self, loss };
        let mut reply = match self.port {
            Port::S3 => exchange.route(&mut head, &mut wire).await,
            Port::Console => Box::pin(console::answer(&exchange, &mut head, &mut wire)).await,
        };
        reply.set("x-amz-request-id", request_id);
        if continue_is_owed || !wire.is_finished() || !self.has_place || gateway.places.ends_a_turn() {
            reply.set(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.watchdog.restart();
        self.watchdog.set_server_busy(false);

        let loss = exchange.loss.into_inner();
        let body_bytes = reply.body_bytes().filter(|_| head.method != Method::HEAD).unwrap_or(0);
        let mut response = record.answer(&head, reply);
        if let Some(loss) = loss {
            response.body_mut().cut_after_bytes = Some(loss.kept_bytes(body_bytes).ok_or(io::ErrorKind::Interrupted)?);
        }
        Ok(response)
    }
}

fn face_of(gateway: &Gateway, head: &Parts) -> Face {
    let path = head.uri.path();
    let face = match path.strip_prefix("/webhdfs/v1") {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => Face::Filesystem,
        _ if path.starts_with(o3_admin_api::PATH_PREFIX) => Face::Admin,
        _ if path.starts_with(own::PREFIX) => Face::System,
        _ if sts::is_addressed(head) => Face::Sts,
        _ => return Face::S3,
    };
    // Under a bucket's host name, every path is a key.
    if gateway.domains.bucket_of(&head.headers).is_some() { Face::S3 } else { face }
}

/// One request, as a face sees it.
pub struct Exchange<'a> {
    pub gateway: &'a Gateway,
    pub request_id: &'a str,
    /// When it arrived.
    pub now_ms: u64,
    pub record: &'a Record,
    origin: Origin,
    session: &'a Session,
    loss: OnceLock<Loss>,
}

impl Exchange<'_> {
    /// A request's first view. This is where one is refused under overload, in its face's own words.
    pub async fn view(&self) -> Result<View> {
        if !self.session.has_place {
            return Err(Code::SlowDown.because("The server has as many connections as it may. Try again."));
        }
        Ok(self.gateway.store.view().await?)
    }

    /// A request that is not signed is the anonymous caller's.
    pub fn authenticate(
        &self,
        catalog: &Catalog,
        head: &Parts,
        query: &Query,
        to: Audience,
    ) -> Result<(Caller, Payload)> {
        let Verified { identity, payload } = self.verify(catalog, head, query, to)?;
        Ok((self.caller(catalog, head, identity)?, payload))
    }

    /// For WebHDFS's `delegation`, and Prometheus's bearer token.
    pub fn authenticate_token(&self, catalog: &Catalog, head: &Parts, token: &str) -> Result<Caller> {
        let key = auth::token::verify(&|id| self.find_key(catalog, id), token, self.now_ms)?;
        self.caller(catalog, head, Some(Identity { credential: Credential { key, session: None }, proof: None }))
    }

    /// For a secret key that is sent as it is.
    pub fn authenticate_secret(&self, catalog: &Catalog, head: &Parts, id: &str, secret: &str) -> Result<Caller> {
        let credential = Credential::find(&|id| self.find_key(catalog, id), id, None, self.now_ms)?;
        if !credential.has_secret(secret) {
            return Err(Code::AccessDenied.because("The secret key is wrong."));
        }
        self.caller(catalog, head, Some(Identity { credential, proof: None }))
    }

    /// Checks the signature of a form's `policy` field, but not what that policy asks.
    pub fn authenticate_form(
        &self,
        catalog: &Catalog,
        head: &Parts,
        field: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Caller> {
        self.caller(catalog, head, auth::form::verify(&|id| self.find_key(catalog, id), field, self.now_ms)?)
    }

    pub fn verify<'c>(&self, catalog: &'c Catalog, head: &Parts, query: &Query, to: Audience) -> Result<Verified<'c>> {
        self.session.verifier.verify(head, query, to, &|id| self.find_key(catalog, id), self.now_ms)
    }

    pub fn caller(&self, catalog: &Catalog, head: &Parts, identity: Option<Identity>) -> Result<Caller> {
        let circumstances = Circumstances {
            origin: self.origin,
            now_ms: self.now_ms,
            user_agent: head.headers.get(header::USER_AGENT).cloned(),
            referer: head.headers.get(header::REFERER).cloned(),
            ..Circumstances::default()
        };
        let Some(identity) = identity else { return Ok(Caller::anonymous(circumstances)) };
        self.record.note(|subject| {
            subject.user = Some(identity.credential.key.user.clone());
            subject.temporary_key = identity.credential.session.as_deref().map(|(_, key)| key.id.clone());
        });
        identity.into_caller(catalog, circumstances)
    }

    /// Whether the client used TLS, to this server or to a trusted proxy.
    pub fn is_tls(&self) -> bool {
        self.origin.is_tls
    }

    /// In S3's form.
    pub fn error_reply(&self, head: &Parts, error: S3Error) -> Reply {
        error.into_reply(head.uri.path(), self.request_id)
    }

    /// For the faces that have no quicker way to their labels.
    pub fn name_operation(&self, face: Face, name: &str) {
        self.record.set_label(face.find(name).unwrap_or(face.other()));
    }

    pub fn lose_reply(&self, loss: Loss) {
        self.loss.get_or_init(|| loss);
    }

    /// Answers as the S3 port does.
    pub async fn route(&self, head: &mut Parts, wire: &mut Wire<'_>) -> Reply {
        let face = face_of(self.gateway, head);
        self.record.set_label(face.other());
        match face {
            Face::S3 => s3::answer(self, head, wire).await,
            Face::Filesystem => Box::pin(webhdfs::answer(self, head, wire)).await,
            Face::Sts => Box::pin(sts::answer(self, head, wire)).await,
            _ => Box::pin(own::answer(self, face, head, wire)).await,
        }
    }

    fn find_key<'c>(&self, catalog: &'c Catalog, id: &str) -> Option<&'c AccessKey> {
        catalog.access_key(id).inspect(|key| self.record.note(|subject| subject.access_key = Some(key.id.clone())))
    }
}
