//! One request, as an API sees it: who sent it, and its view of the namespace.

use std::sync::OnceLock;

use bytes::Bytes;
use http::header;
use http::request::Parts;
use o3_access::signature::{Audience, Credential, Identity, Payload, Verified, Verifier, form, token};
use o3_access::{Caller, Origin, RequestInfo};
use o3_proto::{AccessKey, Catalog};
use o3_store::View;

use super::faults::ReplyLoss;
use super::state::State;
use super::telemetry::{Api, Record};
use crate::http::{Body, Code, Fields, Query, RawBody, Reply, Result, S3Error};

/// For the small JSON documents of the calls under `/_o3/`.
pub const MAX_JSON_BYTES: u64 = 1 << 20;

pub struct Exchange<'a> {
    pub state: &'a State,
    /// Whether its connection is within the limit.
    pub is_admitted: bool,
    pub verifier: &'a Verifier,
    pub record: &'a Record,
    /// When it arrived.
    pub now_ms: u64,
    pub origin: Origin,
    /// Set by a fault rule.
    pub loss: OnceLock<ReplyLoss>,
}

impl Exchange<'_> {
    /// A request's first view. This is where one is refused under overload, in its API's own words.
    pub async fn view(&self) -> Result<View> {
        if !self.is_admitted {
            return Err(Code::SlowDown.because("The server has as many connections as it may. Try again."));
        }
        Ok(self.state.store.view().await?)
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
        let key = token::verify(&|id| self.find_key(catalog, id), token, self.now_ms)?;
        self.caller(catalog, head, Some(Identity { credential: Credential { key, session: None }, signature: None }))
    }

    /// For a secret key that is sent as it is.
    pub fn authenticate_secret(&self, catalog: &Catalog, head: &Parts, id: &str, secret: &str) -> Result<Caller> {
        let credential = Credential::find(&|id| self.find_key(catalog, id), id, None, self.now_ms)?;
        if !credential.has_secret(secret) {
            return Err(Code::AccessDenied.because("The secret key is wrong."));
        }
        self.caller(catalog, head, Some(Identity { credential, signature: None }))
    }

    /// Checks the signature of a form's `policy` field, but not what that policy asks.
    pub fn authenticate_form(&self, catalog: &Catalog, head: &Parts, fields: &Fields) -> Result<Caller> {
        let field = &|name: &str| fields.get(name).map(String::from);
        self.caller(catalog, head, form::verify(&|id| self.find_key(catalog, id), field, self.now_ms)?)
    }

    pub fn verify<'c>(&self, catalog: &'c Catalog, head: &Parts, query: &Query, to: Audience) -> Result<Verified<'c>> {
        self.verifier.verify(head, query, to, &|id| self.find_key(catalog, id), self.now_ms)
    }

    pub fn caller(&self, catalog: &Catalog, head: &Parts, identity: Option<Identity>) -> Result<Caller> {
        let info = RequestInfo {
            origin: self.origin,
            now_ms: self.now_ms,
            user_agent: head.headers.get(header::USER_AGENT).cloned(),
            referer: head.headers.get(header::REFERER).cloned(),
            ..RequestInfo::default()
        };
        let Some(identity) = identity else { return Ok(Caller::anonymous(info)) };
        self.record.note(|audit| {
            audit.user = Some(identity.credential.key.user.clone());
            audit.temporary_key = identity.credential.session.as_deref().map(|(_, key)| key.id.clone());
        });
        identity.into_caller(catalog, info)
    }

    /// In S3's form.
    pub fn error_reply(&self, head: &Parts, error: S3Error) -> Reply {
        Reply::s3_error(error, head.uri.path(), self.record.id.as_str())
    }

    /// The user who signed a call under `/_o3/`, and its verified body.
    pub async fn read_signed(&self, head: &Parts, raw: &mut RawBody<'_>) -> Result<(Caller, Bytes)> {
        let query = Query::parse(head.uri.query().unwrap_or_default())?;
        let (caller, payload) = self.authenticate(self.view().await?.catalog(), head, &query, Audience::Native)?;
        if caller.user().is_none() {
            return Err(Code::AccessDenied.because("The request is not signed."));
        }
        Ok((caller, Body::new(raw, payload).collect(&head.headers, MAX_JSON_BYTES).await?))
    }

    /// For the APIs that have no quicker way to their labels.
    pub fn name_operation(&self, api: Api, name: &str) {
        let position = (self.state.telemetry.operations)(api).iter().position(|known| *known == name);
        self.record.set_label(position.map_or(api.other(), |position| api.label(position)));
    }

    fn find_key<'c>(&self, catalog: &'c Catalog, id: &str) -> Option<&'c AccessKey> {
        catalog.access_key(id).inspect(|key| self.record.note(|audit| audit.access_key = Some(key.id.clone())))
    }
}
