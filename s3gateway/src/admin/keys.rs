//! The calls on a user's access keys and WebHDFS tokens.

use o3_access::signature::{is_live, token};
use o3_access::{Action, Resource};
use o3_admin_api::*;
use o3_proto::{self as proto, AccessKey, Catalog, ErrorKind, ROOT_USER};

use super::refusal::{Refusal, Result};
use super::request::Request;
use crate::http::short_iso_date;

/// Every node keeps every key in memory, and any user can make them. Tokens count too.
pub(super) const MAX_KEYS_PER_USER: usize = 100;

pub(super) fn describe_new(key: AccessKey, wished_seconds: Option<u64>) -> NewKey {
    let is_shortened = key.expires_ms != expiry_after(&key, wished_seconds);
    let expires = key.expires_ms.map(short_iso_date);
    NewKey { user: key.user, access_key: key.id, secret_key: key.secret, expires, is_shortened }
}

fn expiry_after(key: &AccessKey, seconds: Option<u64>) -> Option<u64> {
    seconds.map(|seconds| key.created_ms.saturating_add(seconds.saturating_mul(1000)))
}

pub async fn create(request: &Request<'_>, call: CreateKey) -> Result<NewKey> {
    request.check(Action::CreateAccessKey, Resource::User(&call.user))?;
    refuse_root_key(&call.user)?;
    let key = new_key(request, &call.user, call.key, call.lifetime_seconds).await?;
    request.store.change(proto::CreateAccessKey { key: Some(key.clone()) }).await?;
    Ok(describe_new(key, call.lifetime_seconds))
}

pub async fn rotate(request: &Request<'_>, call: RotateKey) -> Result<NewKey> {
    let old = key_to_delete(request, &call.access_key).await?;
    request.check(Action::CreateAccessKey, Resource::User(&old.user))?;
    if old.is_token {
        return Err(Refusal::invalid("a token cannot be rotated: make another, and delete this one"));
    }
    let old_lifetime = old.expires_ms.map(|end| (end.saturating_sub(old.created_ms) + 500) / 1000);
    let lifetime_seconds = call.lifetime_seconds.or(old_lifetime.map(|seconds| seconds.max(1)));
    let key = new_key(request, &old.user, call.key, lifetime_seconds).await?;
    let grace_ms = call.grace_seconds.saturating_mul(1000);
    request.store.change(proto::RotateAccessKey { key: Some(key.clone()), old_id: old.id, grace_ms }).await?;
    Ok(describe_new(key, lifetime_seconds))
}

pub async fn delete(request: &Request<'_>, call: DeleteKey) -> Result<Done> {
    let id = key_to_delete(request, &call.access_key).await?.id;
    request.store.change(proto::DeleteAccessKey { id }).await?;
    Ok(Done {})
}

pub async fn list(request: &Request<'_>, call: ListKeys) -> Result<Vec<KeyInfo>> {
    request.check(Action::GetUser, Resource::User(&call.user))?;
    let view = request.store.view().await?;
    view.catalog().user(&call.user)?;
    let describe = |key: &AccessKey| KeyInfo {
        id: key.id.clone(),
        is_token: key.is_token,
        created: short_iso_date(key.created_ms),
        expires: key.expires_ms.map(short_iso_date),
    };
    Ok(live_keys(view.catalog(), &call.user).map(describe).collect())
}

pub async fn create_token(request: &Request<'_>, call: CreateToken) -> Result<NewToken> {
    request.check(Action::CreateToken, Resource::User(&call.user))?;
    let key = new_key(request, &call.user, None, Some(call.lifetime_seconds)).await?;
    let token = token::write(&key.id, &key.secret, &call.service, call.tls)
        .ok_or_else(|| Refusal::invalid("the service is too long for a token: give it as IP:PORT"))?;
    let reply = NewToken { user: call.user, id: key.id.clone(), token, expires: key.expires_ms.map(short_iso_date) };
    let key = AccessKey { secret: token::hash(key.secret.as_bytes()), is_token: true, ..key };
    request.store.change(proto::CreateAccessKey { key: Some(key) }).await?;
    Ok(reply)
}

/// Oldest first.
pub(super) fn live_keys<'c>(catalog: &'c Catalog, user: &str) -> impl Iterator<Item = &'c AccessKey> + use<'c> {
    let now_ms = proto::now_ms();
    catalog.keys_of(user).filter(move |key| is_live(key, now_ms))
}

/// Not yet stored.
async fn new_key(request: &Request<'_>, user: &str, pair: Option<KeyPair>, seconds: Option<u64>) -> Result<AccessKey> {
    if seconds == Some(0) {
        return Err(Refusal::invalid("a key or a token must last for at least a second"));
    }
    if live_keys(request.store.view().await?.catalog(), user).count() >= MAX_KEYS_PER_USER {
        let detail = format!("a user can have {MAX_KEYS_PER_USER} keys and tokens: delete one first");
        return Err(ErrorKind::QuotaExceeded.because(detail).into());
    }
    let key = pair.unwrap_or_else(KeyPair::generate).for_user(user);
    Ok(AccessKey { expires_ms: request.caller.limit_expiry(expiry_after(&key, seconds)), ..key })
}

async fn key_to_delete(request: &Request<'_>, id: &str) -> Result<AccessKey> {
    let key = request.store.view().await?.catalog().access_key(id).cloned();
    let key = key.ok_or_else(|| ErrorKind::NoSuchKey.because(format!("there is no access key {id:?}")))?;
    request.check(Action::DeleteAccessKey, Resource::User(&key.user))?;
    if !key.is_token {
        refuse_root_key(&key.user)?;
    }
    Ok(key)
}

/// Root has exactly one key, so that it cannot be locked out, and replacing that key shuts out whoever had it.
fn refuse_root_key(user: &str) -> Result<()> {
    if user == ROOT_USER {
        return Err(Refusal::invalid("root has one key: replace it with the server's O3_ACCESS_KEY and O3_SECRET_KEY"));
    }
    Ok(())
}
