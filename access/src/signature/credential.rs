//! Finds the secret behind an access key id: a stored key's, or a temporary one's.
//!
//! A temporary key is stored nowhere. Its id and secret follow from its session token and its parent key, so any node
//! can check it, no part of the token can be changed, and it dies with the parent.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::Mac;
use o3_proto::{AccessKey, Catalog};
use prost::Message;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::signing::keyed;
use crate::evaluator::Caller;
use crate::principal::{RequestInfo, SignatureInfo};
use crate::syntax::{Code, Result};

/// Finds a stored key or token by its id.
pub type Keys<'a, 'k> = &'a dyn Fn(&str) -> Option<&'k AccessKey>;

/// What a session token says. Fields are only ever added.
#[derive(Message)]
pub struct SessionToken {
    #[prost(string, tag = "1")]
    pub parent_key: String,
    #[prost(uint64, tag = "2")]
    pub issued_ms: u64,
    #[prost(uint64, tag = "3")]
    pub expires_ms: u64,
    #[prost(string, optional, tag = "4")]
    pub policy: Option<String>,
    /// So that no two sessions share a key.
    #[prost(fixed64, tag = "5")]
    pub nonce: u64,
}

pub struct TemporaryKey {
    pub id: String,
    pub secret: String,
}

impl SessionToken {
    pub fn token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.encode_to_vec())
    }

    fn read(token: &str) -> Option<Self> {
        Self::decode(&*BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()
    }
}

impl TemporaryKey {
    /// The parent's time of creation counts, so that making the same key again revives no session.
    pub fn derive(parent: &AccessKey, token: &str) -> Self {
        let mac = keyed(parent.secret.as_bytes()).chain_update("session").chain_update(parent.created_ms.to_be_bytes());
        let seed = mac.chain_update(token).finalize().into_bytes();
        let part = |purpose: &str| Sha256::new().chain_update(purpose).chain_update(seed).finalize();
        Self {
            id: format!("O3TEMP{}", hex::encode_upper(&part("id")[..7])),
            secret: hex::encode(&part("secret")[..20]),
        }
    }
}

pub struct Credential<'k> {
    /// For a temporary key, its parent.
    pub key: &'k AccessKey,
    pub session: Option<Box<(SessionToken, TemporaryKey)>>,
}

impl<'k> Credential<'k> {
    pub fn find(keys: Keys<'_, 'k>, id: &str, session_token: Option<&str>, now_ms: u64) -> Result<Self> {
        let Some(token) = session_token.filter(|token| !token.is_empty()) else {
            return Ok(Self { key: signing_key(keys, id, id, now_ms)?, session: None });
        };
        let invalid = || Code::InvalidToken.because("The session token is not this key's. Check AWS_SESSION_TOKEN.");
        let session = SessionToken::read(token).ok_or_else(invalid)?;
        if now_ms >= session.expires_ms {
            return Err(Code::ExpiredToken.because("The session token has expired."));
        }
        let key = signing_key(keys, &session.parent_key, id, now_ms)?;
        let temporary = TemporaryKey::derive(key, token);
        if temporary.id != id {
            return Err(invalid());
        }
        Ok(Self { key, session: Some(Box::new((session, temporary))) })
    }

    pub fn has_secret(&self, secret: &str) -> bool {
        self.secret().as_bytes().ct_eq(secret.as_bytes()).into()
    }

    pub fn secret(&self) -> &str {
        self.session.as_deref().map_or(&self.key.secret, |(_, temporary)| &temporary.secret)
    }
}

fn signing_key<'k>(keys: Keys<'_, 'k>, id: &str, presented_id: &str, now_ms: u64) -> Result<&'k AccessKey> {
    let fault = match keys(id).filter(|key| !key.is_token) {
        Some(key) if is_live(key, now_ms) => return Ok(key),
        Some(_) => "The access key has expired.",
        None => "The access key id does not exist.",
    };
    Err(Code::InvalidAccessKeyId.because(fault).with("AWSAccessKeyId", presented_id))
}

pub fn is_live(key: &AccessKey, now_ms: u64) -> bool {
    key.expires_ms.is_none_or(|expires_ms| now_ms < expires_ms)
}

pub struct Identity<'k> {
    pub credential: Credential<'k>,
    /// A WebHDFS token signs nothing.
    pub signature: Option<SignatureInfo>,
}

impl Identity<'_> {
    pub fn into_caller(self, catalog: &Catalog, info: RequestInfo) -> Result<Caller> {
        let Credential { key, session } = self.credential;
        let token = session.as_deref().map(|(token, _)| token);
        let (session_issued_ms, policy) = (token.map(|it| it.issued_ms), token.and_then(|it| it.policy.as_deref()));
        let info = RequestInfo { signature: self.signature, expires_ms: key.expires_ms, session_issued_ms, ..info };
        Ok(Caller::new(catalog, catalog.user_arc(&key.user)?.clone(), policy, info))
    }
}
