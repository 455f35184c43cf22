//! Users and their keys.

use o3_proto::limits::{check_identifier, check_secret};
use o3_proto::*;

use crate::db::{Table, Txn};

const MAX_EMAIL_BYTES: usize = 254;
/// Each is judged for each of the user's requests.
const MAX_POLICIES: usize = 20;

pub fn create(txn: &mut Txn, command: CreateUser) -> Result<Done> {
    let mut user = User { created_ms: txn.now_ms(), ..command.user.unwrap_or_default() };
    check_identifier("user name", &user.name)?;
    if user.email.len() > MAX_EMAIL_BYTES || user.email.contains(char::is_control) {
        let rule = format!("an email address must have at most {MAX_EMAIL_BYTES} bytes, and no control characters");
        return Err(ErrorKind::InvalidArgument.because(rule));
    }
    txn.catalog().volume(&user.volume)?;
    if txn.catalog().user(&user.name).is_ok() {
        return Err(ErrorKind::AlreadyExists.because(format!("the user {:?} already exists", user.name)));
    }
    let name = user.name.clone();
    if txn.is_finalized() {
        let freed: Option<Id> = txn.get(&Table::FormerUsers.key().bytes(&name))?;
        (user.id, user.name_freed_at) = (txn.new_id(), freed.unwrap_or_default().id);
    }
    txn.save_user(user);
    command.key.map_or(Ok(Done {}), |key| create_key(txn, AccessKey { user: name, ..key }))
}

pub fn delete(txn: &mut Txn, name: &str) -> Result<Done> {
    let catalog = txn.catalog();
    if catalog.user(name)?.is_root() {
        return Err(ErrorKind::InvalidArgument.because("the root user cannot be deleted"));
    }
    let volumes = catalog.volumes().filter(|volume| volume.owner == name).map(|volume| ("volume", &volume.name));
    let buckets = catalog.all_buckets().filter(|bucket| bucket.owner == name).map(|bucket| ("bucket", &bucket.name));
    if let Some((what, owned)) = volumes.chain(buckets).next() {
        return Err(ErrorKind::NotEmpty.because(format!("the user {name:?} still owns the {what} {owned:?}")));
    }
    remove_keys_of(txn, name, |_| true);
    txn.remove_user(name);
    if txn.is_finalized() {
        txn.put(Table::FormerUsers.key().bytes(name), &Id { id: txn.index() });
    }
    Ok(Done {})
}

pub fn create_key(txn: &mut Txn, key: AccessKey) -> Result<Done> {
    check_identifier("access key", &key.id)?;
    check_secret(&key.secret)?;
    txn.catalog().user(&key.user)?;
    let now_ms = txn.now_ms();
    remove_keys_of(txn, &key.user, |old| old.expires_ms.is_some_and(|expires_ms| expires_ms <= now_ms));
    if txn.catalog().access_key(&key.id).is_some() {
        return Err(ErrorKind::AlreadyExists.because(format!("the access key {:?} is in use", key.id)));
    }
    txn.save_access_key(AccessKey { created_ms: now_ms, ..key });
    Ok(Done {})
}

pub fn delete_key(txn: &mut Txn, id: &str) -> Result<Done> {
    let missing = || ErrorKind::NoSuchUser.because(format!("no user has the access key {id:?}"));
    let key = txn.catalog().access_key(id).ok_or_else(missing)?;
    if key.user == ROOT_USER && txn.catalog().keys_of(ROOT_USER).count() == 1 {
        return Err(ErrorKind::InvalidArgument.because("the root user's last key cannot be deleted"));
    }
    txn.remove_access_key(id);
    Ok(Done {})
}

/// With no grace the old key expires now, and so goes with the other expired ones, whatever a node's clock says.
pub fn rotate_key(txn: &mut Txn, command: RotateAccessKey) -> Result<Done> {
    let key = command.key.unwrap_or_default();
    let missing = || ErrorKind::NoSuchUser.because(format!("{} has no access key {:?}", key.user, command.old_id));
    let old = txn.catalog().access_key(&command.old_id).filter(|old| old.user == key.user).ok_or_else(missing)?;
    let expires_ms = txn.now_ms().saturating_add(command.grace_ms).min(old.expires_ms.unwrap_or(u64::MAX));
    txn.save_access_key(AccessKey { expires_ms: Some(expires_ms), ..old.clone() });
    create_key(txn, key)
}

pub fn set_policy(txn: &mut Txn, command: SetUserPolicy) -> Result<Done> {
    let (mut user, policy) = (txn.catalog().user(&command.user)?.clone(), command.policy.unwrap_or_default());
    check_identifier("policy name", &policy.name)?;
    check_replaced(command.replaces.as_deref(), user.policy(&policy.name))?;
    user.policies.retain(|old| old.name != policy.name);
    user.policies.extend((!policy.document.is_empty()).then_some(policy));
    if user.policies.len() > MAX_POLICIES {
        return Err(ErrorKind::QuotaExceeded.because(format!("a user can have {MAX_POLICIES} policies")));
    }
    txn.save_user(user);
    Ok(Done {})
}

pub fn set_root_key(txn: &mut Txn, key: AccessKey) -> Result<Done> {
    if txn.is_finalized() {
        let mut root = txn.catalog().user(ROOT_USER)?.clone();
        if root.has_retired(&key) {
            return Err(ErrorKind::AccessDenied.because("that root key has been replaced, and cannot be used again"));
        }
        let replaced = txn.catalog().keys_of(ROOT_USER).filter(|old| !old.is_token).map(AccessKey::digest);
        root.retired_keys.extend(replaced.filter(|old| *old != key.digest()));
        txn.save_user(root);
    }
    remove_keys_of(txn, ROOT_USER, |_| true);
    create_key(txn, AccessKey { user: ROOT_USER.into(), ..key })
}

fn remove_keys_of(txn: &mut Txn, user: &str, is_chosen: impl Fn(&AccessKey) -> bool) {
    let ids: Vec<_> = txn.catalog().keys_of(user).filter(|key| is_chosen(key)).map(|key| key.id.clone()).collect();
    ids.iter().for_each(|id| txn.remove_access_key(id));
}
