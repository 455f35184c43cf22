//! A bucket's settings, and the keys that they can name.

use o3_proto::limits::check_identifier;
use o3_proto::*;

use crate::db::Txn;

pub fn configure(txn: &mut Txn, command: ConfigureBucket) -> Result<Done> {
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
    super::buckets::save(txn, Bucket { settings: Some(settings), ..bucket })?;
    Ok(Done {})
}

/// Refuses settings that cannot hold together.
pub fn check(bucket: &Bucket) -> Result<()> {
    let settings = bucket.settings();
    let conflict = if settings.lock.is_some() && settings.versioning() != Versioning::Enabled {
        "Object Lock needs versioning to be enabled, and to stay so"
    } else if settings.trash_minutes > 0 && bucket.keeps_versions() {
        "a bucket can have a trash or versions, not both: the trash needs to rename directories"
    } else if bucket.settings.is_some() && bucket.link_target.is_some() {
        "a link has no settings of its own: set its target's"
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidBucketState.because(conflict))
}

/// A key is never replaced or removed, for data may depend on it.
pub fn create_encryption_key(txn: &mut Txn, key: EncryptionKey) -> Result<Done> {
    check_identifier("key name", &key.name)?;
    if txn.catalog().encryption_key(&key.name).is_ok() {
        return Err(ErrorKind::AlreadyExists.because(format!("the key {:?} already exists", key.name)));
    }
    txn.save_encryption_key(EncryptionKey { created_ms: txn.now_ms(), ..key });
    Ok(Done {})
}
