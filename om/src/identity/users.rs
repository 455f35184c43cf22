//! Users and their policies.

use o3_proto::limits::check_identifier;
use o3_proto::*;

use super::access_keys;
use crate::db::{Rows, Table, Txn};

const MAX_EMAIL_BYTES: usize = 254;
/// Each is evaluated for each of the user's requests.
const MAX_POLICIES: usize = 20;

pub fn create(txn: &mut Txn, command: CreateUser) -> Result<()> {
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
    command.key.map_or(Ok(()), |key| access_keys::create(txn, AccessKey { user: name, ..key }))
}

pub fn delete(txn: &mut Txn, name: &str) -> Result<()> {
    let catalog = txn.catalog();
    if catalog.user(name)?.is_root() {
        return Err(ErrorKind::InvalidArgument.because("the root user cannot be deleted"));
    }
    let volumes = catalog.volumes().filter(|volume| volume.owner == name).map(|volume| ("volume", &volume.name));
    let buckets = catalog.all_buckets().filter(|bucket| bucket.owner == name).map(|bucket| ("bucket", &bucket.name));
    if let Some((what, owned)) = volumes.chain(buckets).next() {
        return Err(ErrorKind::NotEmpty.because(format!("the user {name:?} still owns the {what} {owned:?}")));
    }
    access_keys::remove_of(txn, name, |_| true);
    txn.remove_user(name);
    if txn.is_finalized() {
        txn.put(Table::FormerUsers.key().bytes(name), &Id { id: txn.index() });
    }
    Ok(())
}

pub fn set_policy(txn: &mut Txn, command: SetUserPolicy) -> Result<()> {
    let (mut user, policy) = (txn.catalog().user(&command.user)?.clone(), command.policy.unwrap_or_default());
    check_identifier("policy name", &policy.name)?;
    check_replaced(command.replaces.as_deref(), user.policy(&policy.name))?;
    user.policies.retain(|old| old.name != policy.name);
    user.policies.extend((!policy.document.is_empty()).then_some(policy));
    if user.policies.len() > MAX_POLICIES {
        return Err(ErrorKind::QuotaExceeded.because(format!("a user can have {MAX_POLICIES} policies")));
    }
    txn.save_user(user);
    Ok(())
}
