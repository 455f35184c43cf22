//! Empties an ephemeral server, down to root, its key and the default volume. No lock holds against it.
//!
//! Unlike every other command it is as large as the namespace, so that tests never see half of it.

use o3_proto::*;
use prost::Message;

use crate::db::{EntryKey, Table, Txn};
use crate::identity::users;
use crate::namespace::keys::versions;
use crate::namespace::{buckets, events, snapshots, volumes};

const ALL: usize = usize::MAX / 2;

pub fn reset(txn: &mut Txn) -> Result<()> {
    let before = txn.catalog().clone();
    if before.nodes().count() > 1 {
        return Err(ErrorKind::Unsupported.because("a cluster cannot be reset"));
    }
    for webhook in before.webhooks() {
        events::delete_webhook(txn, &webhook.name)?;
    }
    for bucket in before.all_buckets() {
        remove_bucket(txn, bucket.id)?;
    }
    // A user cannot go while it owns a volume, nor a volume while it is a user's.
    for volume in before.volumes() {
        txn.save_volume(Volume { owner: ROOT_USER.into(), quota: None, ..volume.clone() });
    }
    for user in before.users().filter(|user| !user.is_root()) {
        users::delete(txn, &user.name)?;
    }
    for volume in before.volumes().filter(|volume| volume.name != DEFAULT_VOLUME) {
        volumes::delete(txn, &volume.name)?;
    }
    txn.save_user(User { policies: Vec::new(), ..before.user(ROOT_USER)?.clone() });
    before.keys_of(ROOT_USER).filter(|key| key.is_token).for_each(|token| txn.remove_access_key(&token.id));
    Ok(())
}

fn remove_bucket(txn: &mut Txn, bucket: u64) -> Result<()> {
    for (_, Snapshot { name, .. }) in txn.scan(&Table::Snapshots.at(bucket), ALL)? {
        snapshots::delete(txn, bucket, &name)?;
    }
    for (row, value) in txn.scan_range(Table::Tree.at(bucket)..Table::Tree.at(bucket).end(), ALL)? {
        if !EntryKey::of_row(&row).is_directory() {
            versions::release_object(txn, bucket, &Object::decode(&*value)?)?;
        }
        txn.delete(row);
    }
    for (row, version) in txn.scan(&Table::Versions.at(bucket), ALL)? {
        versions::release_object(txn, bucket, &version)?;
        txn.delete(row);
    }
    for index in [Table::Locations, Table::NullVersions] {
        txn.scan::<()>(&index.at(bucket), ALL)?.into_iter().for_each(|(row, ())| txn.delete(row));
    }
    buckets::delete(txn, DeleteBucket { bucket })
}
