//! Who a user is. A name can pass to another user, and an id cannot.

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;

use crate::*;

/// The user who may do anything. It exists from the start.
pub const ROOT_USER: &str = "root";

impl User {
    pub fn is_root(&self) -> bool {
        self.name == ROOT_USER
    }

    /// Whether a record that holds this name and this id means this user. Records of format 3 have no id.
    pub fn is(&self, name: &str, id: u64) -> bool {
        self.name == name && (self.id == id || (id == 0 && self.predates_ids))
    }

    /// Whether it is the user of this name who made the upload or the writer with this id.
    pub fn made(&self, name: &str, record: u64) -> bool {
        self.name == name && (self.id < record || self.predates_ids)
    }

    /// Whether its name meant an earlier user in a policy that was set at this log index.
    pub fn is_successor_since(&self, index: u64) -> bool {
        self.name_freed_at != 0 && index <= self.name_freed_at
    }

    pub fn has_retired(&self, key: &AccessKey) -> bool {
        self.retired_keys.contains(&key.digest())
    }

    /// The document of that name. Empty if there is none.
    pub fn policy(&self, name: &str) -> &str {
        self.policies.iter().find(|policy| policy.name == name).map_or("", |policy| &policy.document)
    }
}

impl AccessKey {
    pub fn digest(&self) -> Bytes {
        Bytes::copy_from_slice(digest(&SHA256, format!("{} {}", self.id, self.secret).as_bytes()).as_ref())
    }
}

/// Keeps a policy that was read earlier from undoing another's change.
pub fn check_replaced(expected: Option<&str>, current: &str) -> Result<()> {
    if expected.is_none_or(|expected| expected == current) {
        return Ok(());
    }
    Err(ErrorKind::PreconditionFailed.because("the policy has changed since it was read"))
}
