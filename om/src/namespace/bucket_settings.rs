//! Changes one of a bucket's settings, such as its versioning or its policy.

use o3_proto::*;

use super::buckets;
use crate::db::Txn;

pub fn configure(txn: &mut Txn, command: ConfigureBucket) -> Result<()> {
    let bucket = txn.catalog().bucket_by_id(command.bucket)?.clone();
    let (setting, to) = (command.setting(), command.to.unwrap_or_default());
    let mut settings = Settings { revision: txn.index(), ..bucket.settings().clone() };
    match setting {
        Setting::Versioning if to.versioning() == Versioning::Never => {
            return Err(ErrorKind::InvalidArgument.because("versioning can be enabled or suspended, and not undone"));
        }
        Setting::Versioning => settings.versioning = to.versioning,
        Setting::Lock => settings.lock = Some(to.lock.unwrap_or_default()),
        Setting::Policy => {
            check_replaced(command.if_policy.as_deref(), &settings.policy)?;
            settings.policy = to.policy;
            settings.policy_set_at = if txn.is_finalized() { txn.index() } else { 0 };
        }
        Setting::Acl => settings.acl = to.acl,
        Setting::Ownership => settings.ownership = to.ownership,
        Setting::PublicAccessBlock => settings.public_access_block = to.public_access_block,
        Setting::Cors => settings.cors = to.cors,
        Setting::Lifecycle => settings.lifecycle = to.lifecycle,
        Setting::Tags => settings.tags = to.tags,
        Setting::Encryption => settings.encryption = to.encryption,
        Setting::Notifications => {
            settings.notifications = to.notifications;
            for rule in settings.notifications.iter_mut().flat_map(|notifications| &mut notifications.rules) {
                txn.catalog().webhook(&rule.webhook)?;
                rule.is_form_encoded = txn.is_finalized();
            }
        }
        Setting::Trash => settings.trash_minutes = to.trash_minutes,
    }
    buckets::save(txn, Bucket { settings: Some(settings), ..bucket })
}
