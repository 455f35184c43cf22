//! The calls on users and their policies.

use o3_access::{ANONYMOUS, Action, Resource, policy};
use o3_admin_api::{
    CreateUser, DeletePolicy, DeleteUser, Done, GetUser, KeyPair, ListPolicies, ListUsers, NewKey, PolicyInfo,
    SetPolicy, UserInfo,
};
use o3_proto::{self as proto, Catalog, DEFAULT_VOLUME, ErrorKind, NamedPolicy, User};

use super::keys::{describe_new, live_keys};
use super::refusal::{Refusal, Result};
use super::request::{Answer, Request};
use crate::http::short_iso_date;

impl Answer for CreateUser {
    async fn answer(self, request: &Request<'_>) -> Result<NewKey> {
        request.check(Action::CreateUser, Resource::User(&self.name))?;
        if self.name.eq_ignore_ascii_case(ANONYMOUS) {
            return Err(Refusal::invalid(
                "no user can be called anonymous: policies know unsigned callers by that name",
            ));
        }
        let key = self.key.unwrap_or_else(KeyPair::generate).for_user(&self.name);
        let key = proto::AccessKey { expires_ms: request.caller.limit_expiry(None), ..key };
        let (email, volume) = (self.email.unwrap_or_default(), self.volume.unwrap_or_else(|| DEFAULT_VOLUME.into()));
        let user = User { name: self.name, email, volume, ..User::default() };
        request.store.change(proto::CreateUser { user: Some(user), key: Some(key.clone()) }).await?;
        Ok(describe_new(key, None))
    }
}

impl Answer for ListUsers {
    async fn answer(self, request: &Request<'_>) -> Result<Vec<UserInfo>> {
        let view = request.store.view().await?;
        let visible = view.catalog().users().filter(|user| request.may(Action::GetUser, Resource::User(&user.name)));
        Ok(visible.map(|user| describe(view.catalog(), user)).collect())
    }
}

impl Answer for GetUser {
    async fn answer(self, request: &Request<'_>) -> Result<UserInfo> {
        request.check(Action::GetUser, Resource::User(&self.name))?;
        let view = request.store.view().await?;
        Ok(describe(view.catalog(), view.catalog().user(&self.name)?))
    }
}

impl Answer for DeleteUser {
    async fn answer(self, request: &Request<'_>) -> Result<Done> {
        request.check(Action::DeleteUser, Resource::User(&self.name))?;
        request.store.change(proto::DeleteUser { name: self.name }).await?;
        Ok(Done {})
    }
}

impl Answer for SetPolicy {
    async fn answer(self, request: &Request<'_>) -> Result<Done> {
        request.check(Action::SetUserPolicy, Resource::User(&self.user))?;
        {
            let view = request.store.view().await?;
            let user = view.catalog().user(&self.user)?;
            if user.is_root() {
                return Err(Refusal::invalid("root may do anything, and so takes no policy"));
            }
            policy::check_for_user(&self.document, user, view.catalog())?;
        }
        store_policy(request, self.user, NamedPolicy { name: self.name, document: self.document }, self.replaces).await
    }
}

impl Answer for ListPolicies {
    async fn answer(self, request: &Request<'_>) -> Result<Vec<PolicyInfo>> {
        request.check(Action::GetUser, Resource::User(&self.user))?;
        let policies = request.store.view().await?.catalog().user(&self.user)?.policies.clone();
        Ok(policies.into_iter().map(|NamedPolicy { name, document }| PolicyInfo { name, document }).collect())
    }
}

impl Answer for DeletePolicy {
    async fn answer(self, request: &Request<'_>) -> Result<Done> {
        let Self { user, name, replaces } = self;
        request.check(Action::SetUserPolicy, Resource::User(&user))?;
        if replaces.is_none() && request.store.view().await?.catalog().user(&user)?.policy(&name).is_empty() {
            return Err(ErrorKind::NoSuchKey.because(format!("{user} has no policy {name:?}")).into());
        }
        store_policy(request, user, NamedPolicy { name, document: String::new() }, replaces).await
    }
}

async fn store_policy(
    request: &Request<'_>,
    user: String,
    policy: NamedPolicy,
    replaces: Option<String>,
) -> Result<Done> {
    let catalog = request.store.view().await?.shared_catalog();
    proto::check_replaced(replaces.as_deref(), catalog.user(&user)?.policy(&policy.name))?;
    let replaces = replaces.filter(|_| catalog.is_finalized());
    request.store.change(proto::SetUserPolicy { user, policy: Some(policy), replaces }).await?;
    Ok(Done {})
}

fn describe(catalog: &Catalog, user: &User) -> UserInfo {
    UserInfo {
        name: user.name.clone(),
        email: user.email.clone(),
        volume: user.volume.clone(),
        created: short_iso_date(user.created_ms),
        access_keys: live_keys(catalog, &user.name).filter(|key| !key.is_token).map(|key| key.id.clone()).collect(),
        policies: user.policies.iter().map(|policy| policy.name.clone()).collect(),
    }
}
