//! WebHDFS tokens, as Hadoop writes them: an identifier, a password, a kind and a service, each after its length.
//!
//! Tools rewrite the service, so only the first two count. The server keeps just a hash of the password.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use o3_proto::AccessKey;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::credential::{Keys, is_live};
use crate::syntax::{Code, Result};

/// Up to here, Hadoop writes a length as one byte.
const MAX_FIELD_BYTES: usize = 127;

pub fn hash(password: &[u8]) -> String {
    hex::encode(Sha256::digest(password))
}

/// `None` if a field is too long.
pub fn write(id: &str, password: &str, service: &str, is_tls: bool) -> Option<String> {
    let kind = if is_tls { "SWEBHDFS delegation" } else { "WEBHDFS delegation" };
    let mut bytes = Vec::new();
    for field in [id, password, kind, service] {
        bytes.push((field.len() <= MAX_FIELD_BYTES).then_some(field.len() as u8)?);
        bytes.extend_from_slice(field.as_bytes());
    }
    Some(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

pub fn verify<'k>(keys: Keys<'_, 'k>, token: &str, now_ms: u64) -> Result<&'k AccessKey> {
    let find = || {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token.trim().trim_end_matches('=')).ok()?;
        let (id, rest) = field(&bytes)?;
        let (password, _) = field(rest)?;
        let key = keys(str::from_utf8(id).ok()?).filter(|key| key.is_token)?;
        bool::from(hash(password).as_bytes().ct_eq(key.secret.as_bytes())).then_some(key)
    };
    match find() {
        Some(key) if is_live(key, now_ms) => Ok(key),
        Some(_) => Err(Code::ExpiredToken.because("The token has expired. Get another with `o3 user token`.")),
        None => Err(Code::InvalidToken.because("The token is not valid, or has been revoked.")),
    }
}

fn field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) = bytes.split_first()?;
    rest.split_at_checked(length.into())
}
