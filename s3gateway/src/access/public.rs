//! Whether an object is open to all.

use o3_proto::{Bucket, Object, now_ms};

use super::{Action, Caller, Circumstances, Origin, Resource};

/// Whether an unsigned request could read this object at this key.
pub fn is_public(bucket: &Bucket, key: &str, object: &Object) -> bool {
    let from_anywhere = |is_tls| {
        let origin = Origin { is_tls, ..Origin::default() };
        let anyone = Caller::anonymous(Circumstances { origin, now_ms: now_ms(), ..Circumstances::default() });
        anyone.may(Action::GetObject, Resource::Object { bucket, key, object: Some(object) }, &())
    };
    (object.properties().acl.is_some() || !bucket.settings().policy.is_empty())
        && [true, false].into_iter().any(from_anywhere)
}
