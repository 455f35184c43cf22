//! What follows from a container's scheme and replicas.

use std::fmt;

use crate::limits::{MAX_COPIES, MAX_DATA_SHARDS, MAX_PARITY_SHARDS};
use crate::{Container, ErrorKind, Replica, Result, Scheme};

/// The erasure code works on runs of this many bytes, so a shard is a whole number of them.
pub const SHARD_UNIT_BYTES: usize = 64;
/// Each shard has a header and is padded to a page, so smaller ones would save little.
const MIN_SHARD_BYTES: usize = 16 << 10;
const DEFAULT_COPIES: u32 = 3;

impl Scheme {
    pub fn copies(copies: u32) -> Self {
        Self { data_shards: 1, replicas: copies }
    }

    pub fn erasure(data_shards: u32, parity_shards: u32) -> Self {
        Self { data_shards, replicas: data_shards.saturating_add(parity_shards) }
    }

    /// What a bucket or a container has, which is three copies unless it says otherwise.
    pub fn of(chosen: Option<Self>) -> Self {
        chosen.unwrap_or(Self::copies(DEFAULT_COPIES))
    }

    pub fn is_erasure_coded(&self) -> bool {
        self.data_shards > 1
    }

    /// How many of its replicas may be lost.
    pub fn parity(&self) -> u32 {
        self.replicas.saturating_sub(self.data_shards)
    }

    pub fn check(&self) -> Result<()> {
        let rule = match self.data_shards {
            1 if (1..=MAX_COPIES).contains(&self.replicas) => return Ok(()),
            1 => format!("a bucket must have from 1 to {MAX_COPIES} copies"),
            2..=MAX_DATA_SHARDS if (1..=MAX_PARITY_SHARDS).contains(&self.parity()) => return Ok(()),
            _ => format!(
                "an erasure code has from 2 to {MAX_DATA_SHARDS} data shards, and from 1 to {MAX_PARITY_SHARDS} of parity"
            ),
        };
        Err(ErrorKind::InvalidArgument.because(rule))
    }

    /// How many replicas a write needs: one more than a read, where there is one.
    pub fn write_quorum(&self) -> usize {
        (self.data_shards + 1).min(self.replicas) as usize
    }

    /// A block that is too small for shards gets copies that survive as much.
    pub fn for_block(self, length: usize) -> Self {
        if length < self.data_shards as usize * MIN_SHARD_BYTES { Self::copies(self.parity() + 1) } else { self }
    }

    /// What each replica holds of a block.
    pub fn shard_bytes(&self, block_length: usize) -> usize {
        match self.data_shards as usize {
            0 | 1 => block_length,
            shards => block_length.div_ceil(shards).next_multiple_of(SHARD_UNIT_BYTES),
        }
    }

    /// How many different shards there are, and how many replicas should have each.
    pub fn shards_and_copies(&self) -> (u32, usize) {
        if self.is_erasure_coded() { (self.replicas, 1) } else { (1, self.replicas as usize) }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.replicas {
            _ if self.is_erasure_coded() => write!(f, "{}+{}", self.data_shards, self.parity()),
            1 => f.write_str("1 copy"),
            copies => write!(f, "{copies} copies"),
        }
    }
}

impl Replica {
    pub fn new(disk: u64, node: u64, shard: u32) -> Self {
        Self { disk, shard, on_node: if node == disk { 0 } else { node }, ..Self::default() }
    }

    pub fn node(&self) -> u64 {
        if self.on_node == 0 { self.disk } else { self.on_node }
    }

    /// Whether it can be counted on for every live block.
    pub fn is_sound(&self) -> bool {
        !self.stale && !self.damaged
    }
}

impl Container {
    pub fn scheme(&self) -> Scheme {
        Scheme::of(self.scheme)
    }

    /// The replicas that it should have, where there are disks enough.
    pub fn full_replicas(&self) -> usize {
        self.scheme().replicas as usize
    }

    /// The replicas that it takes to read a block.
    pub fn read_quorum(&self) -> usize {
        self.scheme().data_shards as usize
    }

    /// The replicas that it takes to commit one. A small cluster makes do with one copy.
    pub fn write_quorum(&self) -> usize {
        if self.replicas.len() == 1 && self.read_quorum() == 1 { 1 } else { self.scheme().write_quorum() }
    }

    /// How many copies, or different shards, the replicas that count have.
    pub fn count_replicas(&self, counts: impl Fn(&Replica) -> bool) -> usize {
        let replicas = self.replicas.iter().filter(|replica| counts(replica));
        match self.scheme().is_erasure_coded() {
            true => replicas.fold(0u64, |shards, replica| shards | 1 << replica.shard).count_ones() as usize,
            false => replicas.count(),
        }
    }

    /// The most replicas that it has on one node.
    pub fn most_per_node(&self) -> usize {
        let mates = |replica: &Replica| self.replicas.iter().filter(|other| other.node() == replica.node()).count();
        self.replicas.iter().map(mates).max().unwrap_or(0)
    }

    /// The live bytes in each replica.
    pub fn replica_bytes(&self) -> u64 {
        self.live_bytes / self.read_quorum() as u64
    }

    pub fn is_closed(&self) -> bool {
        self.lease_holder.is_none()
    }

    pub fn replica_on(&self, disk: u64) -> Option<&Replica> {
        self.replicas.iter().find(|replica| replica.disk == disk)
    }
}
