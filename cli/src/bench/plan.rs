//! What a run does, and the objects that it does it with.
//!
//! Objects are numbered. Of N workers, each writes every Nth number, so they share nothing that changes.

use std::fmt::Write;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use o3_proto::limits::check_bucket_name;
use tokio_util::sync::CancellationToken;

use super::arguments::{Arguments, Load, Shape};
use super::payload::{Payload, scramble};
use super::upload::Framing;

/// S3's limit on one PUT.
const MAX_SIZE: ByteSize = ByteSize::gib(5);
const MAX_OBJECTS: u64 = 100_000_000;
/// The most that is stored ahead by default, unless an object for each connection takes more.
const SEED_SIZE: ByteSize = ByteSize::mib(256);
pub const PAGE_KEYS: u64 = 1000;
const TREE_LEVELS: u64 = 7;

pub struct Plan {
    pub load: Load,
    pub duration: Duration,
    pub workers: u64,
    /// The objects below this number were left by earlier runs.
    pub stored: u64,
    /// This many more are stored before the clock starts.
    pub seeded: u64,
    /// Whether each is read once, rather than at random.
    pub once: bool,
    /// How many more uploads go over those.
    pub overwrites: u64,
    pub bucket: String,
    /// Begins each key, and is this run's alone unless it belongs to a series.
    pub prefix: String,
    shape: Shape,
    pub payload: Payload,
    pub framing: Framing,
    /// The MD5 that the server gave each seeded object. Absent if ETags are opaque.
    etags: Option<Vec<OnceLock<u128>>>,
    /// Cancelled by a signal, or by the first failure.
    pub stop: CancellationToken,
}

impl Plan {
    pub fn new(arguments: &Arguments, stop: CancellationToken) -> Result<Self> {
        let (load, size, workers) = (arguments.load, arguments.size, u64::from(arguments.connections.get()));
        ensure!(size <= MAX_SIZE, "--size is {size}, but one PUT takes at most {MAX_SIZE}");
        let affordable = SEED_SIZE.as_u64() / size.as_u64().max(1);
        let stored = arguments.stored.map_or(0, |count| count.get().into());
        let seeded = match (arguments.objects, load) {
            (Some(objects), _) => objects.get().into(),
            (None, _) if stored > 0 => 0,
            (None, Load::Put) => workers,
            (None, Load::List) => PAGE_KEYS,
            (None, Load::Delete) => affordable.min(5000).max(workers),
            (None, _) => affordable.min(1000).max(workers),
        };
        ensure!(seeded <= MAX_OBJECTS, "--objects is {seeded}, but the most is {MAX_OBJECTS}");
        let deletes = matches!(load, Load::Delete | Load::Queue);
        ensure!(!deletes || arguments.versions.get() == 1, "--versions does not go with the delete or queue load");
        ensure!(!deletes || stored == 0, "--stored does not go with the delete or queue load");
        ensure!(load == Load::Get || !arguments.once, "--once goes only with the get load");

        let series = arguments.series.map_or_else(|| rand::random::<u64>() >> 16, u64::from);
        let name = format!("o3-bench-{series:012x}");
        let bucket = arguments.bucket.clone().unwrap_or_else(|| name.clone());
        check_bucket_name(&bucket)?;
        Ok(Self {
            load,
            duration: arguments.duration,
            workers,
            stored,
            seeded,
            once: arguments.once,
            overwrites: seeded * u64::from(arguments.versions.get() - 1),
            bucket,
            prefix: name + "/",
            shape: arguments.shape,
            payload: Payload::new(scramble(series), size.as_u64()),
            framing: arguments.payload,
            etags: (!arguments.opaque_etags).then(|| vec![OnceLock::new(); seeded as usize]),
            stop,
        })
    }

    /// How many objects exist when the clock starts.
    pub fn readable(&self) -> u64 {
        self.stored + self.seeded
    }

    pub fn checks_etags(&self) -> bool {
        self.etags.is_some()
    }

    pub fn etag_of(&self, object: u64) -> Option<&OnceLock<u128>> {
        self.etags.as_ref()?.get(object.checked_sub(self.stored)? as usize)
    }

    pub fn key(&self, object: u64) -> String {
        let mut key = String::new();
        self.push_key(object, &mut key);
        key
    }

    /// Except in a queue, a folder's keys arrive in no order, which is harder on an index than rising ones.
    pub fn push_key(&self, object: u64, text: &mut String) {
        text.push_str(&self.prefix);
        let name = scramble(object);
        let _ = match self.shape {
            _ if self.load == Load::Queue => write!(text, "{}/{object:016x}", object % self.workers),
            Shape::Flat => write!(text, "{name:016x}"),
            Shape::Folders => write!(text, "{name:016x}/object"),
            Shape::Tree => {
                let digits = (0..TREE_LEVELS).rev().map(|level| ((object / 64) >> (3 * level)) as u8 % 8);
                text.extend(digits.flat_map(|digit| [char::from(b'0' + digit), '/']));
                write!(text, "{name:016x}")
            }
        };
    }
}
