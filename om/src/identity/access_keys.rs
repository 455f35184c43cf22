//! Users' access keys and tokens, and the root key.

use o3_proto::limits::{check_identifier, check_secret};
use o3_proto::{AccessKey, ErrorKind, ROOT_USER, Result, RotateAccessKey};

use crate::db::Txn;

pub fn create(txn: &mut Txn, key: AccessKey) -> Result<()> {
    check_identifier("access key", &key.id)?;
    check_secret(&key.secret)?;
    txn.catalog().user(&key.user)?;
    let now_ms = txn.now_ms();
    remove_of(txn, &key.user, |old| old.expires_ms.is_some_and(|expires_ms| expires_ms <= now_ms));
    if txn.catalog().access_key(&key.id).is_some() {
        return Err(ErrorKind::AlreadyExists.because(format!("the access key {:?} is in use", key.id)));
    }
    txn.save_access_key(AccessKey { created_ms: now_ms, ..key });
    Ok(())
}

pub fn delete(txn: &mut Txn, id: &str) -> Result<()> {
    let missing = || ErrorKind::NoSuchUser.because(format!("no user has the access key {id:?}"));
    let key = txn.catalog().access_key(id).ok_or_else(missing)?;
    if key.user == ROOT_USER && txn.catalog().keys_of(ROOT_USER).count() == 1 {
        return Err(ErrorKind::InvalidArgument.because("the root user's last key cannot be deleted"));
    }
    txn.remove_access_key(id);
    Ok(())
}

/// With no grace the old key expires now, and so goes with the other expired ones, whatever a node's clock says.
pub fn rotate(txn: &mut Txn, command: RotateAccessKey) -> Result<()> {
    let key = command.key.unwrap_or_default();
    let missing = || ErrorKind::NoSuchUser.because(format!("{} has no access key {:?}", key.user, command.old_id));
    let old = txn.catalog().access_key(&command.old_id).filter(|old| old.user == key.user).ok_or_else(missing)?;
    let expires_ms = txn.now_ms().saturating_add(command.grace_ms).min(old.expires_ms.unwrap_or(u64::MAX));
    txn.save_access_key(AccessKey { expires_ms: Some(expires_ms), ..old.clone() });
    create(txn, key)
}

pub fn set_root_key(txn: &mut Txn, key: AccessKey) -> Result<()> {
    if txn.is_finalized() {
        let mut root = txn.catalog().user(ROOT_USER)?.clone();
        if root.has_retired(&key) {
            return Err(ErrorKind::AccessDenied.because("that root key has been replaced, and cannot be used again"));
        }
        let replaced = txn.catalog().keys_of(ROOT_USER).filter(|old| !old.is_token).map(AccessKey::digest);
        root.retired_keys.extend(replaced.filter(|old| *old != key.digest()));
        txn.save_user(root);
    }
    remove_of(txn, ROOT_USER, |_| true);
    create(txn, AccessKey { user: ROOT_USER.into(), ..key })
}

pub fn remove_of(txn: &mut Txn, user: &str, is_chosen: impl Fn(&AccessKey) -> bool) {
    let ids: Vec<_> = txn.catalog().keys_of(user).filter(|key| is_chosen(key)).map(|key| key.id.clone()).collect();
    ids.iter().for_each(|id| txn.remove_access_key(id));
}
