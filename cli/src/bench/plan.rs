//! What a run does, and the objects that it does it with.
//!
//! Objects are numbered. Of `lanes` workers, each writes every `lanes`-th number, so they share nothing that changes.

use std::fmt::Write;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use o3_proto::limits::check_bucket_name;
use tokio_util::sync::CancellationToken;

use super::Arguments;
use super::payload::{Payload, scramble};

/// S3's limit on one PUT.
const MAX_SIZE: ByteSize = ByteSize::gib(5);
const MAX_OBJECTS: u64 = 100_000_000;
/// The most that is stored ahead by default, unless an object for each connection takes more.
const SEED_SIZE: ByteSize = ByteSize::mib(256);
pub const PAGE_KEYS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    Put,
    Get,
    Head,
    /// Pages of 1,000 keys
    List,
    Delete,
    Copy,
    /// 45% get, 30% head, 15% put and 10% delete
    Mix,
}

pub struct Plan {
    pub load: Load,
    pub duration: Duration,
    pub lanes: u64,
    /// The objects below this number are stored before the clock starts.
    pub seeded: u64,
    /// How many more uploads go over those.
    pub overwrites: u64,
    pub bucket: String,
    /// Begins each key, and is this run's alone.
    pub prefix: String,
    pub payload: Payload,
    /// The MD5 that the server gave each seeded object. Empty if ETags are opaque.
    pub etags: Vec<OnceLock<u128>>,
    /// Cancelled by a signal, or by the first failure.
    pub stop: CancellationToken,
}

impl Plan {
    pub fn new(arguments: &Arguments, stop: CancellationToken) -> Result<Self> {
        let (load, size, lanes) = (arguments.load, arguments.size, u64::from(arguments.connections.get()));
        ensure!(size <= MAX_SIZE, "--size is {size}, but one PUT takes at most {MAX_SIZE}");
        let affordable = SEED_SIZE.as_u64() / size.as_u64().max(1);
        let seeded = match (arguments.objects, load) {
            (Some(objects), _) => objects.get().into(),
            (None, Load::Put) => lanes,
            (None, Load::List) => PAGE_KEYS,
            (None, Load::Delete) => affordable.min(5000).max(lanes),
            (None, _) => affordable.min(1000).max(lanes),
        };
        ensure!(seeded <= MAX_OBJECTS, "--objects is {seeded}, but the most is {MAX_OBJECTS}");
        ensure!(load != Load::Delete || arguments.versions.get() == 1, "--versions does not go with the delete load");

        let name = format!("o3-bench-{:012x}", rand::random::<u64>() >> 16);
        let bucket = arguments.bucket.clone().unwrap_or_else(|| name.clone());
        check_bucket_name(&bucket)?;
        Ok(Self {
            load,
            duration: arguments.duration,
            lanes,
            seeded,
            overwrites: seeded * u64::from(arguments.versions.get() - 1),
            bucket,
            prefix: name + "/",
            payload: Payload::new(rand::random(), size.as_u64()),
            etags: vec![OnceLock::new(); if arguments.opaque_etags { 0 } else { seeded as usize }],
            stop,
        })
    }

    pub fn checks_etags(&self) -> bool {
        !self.etags.is_empty()
    }

    pub fn etag_of(&self, object: u64) -> Option<&OnceLock<u128>> {
        self.etags.get(object as usize)
    }

    /// Keys arrive in no order, which is harder on an index than rising ones.
    pub fn push_key(&self, object: u64, text: &mut String) {
        let _ = write!(text, "{}{:016x}", self.prefix, scramble(object));
    }
}
