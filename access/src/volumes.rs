//! The rules on whole volumes and buckets, which the admin calls, S3 and the filesystem share.

use o3_proto::{Bucket, Catalog, Volume};

use crate::action::Action;
use crate::evaluator::Caller;
use crate::policy::{Question, Verdict};
use crate::resource::Resource;
use crate::syntax::{Code, Result};

impl Caller {
    /// A user creates buckets in the volume that S3 shows them, and in the volumes that they own.
    pub fn check_create_bucket(&self, volume: &Volume, name: &str) -> Result<()> {
        let resource = Resource::NewBucket { volume: &volume.name, name };
        self.check_with(self.is(&volume.owner), Action::CreateBucket, resource, &())
    }

    /// For taking or scheduling one. Snapshots do not count against a quota, so they would be a way around it.
    pub fn check_create_snapshot(&self, catalog: &Catalog, bucket: &Bucket) -> Result<()> {
        self.check(Action::CreateSnapshot, Resource::Bucket(bucket), &())?;
        let quotas = [bucket.quota, catalog.volume_by_id(bucket.volume)?.quota];
        if !self.is_root() && quotas.iter().flatten().any(|quota| quota.bytes.is_some()) {
            return Err(Code::AccessDenied.because("Only root may take snapshots where there is a space quota."));
        }
        Ok(())
    }

    /// Whether a list of buckets shows it. What a bucket says of itself does not count, so that nobody can put one
    /// into everyone's list.
    pub fn sees_bucket(&self, bucket: &Bucket) -> bool {
        let question = Question::new(self, Action::ListBucket, Resource::Bucket(bucket), &());
        self.is_root() || self.is(&bucket.owner) || self.ask_user_policies(&question) == Verdict::Allow
    }

    /// Whether the filesystem's root shows it.
    pub fn sees_volume(&self, catalog: &Catalog, volume: &Volume) -> bool {
        self.is_root()
            || self.user().is_some_and(|user| user.name == volume.owner || user.volume == volume.name)
            || catalog.buckets(volume.id, "").any(|entry| self.sees_bucket(catalog.follow(entry).unwrap_or(entry)))
    }
}
