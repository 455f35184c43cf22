//! SSE-C: a key that a client sends with each request, and that is never stored.

use std::fmt;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use bytes::Bytes;
use o3_proto::{ErrorKind, Result};

use super::cipher::{Cipher, KEY_BYTES, SALT_BYTES, Secret};

#[derive(Clone)]
pub struct CustomerKey([u8; KEY_BYTES]);

impl CustomerKey {
    pub fn new(bytes: [u8; KEY_BYTES]) -> Self {
        Self(bytes)
    }

    /// Salted, so that the namespace does not show which objects have the same key.
    pub(super) fn check(&self, salt: &[u8]) -> Bytes {
        [salt, Secret::new(&self.0).derive(salt, "check").as_ref()].concat().into()
    }

    pub(super) fn unlock(&self, key_check: &[u8]) -> Result<Cipher> {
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

#[cfg(test)]
mod tests {
    use super::super::cipher::new_salt;
    use super::*;

    #[test]
    fn a_check_tells_its_key_from_another_and_differs_each_time() {
        let (key, other) = (CustomerKey::new([1; 32]), CustomerKey::new([2; 32]));
        let check = key.check(&new_salt());
        assert_ne!(check[SALT_BYTES..], key.check(&new_salt())[SALT_BYTES..]);
        assert!(key.unlock(&check).is_ok() && other.unlock(&check).is_err() && key.unlock(&[]).is_err());
        assert_eq!(format!("{key:?}"), "CustomerKey(..)");
    }
}
