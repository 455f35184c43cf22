//! Finds the cipher of an object, and makes named keys.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use o3_om::Namespace;
use o3_proto::limits::check_identifier;
use o3_proto::*;
use parking_lot::RwLock;

use super::cipher::{Cipher, new_salt};
use super::customer_key::CustomerKey;
use super::master_key::{DEFAULT_KEY, Holder, new_key, unwrap};

#[derive(Clone, Copy, Debug)]
pub enum KeyChoice<'a> {
    /// SSE-S3.
    Server,
    /// SSE-KMS. With no name, the default key.
    Named(Option<&'a str>),
    /// SSE-C.
    Customer(&'a CustomerKey),
}

pub struct Keyring {
    pub(super) namespace: Arc<Namespace>,
    master: Arc<dyn Holder>,
    /// The named keys that have been unwrapped. None is ever changed or removed, so these need no look at the namespace.
    ciphers: RwLock<HashMap<String, Cipher>>,
    may_hide_etags: AtomicBool,
}

impl Keyring {
    pub fn new(namespace: Arc<Namespace>, master: Arc<dyn Holder>) -> Self {
        Self { namespace, master, ciphers: RwLock::default(), may_hide_etags: false.into() }
    }

    pub(super) fn unwrapped(&self, name: &str) -> Option<Cipher> {
        self.ciphers.read().get(name).cloned()
    }

    /// Each request shows its catalog, so that conditions cost nothing more in a store that has no named key.
    pub fn observe(&self, catalog: &Catalog) {
        if !self.may_hide_etags() && catalog.is_finalized() && catalog.encryption_keys().next().is_some() {
            self.may_hide_etags.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn may_hide_etags(&self) -> bool {
        self.may_hide_etags.load(Ordering::Relaxed)
    }

    pub(crate) async fn encryption(&self, choice: KeyChoice<'_>) -> Result<Encryption> {
        let (kind, name) = match choice {
            KeyChoice::Server => (EncryptionKind::S3, DEFAULT_KEY),
            KeyChoice::Named(name) => (EncryptionKind::Kms, name.unwrap_or(DEFAULT_KEY)),
            KeyChoice::Customer(key) => {
                let (kind, key_check) = (EncryptionKind::Customer.into(), key.check(&new_salt()));
                return Ok(Encryption { kind, key_check, ..Encryption::default() });
            }
        };
        if self.unwrapped(name).is_none() {
            Box::pin(self.prepare_key(name)).await?;
        }
        Ok(Encryption { kind: kind.into(), key: name.into(), ..Encryption::default() })
    }

    async fn prepare_key(&self, name: &str) -> Result<()> {
        if name == DEFAULT_KEY {
            self.master.clone().establish().await?;
        }
        self.named_cipher(self.namespace.read().await?.catalog(), name).map(drop)
    }

    pub(crate) async fn create_key(&self, name: &str) -> Result<()> {
        check_identifier("key name", name)?;
        let master = self.master.clone().establish().await?;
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

    pub(super) fn named_cipher(&self, catalog: &Catalog, name: &str) -> Result<Cipher> {
        if let Some(cipher) = self.unwrapped(name) {
            return Ok(cipher);
        }
        let key = catalog.encryption_key(name)?;
        let cipher = Cipher::new(unwrap(&self.master.master_of(key)?, key)?, name);
        self.ciphers.write().insert(name.into(), cipher.clone());
        Ok(cipher)
    }
}
