//! The master key, and the named keys that it wraps.

use std::sync::Arc;

use bytes::BytesMut;
use futures::future::BoxFuture;
use o3_proto::*;

pub use super::cipher::KEY_BYTES;
use super::cipher::{PieceKey, SALT_BYTES, Secret, new_salt};

/// For requests that name no key. It is always made first, and the key that wraps it is the master key for good.
pub const DEFAULT_KEY: &str = "default";

/// Whatever keeps the master key for this node.
pub trait Holder: Send + Sync {
    /// Fails as [`missing`] unless this node has the key that wraps this one.
    fn master_of(&self, key: &EncryptionKey) -> Result<MasterKey>;
    /// The master key. If the cluster has none yet, this gives it one.
    fn establish(self: Arc<Self>) -> BoxFuture<'static, Result<MasterKey>>;
}

/// Reads a key that an operator gives.
pub fn parse(text: &[u8]) -> Result<MasterKey> {
    let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    let secret = hex::decode(digits).ok().filter(|secret| secret.len() == KEY_BYTES).ok_or_else(|| {
        ErrorKind::InvalidArgument.because("a master key is 64 hexadecimal digits, as from `openssl rand -hex 32`")
    })?;
    Ok(MasterKey { secret: secret.into(), given: true })
}

pub fn missing() -> Error {
    ErrorKind::Unavailable.because(
        "the master key is missing, so nothing can be encrypted or decrypted with the server's keys: put the file \
         master-key back in the data folder, or start with O3_MASTER_KEY or --master-key-file",
    )
}

pub fn wraps(master: &MasterKey, key: &EncryptionKey) -> bool {
    unwrap(master, key).is_ok()
}

fn wrapping_key(master: &MasterKey, salt: &[u8], name: &str) -> PieceKey {
    Secret::new(&master.secret).piece_key(salt, &format!("key {name}"))
}

pub fn new_key(master: &MasterKey, name: &str) -> CreateEncryptionKey {
    let (salt, secret) = (new_salt(), BytesMut::from(&rand::random::<[u8; KEY_BYTES]>()[..]));
    let encrypted = wrapping_key(master, &salt, name).encrypt(secret);
    let wrapped = [salt, encrypted].concat().into();
    CreateEncryptionKey { key: Some(EncryptionKey { name: name.into(), wrapped, created_ms: now_ms() }) }
}

pub(super) fn unwrap(master: &MasterKey, key: &EncryptionKey) -> Result<Secret> {
    let (salt, encrypted) = key.wrapped.split_at_checked(SALT_BYTES).unwrap_or_default();
    let secret = wrapping_key(master, salt, &key.name).decrypt(key.wrapped.slice_ref(encrypted), 0..KEY_BYTES)?;
    Ok(Secret::new(&secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_unwraps_only_under_its_own_name_and_master() {
        let [master, other] = ["1", "2"].map(|digit| parse(digit.repeat(64).as_bytes()).unwrap());
        let key = new_key(&master, "a").key.unwrap();
        assert!(unwrap(&master, &key).is_ok());
        assert!(unwrap(&other, &key).is_err());
        assert!(unwrap(&master, &EncryptionKey { name: "b".into(), ..key.clone() }).is_err());
        assert!(unwrap(&master, &EncryptionKey { wrapped: Default::default(), ..key }).is_err());
    }

    #[test]
    fn a_key_reads_however_an_editor_saved_it() {
        let digits = "ab".repeat(KEY_BYTES);
        for text in [digits.clone(), digits.to_uppercase(), format!("\u{feff} {digits}\r\n\r\n")] {
            assert_eq!(parse(text.as_bytes()), Ok(MasterKey { secret: vec![0xab; KEY_BYTES].into(), given: true }));
        }
        for text in ["", &digits[2..], &format!("{digits}ab"), &"zz".repeat(KEY_BYTES)] {
            assert!(parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
