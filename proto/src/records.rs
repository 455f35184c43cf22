//! Small conveniences on the stored records.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::*;

/// The user who may do anything. It exists from the start.
pub const ROOT_USER: &str = "root";
/// The volume that S3 shows unless a user has another. It exists from the start.
pub const DEFAULT_VOLUME: &str = "s3v";

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

static NO_SUMMARY: Summary = Summary { size: 0, md5: Bytes::new(), part_count: 0, crc32c: 0, checksum: None };

impl Summary {
    /// The ETag, without quotes.
    pub fn etag(&self) -> String {
        match self.part_count {
            0 => hex::encode(&self.md5),
            parts => format!("{}-{parts}", hex::encode(&self.md5)),
        }
    }
}

macro_rules! has_summary {
    ($($record:ty),*) => {$(
        impl $record {
            pub fn summary(&self) -> &Summary {
                self.summary.as_ref().unwrap_or(&NO_SUMMARY)
            }
        }
    )*};
}

has_summary!(Object, ListedObject, Part);

impl User {
    pub fn is_root(&self) -> bool {
        self.name == ROOT_USER
    }
}

impl fmt::Debug for AccessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessKey").field("id", &self.id).field("user", &self.user).finish_non_exhaustive()
    }
}

impl Scheme {
    pub fn copies(copies: u32) -> Self {
        Self { data_shards: 1, slots: copies }
    }
}

impl Container {
    pub fn is_sealed(&self) -> bool {
        self.lease_holder.is_none()
    }

    pub fn slot_on(&self, node: u64) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.node == node)
    }
}

impl Content {
    /// Whether it can be read with no further look at om or a datanode.
    pub fn is_inline(&self) -> bool {
        !self.has_parts && self.pieces.iter().all(|piece| matches!(piece.source, Some(piece::Source::Inline(_))))
    }
}
