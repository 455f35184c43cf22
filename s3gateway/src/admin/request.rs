//! What the handler of an admin call is given.

use o3_access::{Action, Caller, Resource};
use o3_admin_api::{Call, Unreadable};
use o3_server::Server;
use o3_store::Store;

use super::refusal::Result;

/// Sets what the request's line in the audit log lists as cleared.
type AuditCleared<'a> = &'a (dyn Fn(&[Unreadable]) + Sync);

/// The server's side of a call. It checks the caller's rights itself.
pub trait Answer: Call {
    async fn answer(self, request: &Request<'_>) -> Result<Self::Reply>;
}

pub struct Request<'a> {
    pub server: &'a Server,
    pub store: &'a Store,
    pub caller: &'a Caller,
    pub audit_cleared: AuditCleared<'a>,
}

impl Request<'_> {
    pub fn check(&self, action: Action, resource: Resource) -> Result<()> {
        Ok(self.caller.check(action, resource, &())?)
    }

    pub fn may(&self, action: Action, resource: Resource) -> bool {
        self.caller.may(action, resource, &())
    }
}
