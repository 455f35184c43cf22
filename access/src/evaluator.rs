//! The evaluator. A request needs a grant, from ownership, an ACL or a policy, and no policy may deny it.

use std::ops::Deref;
use std::sync::Arc;

use o3_proto::{Bucket, Catalog, InSnapshot, ROOT_USER, User, original_key};

use crate::acl;
use crate::action::Action;
use crate::policy::{Policy, PolicyKind, Question, Verdict};
use crate::principal::{Principal, RequestInfo};
use crate::request_context::RequestContext;
use crate::resource::Resource;
use crate::syntax::{Code, Result};

/// Why a request is refused.
type Reason = &'static str;

const PREFIX: &str = "s3:prefix";

/// The context of a request in a snapshot, with the prefix that its own stands for.
struct Original<'a>(&'a dyn RequestContext);

impl RequestContext for Original<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        let values = self.0.values(key);
        if key == PREFIX { values.iter().map(|prefix| original_key(prefix).into()).collect() } else { values }
    }
}

struct AnyRequest;

impl RequestContext for AnyRequest {
    fn knows(&self, _: &str) -> bool {
        false
    }
}

/// A principal, with the policies that it carries.
#[derive(Clone)]
pub struct Caller {
    principal: Principal,
    policies: Vec<Arc<Policy>>,
    session_policy: Option<Arc<Policy>>,
}

impl Deref for Caller {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.principal
    }
}

impl Caller {
    pub fn anonymous(info: RequestInfo) -> Self {
        Self { principal: Principal { info, ..Principal::default() }, policies: Vec::new(), session_policy: None }
    }

    /// Only a temporary key can have a `session_policy`.
    pub fn new(catalog: &Catalog, user: Arc<User>, session_policy: Option<&str>, info: RequestInfo) -> Self {
        let policies: Vec<_> = user.policies.iter().map(|named| Policy::stored(&named.document)).collect();
        let catalog = (!policies.is_empty() || info.session_issued_ms.is_some()).then(|| Box::new(catalog.clone()));
        let principal = Principal { user: Some(user), catalog, info };
        Self { principal, policies, session_policy: session_policy.map(Policy::stored) }
    }

    pub fn check(&self, action: Action, resource: Resource, context: &dyn RequestContext) -> Result<()> {
        self.check_with(false, action, resource, context)
    }

    pub fn may(&self, action: Action, resource: Resource, context: &dyn RequestContext) -> bool {
        self.decide(false, &Question::new(self, action, resource, context)).is_ok()
    }

    /// If `entitled`, the caller needs no grant, though a policy can still deny it.
    pub fn check_with(&self, entitled: bool, action: Action, on: Resource, context: &dyn RequestContext) -> Result<()> {
        self.decide(entitled, &Question::new(self, action, on, context)).map_err(|reason| {
            let target = match on {
                Resource::Service => String::new(),
                Resource::Tree { .. } => format!(" on all of {}", on.path()),
                _ => format!(" on {}", on.path()),
            };
            Code::AccessDenied.because(format!("{} is denied {}{target}: {reason}.", self.name(), action.name()))
        })
    }

    fn decide(&self, entitled: bool, question: &Question) -> Result<(), Reason> {
        let &Question { action, resource, context, .. } = question;
        let lists = matches!(action, Action::ListBucket | Action::ListBucketVersions);
        let listed = if lists { context.values(PREFIX).pop() } else { None };
        let inside = resource.key().or(listed.as_deref()).and_then(InSnapshot::parse);
        let Some((bucket, inside)) = resource.bucket().zip(inside) else {
            return self.decide_live(entitled, question);
        };
        if !action.changes_nothing() {
            return Err("snapshots are read-only");
        }
        if self.user().is_none() {
            return Err("snapshots are never public");
        }
        if self.is_denied(action, resource, context) || self.is_equivalent_denied(question) {
            return Err("a policy denies it in snapshots");
        }
        // Today's rules count, for the key that it had. Its old ACL and tags may grant what has since been withdrawn.
        let key = &inside.original();
        let original = match resource {
            Resource::Bucket(_) => resource,
            Resource::Tree { .. } => Resource::Tree { bucket, prefix: key },
            _ => Resource::AnyObjectAt { bucket, key },
        };
        self.decide_live(false, &Question::new(self, action, original, &Original(context)))
    }

    /// Whether a `Deny` applies, whatever is granted.
    pub fn is_denied(&self, action: Action, resource: Resource, context: &dyn RequestContext) -> bool {
        let question = Question::new(self, action, resource, context);
        self.ask_session_policy(&question) == Some(Verdict::Deny)
            || (!self.is_root() && self.ask_standing_policies(&question) == Verdict::Deny)
    }

    fn is_equivalent_denied(&self, &Question { action, resource, context, .. }: &Question) -> bool {
        let equivalent = resource.bucket().and_then(|bucket| action.equivalent(bucket));
        equivalent.is_some_and(|equivalent| self.is_denied(equivalent, resource, context))
    }

    /// Whether a policy would let the caller upload to this key, with the right headers.
    fn could_upload(&self, bucket: &Bucket, key: &str) -> bool {
        let resource = Resource::Object { bucket, key, object: None };
        let question = Question::new(self, Action::PutObject, resource, &AnyRequest).met_by_some();
        self.ask_standing_policies(&question) == Verdict::Allow
    }

    /// The user's and the bucket's.
    fn ask_standing_policies(&self, question: &Question) -> Verdict {
        self.ask_user_policies(question).max(self.ask_bucket_policy(question))
    }

    fn decide_live(&self, entitled: bool, question: &Question) -> Result<(), Reason> {
        let &Question { action, resource, context, .. } = question;
        if self.info.session_issued_ms.is_some() && action.yields_credentials() {
            return Err("a temporary key cannot obtain other credentials");
        }
        if self.ask_session_policy(question).is_some_and(|verdict| verdict != Verdict::Allow) {
            return Err("the session's policy does not allow it");
        }
        if self.is_equivalent_denied(question) && !self.is_denied(action, resource, context) {
            return Err("a policy denies the same act, with a version id or without one");
        }
        if self.is_root() {
            return Ok(());
        }
        if action.is_for_root_alone() || (matches!(resource, Resource::User(ROOT_USER)) && action != Action::GetUser) {
            return Err("only root may");
        }

        match (self.ask_user_policies(question), self.ask_bucket_policy(question)) {
            (Verdict::Deny, _) => Err("a policy of the user's denies it"),
            (_, Verdict::Deny) => Err("the bucket's policy denies it"),
            (Verdict::Silent, Verdict::Silent) if !(entitled || self.is_entitled(action, resource)) => {
                Err(match resource.bucket().is_some_and(|bucket| self.has_inherited_name(bucket)) {
                    true => "it has no grant, and the bucket's policy is from when a former user had that name",
                    false => "only its owner or root may, without a grant",
                })
            }
            _ => Ok(()),
        }
    }

    fn ask_session_policy(&self, question: &Question) -> Option<Verdict> {
        Some(self.session_policy.as_ref()?.evaluate(question, PolicyKind::Session))
    }

    pub(super) fn ask_user_policies(&self, question: &Question) -> Verdict {
        self.policies.iter().map(|policy| policy.evaluate(question, PolicyKind::User)).max().unwrap_or_default()
    }

    fn ask_bucket_policy(&self, question: &Question) -> Verdict {
        let Some(bucket) = question.resource.bucket() else { return Verdict::Silent };
        let (action, settings) = (question.action, bucket.settings());
        // An owner can always repair the policy, and an anonymous caller can never touch it.
        let is_exempt = action.is_on_bucket_policy() && (self.is(&bucket.owner) || self.user().is_none());
        if settings.policy.is_empty() || !action.is_s3() || is_exempt {
            return Verdict::Silent;
        }
        let policy = Policy::stored(&settings.policy);
        let is_restricted = settings.public_access_block.is_some_and(|block| block.restrict_public_buckets);
        match policy.evaluate(question, PolicyKind::Bucket) {
            Verdict::Allow if is_restricted && policy.is_public() => Verdict::Silent,
            verdict => verdict,
        }
    }

    /// Whether ownership or an ACL gives the right.
    fn is_entitled(&self, action: Action, resource: Resource) -> bool {
        if action.needs_a_grant() {
            return false;
        }
        match resource {
            Resource::Service => self.user().is_some() && action == Action::ListAllMyBuckets,
            Resource::NewBucket { volume, .. } => self.user().is_some_and(|user| user.volume == volume),
            Resource::NewVolume(_) => false,
            Resource::Volume(volume) => self.is(&volume.owner),
            Resource::User(name) => self.is(name),
            Resource::Bucket(bucket) => self.is(&bucket.owner) || acl::opens_bucket(self, action, bucket),
            Resource::Object { bucket, key, object } => {
                acl::opens_object(self, action, bucket, object, || self.could_upload(bucket, key))
            }
            Resource::AnyObjectAt { bucket, .. } | Resource::Tree { bucket, .. } => {
                acl::opens_every_object(self, action, bucket)
            }
        }
    }
}
