//! Whether a bucket or an object is open to all.

use o3_proto::{Bucket, Object, now_ms};

use crate::acl;
use crate::action::Action;
use crate::evaluator::Caller;
use crate::origin::Origin;
use crate::policy::Policy;
use crate::principal::RequestInfo;
use crate::resource::Resource;

/// Whether an unsigned request could read this object at this key.
pub fn is_public(bucket: &Bucket, key: &str, object: &Object) -> bool {
    let from_anywhere = |is_tls| {
        let origin = Origin { is_tls, ..Origin::default() };
        let anyone = Caller::anonymous(RequestInfo { origin, now_ms: now_ms(), ..RequestInfo::default() });
        anyone.may(Action::GetObject, Resource::Object { bucket, key, object: Some(object) }, &())
    };
    (object.properties().acl.is_some() || !bucket.settings().policy.is_empty())
        && [true, false].into_iter().any(from_anywhere)
}

/// Whether its policy or its ACL opens a bucket to the public.
pub fn is_public_bucket(bucket: &Bucket) -> bool {
    let settings = bucket.settings();
    settings.acl.as_ref().is_some_and(acl::is_public)
        || (!settings.policy.is_empty() && Policy::stored(&settings.policy).is_public())
}
