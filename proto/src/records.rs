//! Small conveniences on the stored records.

use std::fmt;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::*;

/// The volume that S3 shows unless a user has another. It exists from the start.
pub const DEFAULT_VOLUME: &str = "s3v";

/// The id of the node that founds a cluster.
pub const FIRST_NODE: u64 = 1;

pub const DAY_MS: u64 = 24 * 60 * 60 * 1000;

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

impl Object {
    /// A lock keeps a version's owner, mode, times and xattrs as it keeps its bytes.
    /// Setting what it has passes, since rsync gives up on a new file whose mode it cannot set again.
    pub fn check_relabel(&self, change: &update_path::Change, path: &str, now_ms: u64) -> Result<()> {
        let has = |new: &Attributes| self.attributes.as_deref().is_some_and(|old| new.clone().or(old.clone()) == *old);
        if !self.is_protected(now_ms, false) || matches!(change, update_path::Change::Attributes(new) if has(new)) {
            return Ok(());
        }
        Err(ErrorKind::Locked.because(format!("{path:?} is protected by Object Lock, and so are its attributes")))
    }
}

impl Attributes {
    /// With those of `old` that it does not set.
    pub fn or(self, old: Self) -> Self {
        Self {
            owner: self.owner.or(old.owner),
            group: self.group.or(old.group),
            mode: self.mode.or(old.mode),
            modified_ms: self.modified_ms.or(old.modified_ms),
            accessed_ms: self.accessed_ms.or(old.accessed_ms),
        }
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

    pub fn is_converting(&self) -> bool {
        self.conversion != 0
    }

    /// Whether a copy from `source` is kept as this bucket promises without being written again.
    pub fn may_share_content_of(&self, source: &Self) -> bool {
        self.id == source.id || (Scheme::of(self.scheme) == Scheme::of(source.scheme) && !source.is_converting())
    }
}

impl Profile {
    pub fn contact(&self, node: u64) -> Contact {
        let om = self.roles.is_some_and(|roles| roles.om);
        Contact { node, address: self.address.clone(), incarnation: self.incarnation, om, disks: Vec::new() }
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

    pub fn has_disk(&self, id: u64) -> bool {
        self.disks.iter().any(|disk| disk.id == id)
    }

    /// Absent until it has started.
    pub fn contact(&self) -> Option<Contact> {
        let disks = self.disks.iter().map(|disk| disk.id).filter(|&id| id != self.id).collect();
        Some(Contact { disks, ..self.profile.as_ref()?.contact(self.id) })
    }
}

impl Piece {
    pub fn new(length: u64, source: piece::Source) -> Self {
        Self { length, source: Some(source), ..Self::default() }
    }

    pub fn block(&self) -> Option<BlockId> {
        if let Some(piece::Source::Block(block)) = self.source { Some(block) } else { None }
    }

    /// The content that it stands for, if it does.
    pub fn child(&self) -> Option<u64> {
        if let Some(piece::Source::Content(child)) = self.source { Some(child) } else { None }
    }

    /// The length of its block.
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
