//! Small conveniences on the stored records.

use std::fmt;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::*;

/// The user who may do anything. It exists from the start.
pub const ROOT_USER: &str = "root";
/// The volume that S3 shows unless a user has another. It exists from the start.
pub const DEFAULT_VOLUME: &str = "s3v";

/// The copies that a bucket gets by default, where there are nodes enough.
pub const DEFAULT_COPIES: usize = 3;
/// The id of the node that founds a cluster.
pub const FIRST_NODE: u64 = 1;

pub const DAY_MS: u64 = 24 * 60 * 60 * 1000;

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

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

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MasterKey").finish_non_exhaustive()
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Bucket {
    pub fn settings(&self) -> &Settings {
        static NONE: LazyLock<Settings> = LazyLock::new(Settings::default);
        self.settings.as_ref().unwrap_or(&NONE)
    }

    /// Whether it is versioned, or has ever been.
    pub fn keeps_versions(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.versioning() != Versioning::Never)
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

impl Piece {
    pub fn new(length: u64, source: piece::Source) -> Self {
        Self { length, source: Some(source), ..Self::default() }
    }

    /// The bytes that its block has on a disk.
    pub fn stored_length(&self) -> u32 {
        if self.block_length == 0 { self.length as u32 } else { self.block_length }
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
