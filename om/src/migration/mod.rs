//! The end of an upgrade. Until then every command applies as it did in the last release, so a cluster can go back.

mod former_fsck;

use o3_proto::{Done, Result, User};

pub use self::former_fsck::find_keys;
use crate::db::Txn;

pub fn finalize(txn: &mut Txn) -> Result<Done> {
    if txn.is_finalized() {
        return Ok(Done {});
    }
    for user in txn.catalog().users().cloned().collect::<Vec<_>>() {
        let id = txn.new_id();
        txn.save_user(User { id, predates_ids: true, ..user });
    }
    txn.mark_finalized();
    Ok(Done {})
}
