//! Who makes a request, and what is known of how it arrived.

use std::sync::Arc;

use http::HeaderValue;
use o3_proto::{Bucket, Catalog, DEFAULT_VOLUME, User};

use crate::origin::Origin;

/// What policies and logs call an unsigned caller. No user can take the name.
pub const ANONYMOUS: &str = "anonymous";

/// How a request was signed, in the words of `s3:authType` and `s3:signatureversion`.
#[derive(Clone, Copy)]
pub struct SignatureInfo {
    pub auth_type: &'static str,
    pub version: &'static str,
    /// A Version 2 URL or form does not say.
    pub signed_ms: Option<u64>,
    pub payload: PayloadHash,
}

/// What a signature says of the body, as `s3:x-amz-content-sha256` gives it.
#[derive(Clone, Copy)]
pub enum PayloadHash {
    Sha256([u8; 32]),
    /// Such as `UNSIGNED-PAYLOAD`.
    Mode(&'static str),
}

#[derive(Clone, Default)]
pub struct RequestInfo {
    pub origin: Origin,
    pub now_ms: u64,
    pub signature: Option<SignatureInfo>,
    pub user_agent: Option<HeaderValue>,
    pub referer: Option<HeaderValue>,
    /// When the key that was used expires.
    pub expires_ms: Option<u64>,
    /// Only a temporary key has a session.
    pub session_issued_ms: Option<u64>,
}

/// What policies and ACLs can ask about a caller.
#[derive(Clone, Default)]
pub struct Principal {
    pub(crate) user: Option<Arc<User>>,
    /// For the names of volumes and links. Kept only if a policy of the caller's may need them.
    pub(crate) catalog: Option<Box<Catalog>>,
    pub(crate) info: RequestInfo,
}

impl Principal {
    pub fn user(&self) -> Option<&User> {
        self.user.as_deref()
    }

    /// For showing. A user of format 3 may be called `anonymous` too, so rights go by `is`.
    pub fn name(&self) -> &str {
        self.user().map_or(ANONYMOUS, |user| &user.name)
    }

    pub fn is(&self, name: &str) -> bool {
        self.user().is_some_and(|user| user.name == name)
    }

    /// For a name that may have passed to another user since it was stored with this id.
    pub fn is_user(&self, name: &str, id: u64) -> bool {
        self.user().is_some_and(|user| user.is(name, id))
    }

    /// Whether a former user had the caller's name when the bucket's policy was set.
    pub(super) fn has_inherited_name(&self, bucket: &Bucket) -> bool {
        let settings = bucket.settings();
        !settings.policy.is_empty() && self.user().is_some_and(|user| user.is_successor_since(settings.policy_set_at))
    }

    pub fn is_root(&self) -> bool {
        self.user().is_some_and(User::is_root)
    }

    /// Root itself, and not a session that it has made.
    pub fn has_root_key(&self) -> bool {
        self.is_root() && self.info.session_issued_ms.is_none()
    }

    pub fn volume(&self) -> &str {
        self.user().map_or(DEFAULT_VOLUME, |user| &user.volume)
    }

    /// Whether nobody can listen in, so that the caller may send an encryption key.
    pub fn is_private_link(&self) -> bool {
        let origin = self.info.origin;
        origin.is_tls || origin.address.is_some_and(|address| address.is_loopback())
    }

    /// When a credential that this caller makes has to end: as wished, but no later than the caller's own.
    pub fn limit_expiry(&self, wished_ms: Option<u64>) -> Option<u64> {
        wished_ms.into_iter().chain(self.info.expires_ms).min()
    }
}

pub fn user_arn(name: &str) -> String {
    format!("arn:aws:iam:::user/{name}")
}
