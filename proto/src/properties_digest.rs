//! Ties a rename to the properties that policies were asked about.

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use prost::Message;

use crate::limits::MAX_CHECKED_ENTRIES;
use crate::{ErrorKind, Object, Result};

/// Of the objects that have properties, in order of key.
pub struct PropertiesDigest(Context);

impl Default for PropertiesDigest {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl PropertiesDigest {
    /// `rest` is what the key has after the path that is renamed.
    pub fn add(&mut self, rest: &str, object: &Object) {
        if let Some(properties) = &object.properties {
            self.0.update(&(rest.len() as u64).to_le_bytes());
            self.0.update(rest.as_bytes());
            self.0.update(&properties.encode_length_delimited_to_vec());
        }
    }

    pub fn finish(self) -> Bytes {
        Bytes::copy_from_slice(self.0.finish().as_ref())
    }

    pub fn check_count(entries: usize) -> Result<()> {
        if entries <= MAX_CHECKED_ENTRIES {
            return Ok(());
        }
        Err(ErrorKind::AccessDenied.because(format!(
            "a policy limits the tags, ACLs, locks or encryption at the destination, so each object has to be checked, \
             and the directory has over {MAX_CHECKED_ENTRIES} entries: move it in parts"
        )))
    }
}
