//! The key with which an object's pieces are sealed.

use o3_proto::{Encryption, ErrorKind, Result};

use crate::View;

pub struct CustomerKey;

/// The default one encrypts nothing.
#[derive(Clone, Default)]
pub struct Cipher {}

impl View {
    pub fn cipher(&self, encryption: Option<&Encryption>, customer: Option<&CustomerKey>) -> Result<Cipher> {
        match (encryption, customer) {
            (None, None) => Ok(Cipher::default()),
            _ => Err(ErrorKind::Unsupported.because("encryption is not implemented")),
        }
    }
}
