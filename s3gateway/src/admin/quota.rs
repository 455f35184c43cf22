//! Quotas and usage, which volumes and buckets have alike.

use o3_proto::{GetUsage, Quota};
use o3_store::View;

use super::Result;
use super::api::{Limit, Settings, Usage};

impl Settings {
    /// The quota that results from these settings, or `None` if they leave it alone.
    pub(super) fn quota_after(&self, current: Option<Quota>) -> Option<Quota> {
        self.space_quota.or(self.object_quota).or(self.bucket_quota)?;
        let current = current.unwrap_or_default();
        let apply = |change, current| match change {
            None => current,
            Some(Limit::Unlimited) => None,
            Some(Limit::AtMost(limit)) => Some(limit),
        };
        Some(Quota {
            bytes: apply(self.space_quota, current.bytes),
            objects: apply(self.object_quota, current.objects),
            buckets: apply(self.bucket_quota, current.buckets),
        })
    }
}

pub(super) async fn usage(view: &View, id: u64, quota: Option<Quota>) -> Result<Usage> {
    let used = view.ask(GetUsage { id }).await?;
    let quota = quota.unwrap_or_default();
    Ok(Usage {
        used_bytes: used.bytes,
        space_quota: quota.bytes,
        used_objects: used.objects,
        object_quota: quota.objects,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_change_only_the_limits_that_they_name() {
        let current = Some(Quota { bytes: Some(1), objects: Some(2), buckets: Some(3) });
        assert_eq!(Settings::default().quota_after(current), None);

        let (space_quota, object_quota) = (Some(Limit::Unlimited), Some(Limit::AtMost(0)));
        let settings = Settings { space_quota, object_quota, ..Settings::default() };
        assert_eq!(settings.quota_after(current), Some(Quota { bytes: None, objects: Some(0), buckets: Some(3) }));
    }
}
