//! Small conveniences on the stored records.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::*;

/// The user who may do anything. It exists from the start.
pub const ROOT_USER: &str = "root";
/// The volume that S3 shows unless a user has another. It exists from the start.
pub const DEFAULT_VOLUME: &str = "s3v";

/// The copies that a bucket gets by default, where there are nodes enough.
pub const DEFAULT_COPIES: usize = 3;
/// The id of the node that founds a cluster.
pub const FIRST_NODE: u64 = 1;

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

    pub fn copies_of(scheme: Option<Self>) -> usize {
        scheme.map_or(DEFAULT_COPIES, |scheme| scheme.slots as usize)
    }
}

impl Slot {
    /// Whether it can be counted on for every live block.
    pub fn is_sound(&self) -> bool {
        !self.stale && !self.damaged
    }
}

impl Profile {
    pub fn contact(&self, node: u64) -> Contact {
        Contact {
            node,
            address: self.address.clone(),
            incarnation: self.incarnation,
            om: self.roles.is_some_and(|roles| roles.om),
        }
    }
}

impl Node {
    pub fn address(&self) -> &str {
        self.profile.as_ref().map_or("", |profile| &profile.address)
    }

    pub fn rack(&self) -> &str {
        self.profile.as_ref().map_or("", |profile| &profile.rack)
    }

    pub fn roles(&self) -> Roles {
        self.profile.as_ref().and_then(|profile| profile.roles).unwrap_or_default()
    }
}

impl Container {
    /// The copies that it should have, where there are nodes enough.
    pub fn copies(&self) -> usize {
        Scheme::copies_of(self.scheme)
    }

    /// How many slots must have a block for it to be committed.
    pub fn write_quorum(&self) -> usize {
        self.slots.len().min(2)
    }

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

impl fmt::Display for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a proposal of {} bytes", self.proposal.len())
    }
}

// A proposal may hold a secret key, and Raft logs what it is given.
impl fmt::Debug for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl System {
    /// Zero before anything is applied.
    pub fn applied_index(&self) -> u64 {
        self.applied.map_or(0, |applied| applied.index)
    }
}

impl Proposal {
    /// A node that skipped what it does not know would differ from the others from then on.
    pub fn check_protocol(&self) -> Result<()> {
        if self.needs_protocol <= net::PROTOCOL {
            return Ok(());
        }
        Err(ErrorKind::Unavailable.because("the cluster uses commands of a later release: upgrade this node"))
    }
}

impl Command {
    /// Whether it is refused while the disk is full.
    pub fn adds_data(&self) -> bool {
        use command::Kind::*;
        matches!(self.kind, Some(PutObject(_) | CopyObject(_) | CreateUpload(_) | PutPart(_) | StagePage(_)))
    }
}
