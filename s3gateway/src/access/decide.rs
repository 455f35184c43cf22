//! The evaluator. A request needs a grant, from ownership, an ACL or a policy, and no policy may deny it.

use o3_proto::{Bucket, InSnapshot, ROOT_USER};

use super::policy::{Holder, Policy, Question, Verdict};
use super::{Action, Caller, Facts, Resource, acl};
use crate::error::{Code, Result};

/// Why a request is refused.
type Reason = &'static str;

impl Caller {
    pub fn check(&self, action: Action, resource: Resource, facts: &dyn Facts) -> Result<()> {
        self.check_with(false, action, resource, facts)
    }

    pub fn may(&self, action: Action, resource: Resource, facts: &dyn Facts) -> bool {
        self.decide(false, action, resource, facts).is_ok()
    }

    /// If `entitled`, the caller needs no grant, though a policy can still deny it.
    pub(super) fn check_with(&self, entitled: bool, action: Action, on: Resource, facts: &dyn Facts) -> Result<()> {
        self.decide(entitled, action, on, facts).map_err(|reason| {
            let place = match on {
                Resource::Service => String::new(),
                Resource::Tree { .. } => format!(" on all of {}", on.path()),
                _ => format!(" on {}", on.path()),
            };
            Code::AccessDenied.because(format!("{} is denied {}{place}: {reason}.", self.name(), action.name()))
        })
    }

    fn decide(&self, entitled: bool, action: Action, resource: Resource, facts: &dyn Facts) -> Result<(), Reason> {
        let Some((bucket, Some(inside))) = resource.bucket().zip(resource.key().map(InSnapshot::parse)) else {
            return self.decide_live(entitled, action, resource, facts);
        };
        if !action.changes_nothing() {
            return Err("snapshots are read-only");
        }
        // Today's rules count, for the key that it had. Its old ACL and tags may grant what has since been withdrawn.
        let key = &inside.original();
        let original = match resource {
            Resource::Tree { .. } => Resource::Tree { bucket, prefix: key },
            _ => Resource::AnyObjectAt { bucket, key },
        };
        self.decide_live(false, action, original, facts)
    }

    fn decide_live(&self, entitled: bool, action: Action, resource: Resource, facts: &dyn Facts) -> Result<(), Reason> {
        let question = Question::new(self, action, resource, facts);
        if let Some(session) = &self.session {
            if action.yields_credentials() {
                return Err("a temporary key cannot obtain other credentials");
            }
            let verdict = session.policy.as_ref().map(|policy| policy.judge(&question, Holder::Session));
            if verdict.is_some_and(|verdict| verdict != Verdict::Allow) {
                return Err("the session's policy does not allow it");
            }
        }
        if self.is_root() {
            return Ok(());
        }
        if action.is_for_root_alone() || (matches!(resource, Resource::User(ROOT_USER)) && action != Action::GetUser) {
            return Err("only root may");
        }

        let own = self.policies.iter().map(|policy| policy.judge(&question, Holder::User)).max().unwrap_or_default();
        let buckets = resource.bucket().map(|bucket| self.ask_bucket_policy(bucket, action, &question));
        match (own, buckets.unwrap_or_default()) {
            (Verdict::Deny, _) => Err("a policy of the user's denies it"),
            (_, Verdict::Deny) => Err("the bucket's policy denies it"),
            (Verdict::Silent, Verdict::Silent) if !(entitled || self.is_entitled(action, resource)) => {
                Err("only its owner or root may, without a grant")
            }
            _ => Ok(()),
        }
    }

    fn ask_bucket_policy(&self, bucket: &Bucket, action: Action, question: &Question) -> Verdict {
        let settings = bucket.settings();
        // An owner can always repair the policy, and an anonymous caller can never touch it.
        let is_exempt = action.is_on_bucket_policy() && (self.is(&bucket.owner) || self.user().is_none());
        if settings.policy.is_empty() || !action.is_s3() || is_exempt {
            return Verdict::Silent;
        }
        let policy = Policy::stored(&settings.policy);
        let is_restricted = settings.public_access_block.is_some_and(|block| block.restrict_public_buckets);
        match policy.judge(question, Holder::Bucket) {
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
            Resource::Object { bucket, object, .. } => acl::opens_object(self, action, bucket, object),
            Resource::AnyObjectAt { bucket, .. } | Resource::Tree { bucket, .. } => {
                acl::opens_every_object(self, action, bucket)
            }
        }
    }
}
