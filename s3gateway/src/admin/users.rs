//! The calls on users and their policies.

use o3_access::{ANONYMOUS, Action, Resource, policy};
use o3_admin_api::*;
use o3_proto::{self as proto, Catalog, DEFAULT_VOLUME, ErrorKind, NamedPolicy, User};

use super::keys::{describe_new, live_keys};
use super::refusal::{Refusal, Result};
use super::request::Request;
use crate::http::short_iso_date;

pub async fn create(request: &Request<'_>, call: CreateUser) -> Result<NewKey> {
    request.check(Action::CreateUser, Resource::User(&call.name))?;
    if call.name.eq_ignore_ascii_case(ANONYMOUS) {
        return Err(Refusal::invalid("no user can be called anonymous: policies know unsigned callers by that name"));
    }
    let key = call.key.unwrap_or_else(KeyPair::generate).for_user(&call.name);
    let key = proto::AccessKey { expires_ms: request.caller.limit_expiry(None), ..key };
    let (email, volume) = (call.email.unwrap_or_default(), call.volume.unwrap_or_else(|| DEFAULT_VOLUME.into()));
    let user = User { name: call.name, email, volume, ..User::default() };
    request.store.change(proto::CreateUser { user: Some(user), key: Some(key.clone()) }).await?;
    Ok(describe_new(key, None))
}

pub async fn list(request: &Request<'_>, _: ListUsers) -> Result<Vec<UserInfo>> {
    let view = request.store.view().await?;
    let visible = view.catalog().users().filter(|user| request.may(Action::GetUser, Resource::User(&user.name)));
    Ok(visible.map(|user| describe(view.catalog(), user)).collect())
}

pub async fn get(request: &Request<'_>, call: GetUser) -> Result<UserInfo> {
    request.check(Action::GetUser, Resource::User(&call.name))?;
    let view = request.store.view().await?;
    Ok(describe(view.catalog(), view.catalog().user(&call.name)?))
}

pub async fn delete(request: &Request<'_>, call: DeleteUser) -> Result<Done> {
    request.check(Action::DeleteUser, Resource::User(&call.name))?;
    request.store.change(proto::DeleteUser { name: call.name }).await?;
    Ok(Done {})
}

pub async fn set_policy(request: &Request<'_>, call: SetPolicy) -> Result<Done> {
    request.check(Action::SetUserPolicy, Resource::User(&call.user))?;
    {
        let view = request.store.view().await?;
        let user = view.catalog().user(&call.user)?;
        if user.is_root() {
            return Err(Refusal::invalid("root may do anything, and so takes no policy"));
        }
        policy::check_for_user(&call.document, user, view.catalog())?;
    }
    store_policy(request, call).await
}

pub async fn list_policies(request: &Request<'_>, call: ListPolicies) -> Result<Vec<PolicyInfo>> {
    request.check(Action::GetUser, Resource::User(&call.user))?;
    let policies = request.store.view().await?.catalog().user(&call.user)?.policies.clone();
    Ok(policies.into_iter().map(|NamedPolicy { name, document }| PolicyInfo { name, document }).collect())
}

pub async fn delete_policy(request: &Request<'_>, call: DeletePolicy) -> Result<Done> {
    let DeletePolicy { user, name, replaces } = call;
    request.check(Action::SetUserPolicy, Resource::User(&user))?;
    if replaces.is_none() && request.store.view().await?.catalog().user(&user)?.policy(&name).is_empty() {
        return Err(ErrorKind::NoSuchKey.because(format!("{user} has no policy {name:?}")).into());
    }
    store_policy(request, SetPolicy { user, name, document: String::new(), replaces }).await
}

async fn store_policy(request: &Request<'_>, call: SetPolicy) -> Result<Done> {
    let SetPolicy { user, name, document, replaces } = call;
    let catalog = request.store.view().await?.shared_catalog();
    proto::check_replaced(replaces.as_deref(), catalog.user(&user)?.policy(&name))?;
    let replaces = replaces.filter(|_| catalog.is_finalized());
    request.store.change(proto::SetUserPolicy { user, policy: Some(NamedPolicy { name, document }), replaces }).await?;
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
