//! What an object brings to a key. A rename, an append or a restore states no tags, ACL, lock or encryption, so
//! policies are asked about those that the object has, as though it were uploaded there with them.

use o3_proto::{Bucket, Properties};

use crate::acl;
use crate::action::Action;
use crate::evaluator::Caller;
use crate::request_context::{RequestContext, lock_value, request_tag_values};
use crate::resource::Resource;
use crate::syntax::{Code, Result, encryption_headers};

/// The actions that stating a property takes, with a test of whether an object has it, and its name.
type Stated = (Action, fn(&Properties, &Bucket) -> bool, &'static str);
const STATED: [Stated; 4] = [
    (Action::PutObjectTagging, |it, _| !it.tags.is_empty(), "tags"),
    (Action::PutObjectAcl, |it, bucket| acl::is_shared(it.acl.as_ref(), bucket), "an ACL"),
    (Action::PutObjectRetention, |it, _| it.retention.is_some(), "a retention"),
    (Action::PutObjectLegalHold, |it, _| it.legal_hold == Some(true), "a legal hold"),
];

/// How the condition keys that tell of an object's properties start.
const PROPERTY_KEYS: [&str; 5] =
    ["s3:requestobjecttag", "s3:x-amz-acl", "s3:x-amz-grant-", "s3:object-lock-", "s3:x-amz-server-side-encryption"];

impl Caller {
    /// Whether an object's properties could keep it from this key or tree. If not, nothing need be looked up.
    pub fn depends_on_properties(&self, destination: Resource, request: &dyn RequestContext) -> bool {
        let any = &AnyProperties(request);
        !self.may(Action::PutObject, destination, any)
            || STATED.iter().any(|&(action, ..)| self.is_denied(action, destination, any))
    }

    /// Keeping a property takes no grant of its own, but a `Deny` of setting it stops the call.
    pub fn check_properties(
        &self,
        bucket: &Bucket,
        key: &str,
        properties: &Properties,
        request: &dyn RequestContext,
    ) -> Result<()> {
        let context = &Upload { bucket, properties, request, now_ms: self.info.now_ms };
        let destination = Resource::Object { bucket, key, object: None };
        self.check(Action::PutObject, destination, context)?;
        let is_forbidden =
            |&(action, has, _): &Stated| has(properties, bucket) && self.is_denied(action, destination, context);
        let Some((action, _, what)) = STATED.into_iter().find(is_forbidden) else { return Ok(()) };
        let (name, action, path) = (self.name(), action.name(), destination.path());
        Err(Code::AccessDenied.because(format!("{name} is denied {action} on {path}, which would have {what}.")))
    }

    /// A lock that comes from elsewhere needs what it would need to be stated, or any writer could lock a bucket full.
    pub fn check_new_lock(
        &self,
        bucket: &Bucket,
        key: &str,
        properties: &Properties,
        request: &dyn RequestContext,
    ) -> Result<()> {
        let context = &Upload { bucket, properties, request, now_ms: self.info.now_ms };
        let mut stated = STATED.into_iter().filter(|(_, has, _)| has(properties, bucket));
        stated.try_for_each(|(action, ..)| self.check(action, Resource::Object { bucket, key, object: None }, context))
    }
}

struct AnyProperties<'a>(&'a dyn RequestContext);

impl RequestContext for AnyProperties<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        self.0.values(key)
    }

    fn knows(&self, key: &str) -> bool {
        !PROPERTY_KEYS.iter().any(|start| key.starts_with(start))
    }
}

/// A request, with the headers that would have asked for these properties.
struct Upload<'a> {
    bucket: &'a Bucket,
    properties: &'a Properties,
    request: &'a dyn RequestContext,
    now_ms: u64,
}

impl Upload<'_> {
    /// Absent where the object has nothing to state.
    fn stated(&self, name: &str) -> Option<Vec<String>> {
        let Properties { tags, acl, retention, legal_hold, encryption } = self.properties;
        if name.starts_with("requestobjecttag") {
            return Some(request_tag_values(name, tags));
        }
        let default = self.bucket.settings().encryption.as_ref().and_then(|default| default.encryption.as_ref());
        let mut headers = encryption.iter().filter(|&given| Some(given) != default).flat_map(encryption_headers);
        let value = lock_value(name, *retention, legal_hold.filter(|&is_on| is_on), self.now_ms)
            .or_else(|| headers.find_map(|(header, value)| (header == name).then(|| value.into())));
        value.map(|value| vec![value]).or_else(|| acl::as_header(acl.as_ref()?, self.bucket, name))
    }
}

impl RequestContext for Upload<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        let stated = key.strip_prefix("s3:").and_then(|name| self.stated(name));
        let mut values = stated.unwrap_or_else(|| self.request.values(key));
        // Any request may have this header, but it hands no existing object over.
        if let ("s3:x-amz-acl", Some(acl)) = (key, &self.properties.acl) {
            let is_handed_over = acl::gives_bucket_owner_control(acl, self.bucket);
            values.retain(|canned| is_handed_over || canned != acl::FOR_BUCKET_OWNER);
        }
        values
    }
}
