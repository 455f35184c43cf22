//! The calls on users and their policies.

use o3_access::{ANONYMOUS, Action, Resource, policy};
use o3_admin_api::{
    CreateUser, DeletePolicy, DeleteUser, Done, GetUser, KeyPair, ListPolicies, ListUsers, NewKey, PolicyInfo,
    SetPolicy, UserInfo,
};
use o3_proto as proto;
use o3_proto::{Catalog, DEFAULT_VOLUME, ErrorKind, NamedPolicy, User};

use super::keys::{describe_new, live_keys};
use super::refusal::{Refusal, Result};
use super::session::{Answer, Session};
use crate::http::short_iso_date;

impl Answer for CreateUser {
    async fn answer(self, session: &Session<'_>) -> Result<NewKey> {
        session.check(Action::CreateUser, Resource::User(&self.name))?;
        if self.name.eq_ignore_ascii_case(ANONYMOUS) {
            return Err(Refusal::invalid(
                "no user can be called anonymous: policies know unsigned callers by that name",
            ));
        }
        let key = self.key.unwrap_or_else(KeyPair::generate).for_user(&self.name);
        let key = proto::AccessKey { expires_ms: session.caller.limit_expiry(None), ..key };
        let (email, volume) = (self.email.unwrap_or_default(), self.volume.unwrap_or_else(|| DEFAULT_VOLUME.into()));
        let user = User { name: self.name, email, volume, ..User::default() };
        session.store.change(proto::CreateUser { user: Some(user), key: Some(key.clone()) }).await?;
        Ok(describe_new(key, None))
    }
}

impl Answer for ListUsers {
    async fn answer(self, session: &Session<'_>) -> Result<Vec<UserInfo>> {
        let view = session.store.view().await?;
        let visible = view.catalog().users().filter(|user| session.may(Action::GetUser, Resource::User(&user.name)));
        Ok(visible.map(|user| describe(view.catalog(), user)).collect())
    }
}

impl Answer for GetUser {
    async fn answer(self, session: &Session<'_>) -> Result<UserInfo> {
        session.check(Action::GetUser, Resource::User(&self.name))?;
        let view = session.store.view().await?;
        Ok(describe(view.catalog(), view.catalog().user(&self.name)?))
    }
}

impl Answer for DeleteUser {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        session.check(Action::DeleteUser, Resource::User(&self.name))?;
        session.store.change(proto::DeleteUser { name: self.name }).await?;
        Ok(Done {})
    }
}

impl Answer for SetPolicy {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        session.check(Action::SetUserPolicy, Resource::User(&self.user))?;
        {
            let view = session.store.view().await?;
            let user = view.catalog().user(&self.user)?;
            if user.is_root() {
                return Err(Refusal::invalid("root may do anything, and so takes no policy"));
            }
            policy::check_for_user(&self.document, user, view.catalog())?;
        }
        store_policy(session, self.user, NamedPolicy { name: self.name, document: self.document }, self.replaces).await
    }
}

impl Answer for ListPolicies {
    async fn answer(self, session: &Session<'_>) -> Result<Vec<PolicyInfo>> {
        session.check(Action::GetUser, Resource::User(&self.user))?;
        let policies = session.store.view().await?.catalog().user(&self.user)?.policies.clone();
        Ok(policies.into_iter().map(|NamedPolicy { name, document }| PolicyInfo { name, document }).collect())
    }
}

impl Answer for DeletePolicy {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        let Self { user, name, replaces } = self;
        session.check(Action::SetUserPolicy, Resource::User(&user))?;
        if replaces.is_none() && session.store.view().await?.catalog().user(&user)?.policy(&name).is_empty() {
            return Err(ErrorKind::NoSuchKey.because(format!("{user} has no policy {name:?}")).into());
        }
        store_policy(session, user, NamedPolicy { name, document: String::new() }, replaces).await
    }
}

async fn store_policy(
    session: &Session<'_>,
    user: String,
    policy: NamedPolicy,
    replaces: Option<String>,
) -> Result<Done> {
    let catalog = session.store.view().await?.shared_catalog();
    proto::check_replaced(replaces.as_deref(), catalog.user(&user)?.policy(&policy.name))?;
    let replaces = replaces.filter(|_| catalog.is_finalized());
    session.store.change(proto::SetUserPolicy { user, policy: Some(policy), replaces }).await?;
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
