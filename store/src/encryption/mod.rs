//! Encryption at rest. The master key wraps named keys. A named key, or a customer's, gives each piece its own.

mod cipher;
mod conditions;
mod crc;
mod digests;
mod master;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use bytes::{Bytes, BytesMut};
use o3_proto::limits::check_identifier;
use o3_proto::*;
use parking_lot::RwLock;

pub use self::cipher::{Cipher, PieceKey, SEGMENT_BYTES, stored_range};
use self::cipher::{KEY_BYTES, SALT_BYTES, Secret, new_salt};
pub use self::master::{HeldKeys, follow_master_key, parse_master_key};
use crate::node::Node;

/// For requests that name no key. It is always made first, and the key that wraps it is the master key for good.
pub const DEFAULT_KEY: &str = "default";

/// A key that a client sends with each request, and that is never stored.
#[derive(Clone)]
pub struct CustomerKey([u8; KEY_BYTES]);

impl CustomerKey {
    pub fn new(bytes: [u8; KEY_BYTES]) -> Self {
        Self(bytes)
    }

    /// Salted, so that the namespace does not show which objects have the same key.
    fn check(&self, salt: &[u8]) -> Bytes {
        [salt, Secret::new(&self.0).derive(salt, "check").as_ref()].concat().into()
    }

    fn unlock(&self, key_check: &[u8]) -> Result<Cipher> {
        let salt = key_check.get(..SALT_BYTES).unwrap_or_default();
        verify_slices_are_equal(&self.check(salt), key_check)
            .map_err(|_| ErrorKind::AccessDenied.because("the customer's key is not the one that the object has"))?;
        Ok(Cipher::new(Secret::new(&self.0), ""))
    }
}

impl fmt::Debug for CustomerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CustomerKey").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum KeyChoice<'a> {
    /// SSE-S3.
    Server,
    /// SSE-KMS. With no name, the default key.
    Named(Option<&'a str>),
    /// SSE-C.
    Customer(&'a CustomerKey),
}

/// The named keys that have been unwrapped. None is ever changed or removed, so these need no look at the namespace.
#[derive(Default)]
pub struct OpenKeys {
    ciphers: RwLock<HashMap<String, Cipher>>,
    may_hide_etags: AtomicBool,
}

impl OpenKeys {
    fn get(&self, name: &str) -> Option<Cipher> {
        self.ciphers.read().get(name).cloned()
    }

    /// Each request shows its catalog, so that conditions cost nothing more in a store that has no named key.
    pub fn observe(&self, catalog: &Catalog) {
        if !self.may_hide_etags() && catalog.is_finalized() && catalog.encryption_keys().next().is_some() {
            self.may_hide_etags.store(true, Ordering::Relaxed);
        }
    }

    fn may_hide_etags(&self) -> bool {
        self.may_hide_etags.load(Ordering::Relaxed)
    }
}

impl Node {
    pub(crate) async fn encryption(self: &Arc<Self>, choice: KeyChoice<'_>) -> Result<Encryption> {
        let (kind, name) = match choice {
            KeyChoice::Server => (EncryptionKind::S3, DEFAULT_KEY),
            KeyChoice::Named(name) => (EncryptionKind::Kms, name.unwrap_or(DEFAULT_KEY)),
            KeyChoice::Customer(key) => {
                let (kind, key_check) = (EncryptionKind::Customer.into(), key.check(&new_salt()));
                return Ok(Encryption { kind, key_check, ..Encryption::default() });
            }
        };
        if self.open_keys.get(name).is_none() {
            Box::pin(self.prepare_key(name)).await?;
        }
        Ok(Encryption { kind: kind.into(), key: name.into(), ..Encryption::default() })
    }

    async fn prepare_key(self: &Arc<Self>, name: &str) -> Result<()> {
        if name == DEFAULT_KEY {
            self.establish_master_key().await?;
        }
        self.named_cipher(self.namespace.read().await?.catalog(), name).map(drop)
    }

    pub(crate) async fn create_encryption_key(self: &Arc<Self>, name: &str) -> Result<()> {
        check_identifier("key name", name)?;
        let master = self.establish_master_key().await?;
        self.namespace.change(new_key(&master, name)).await.map(drop)
    }

    pub(crate) fn cipher(
        &self,
        catalog: &Catalog,
        encryption: Option<&Encryption>,
        customer: Option<&CustomerKey>,
    ) -> Result<Cipher> {
        let refuse = |why| Err(ErrorKind::InvalidArgument.because(why));
        let cipher = match (encryption.map(|encryption| (encryption.kind(), encryption)), customer) {
            (Some((EncryptionKind::Customer, encryption)), Some(key)) => key.unlock(&encryption.key_check),
            (Some((EncryptionKind::Customer, _)), None) => {
                refuse("the object is encrypted with a customer's key, which the request must give")
            }
            (_, Some(_)) => refuse("the request gives a customer's key, but the object is not encrypted with one"),
            (None | Some((EncryptionKind::None, _)), None) => Ok(Cipher::default()),
            (Some((_, encryption)), None) => self.named_cipher(catalog, &encryption.key),
        };
        Ok(cipher?.hiding_digests(catalog.is_finalized()))
    }

    fn named_cipher(&self, catalog: &Catalog, name: &str) -> Result<Cipher> {
        if let Some(cipher) = self.open_keys.get(name) {
            return Ok(cipher);
        }
        let key = catalog.encryption_key(name)?;
        let cipher = Cipher::new(unwrap(&self.held_keys.master_of(key)?, key)?, name);
        self.open_keys.ciphers.write().insert(name.into(), cipher.clone());
        Ok(cipher)
    }
}

fn wrapping_key(master: &MasterKey, salt: &[u8], name: &str) -> PieceKey {
    Secret::new(&master.secret).piece_key(salt, &format!("key {name}"))
}

fn new_key(master: &MasterKey, name: &str) -> CreateEncryptionKey {
    let (salt, secret) = (new_salt(), BytesMut::from(&rand::random::<[u8; KEY_BYTES]>()[..]));
    let encrypted = wrapping_key(master, &salt, name).encrypt(secret);
    let wrapped = [salt, encrypted].concat().into();
    CreateEncryptionKey { key: Some(EncryptionKey { name: name.into(), wrapped, created_ms: now_ms() }) }
}

fn unwrap(master: &MasterKey, key: &EncryptionKey) -> Result<Secret> {
    let (salt, encrypted) = key.wrapped.split_at_checked(SALT_BYTES).unwrap_or_default();
    let wrapping_key = wrapping_key(master, salt, &key.name);
    let opening = wrapping_key.open(key.wrapped.slice_ref(encrypted), 0..KEY_BYTES);
    Ok(Secret::new(&opening.collect::<Result<Vec<_>>>()?.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_unwraps_only_under_its_own_name_and_master() {
        let [master, other] = ["1", "2"].map(|digit| parse_master_key(digit.repeat(64).as_bytes()).unwrap());
        let key = new_key(&master, "a").key.unwrap();
        assert!(unwrap(&master, &key).is_ok());
        assert!(unwrap(&other, &key).is_err());
        assert!(unwrap(&master, &EncryptionKey { name: "b".into(), ..key.clone() }).is_err());
        assert!(unwrap(&master, &EncryptionKey { wrapped: Bytes::new(), ..key }).is_err());
    }

    #[test]
    fn a_check_tells_its_key_from_another_and_differs_each_time() {
        let (key, other) = (CustomerKey::new([1; 32]), CustomerKey::new([2; 32]));
        let check = key.check(&new_salt());
        assert_ne!(check[SALT_BYTES..], key.check(&new_salt())[SALT_BYTES..]);
        assert!(key.unlock(&check).is_ok() && other.unlock(&check).is_err() && key.unlock(&[]).is_err());
        assert_eq!(format!("{key:?}"), "CustomerKey(..)");
    }
}
