//! Quotas and usage, which volumes and buckets have alike.

use o3_admin_api::{Limit, Settings, Usage};
use o3_proto::{GetUsage, Quota};
use o3_store::View;

use super::refusal::Result;

/// The quota that results from these settings, or `None` if they leave it alone.
pub(super) fn after(settings: &Settings, current: Option<Quota>) -> Option<Quota> {
    settings.space_quota.or(settings.object_quota).or(settings.bucket_quota)?;
    let current = current.unwrap_or_default();
    let apply = |change, current| match change {
        None => current,
        Some(Limit::Unlimited) => None,
        Some(Limit::AtMost(limit)) => Some(limit),
    };
    Some(Quota {
        bytes: apply(settings.space_quota, current.bytes),
        objects: apply(settings.object_quota, current.objects),
        buckets: apply(settings.bucket_quota, current.buckets),
    })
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
        assert_eq!(after(&Settings::default(), current), None);

        let (space_quota, object_quota) = (Some(Limit::Unlimited), Some(Limit::AtMost(0)));
        let settings = Settings { space_quota, object_quota, ..Settings::default() };
        assert_eq!(after(&settings, current), Some(Quota { bytes: None, objects: Some(0), buckets: Some(3) }));
    }
}
