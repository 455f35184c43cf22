//! The headers that state an object's lock and encryption.

use o3_proto::{Encryption, EncryptionKind, LockMode};

pub const LOCK_MODE: &str = "x-amz-object-lock-mode";
pub const RETAIN_UNTIL: &str = "x-amz-object-lock-retain-until-date";
pub const LEGAL_HOLD: &str = "x-amz-object-lock-legal-hold";

/// Also how the names of all the other encryption headers start, but for those about a copy's source.
pub const SSE: &str = "x-amz-server-side-encryption";
pub const SSE_KEY_ID: &str = "x-amz-server-side-encryption-aws-kms-key-id";
pub const SSE_CUSTOMER_ALGORITHM: &str = "x-amz-server-side-encryption-customer-algorithm";

pub fn lock_mode_name(mode: LockMode) -> &'static str {
    if mode == LockMode::Compliance { "COMPLIANCE" } else { "GOVERNANCE" }
}

pub fn legal_hold_name(is_on: bool) -> &'static str {
    if is_on { "ON" } else { "OFF" }
}

/// The headers that ask for this encryption, and that report it.
pub fn encryption_headers(encryption: &Encryption) -> impl Iterator<Item = (&'static str, &str)> {
    let headers = match encryption.kind() {
        EncryptionKind::None => [None, None],
        EncryptionKind::S3 => [Some((SSE, "AES256")), None],
        EncryptionKind::Kms => [Some((SSE, "aws:kms")), Some((SSE_KEY_ID, &*encryption.key))],
        EncryptionKind::Customer => [Some((SSE_CUSTOMER_ALGORITHM, "AES256")), None],
    };
    headers.into_iter().flatten()
}
