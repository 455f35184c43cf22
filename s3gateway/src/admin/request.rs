//! What the handler of an admin call is given.

use http::request::Parts;
use http::{Method, StatusCode};
use o3_access::{Action, Caller, Resource};
use o3_admin_api::{Call, Unreadable};
use o3_server::Server;
use o3_store::Store;

use super::refusal::{Refusal, Result};
use crate::http::Reply;

/// It is signed by a user, but nothing has been allowed yet: each handler checks the caller's rights.
pub struct Request<'a> {
    pub server: &'a Server,
    pub store: &'a Store,
    pub caller: &'a Caller,
    pub head: &'a Parts,
    pub body: &'a [u8],
    /// Sets what the request's line in the audit log lists as cleared.
    pub audit_cleared: &'a (dyn Fn(&[Unreadable]) + Sync),
}

impl<'a> Request<'a> {
    /// Reads the body as the call that the handler takes.
    pub async fn run<C: Call, F>(&'a self, handler: fn(&'a Self, C) -> F) -> Result<Reply>
    where
        F: Future<Output = Result<C::Reply>>,
    {
        if self.head.method != Method::POST {
            return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "admin calls use POST".into()));
        }
        let misfit = |error| Refusal::invalid(&format!("the body does not fit {}: {error}", C::NAME));
        let call = serde_json::from_slice(self.body).map_err(misfit)?;
        Ok(Reply::json(&handler(self, call).await?))
    }

    pub fn check(&self, action: Action, resource: Resource) -> Result<()> {
        Ok(self.caller.check(action, resource, &())?)
    }

    pub fn may(&self, action: Action, resource: Resource) -> bool {
        self.caller.may(action, resource, &())
    }
}
