//! The named keys that buckets and objects are encrypted under.

use o3_proto::limits::check_identifier;
use o3_proto::{EncryptionKey, ErrorKind, Result};

use crate::db::Txn;

/// A key is never replaced or removed, for data may depend on it.
pub fn create(txn: &mut Txn, key: EncryptionKey) -> Result<()> {
    check_identifier("key name", &key.name)?;
    if txn.catalog().encryption_key(&key.name).is_ok() {
        return Err(ErrorKind::AlreadyExists.because(format!("the key {:?} already exists", key.name)));
    }
    txn.save_encryption_key(EncryptionKey { created_ms: txn.now_ms(), ..key });
    Ok(())
}
