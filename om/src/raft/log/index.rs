//! What the log holds, in memory: where each entry is, and the latest entries themselves.

use std::collections::BTreeMap;
use std::sync::Arc;

use o3_proto::log_record::Kind;
use o3_proto::{LogEntry, LogPosition, LogRecord, VoteRecord};
use prost::Message;

use super::segment::Segment;

#[derive(Default)]
pub struct Index {
    pub entries: BTreeMap<u64, Indexed>,
    pub vote: Option<VoteRecord>,
    pub purged: Option<LogPosition>,
    /// The bytes of the frames that hold entries: all that were ever written or replayed, and those still on disk.
    pub written_bytes: u64,
    pub kept_bytes: u64,
    cached_bytes: usize,
    /// No entry before this is cached.
    cached_from: u64,
}

#[derive(Clone)]
pub struct Indexed {
    pub position: LogPosition,
    pub bytes: usize,
    /// At least one of these is present.
    pub cached: Option<LogEntry>,
    pub frame: Option<(Arc<Segment>, u64)>,
}

impl Index {
    pub fn last(&self) -> Option<LogPosition> {
        self.entries.last_key_value().map(|(_, last)| last.position).or(self.purged)
    }

    pub fn apply(&mut self, record: &LogRecord) {
        let dropped = match &record.kind {
            Some(Kind::Entry(entry)) => {
                let (position, bytes) = (entry.position.unwrap_or_default(), entry.encoded_len());
                self.cached_bytes += bytes;
                self.cached_from = self.cached_from.min(position.index);
                let indexed = Indexed { position, bytes, cached: Some(entry.clone()), frame: None };
                self.entries.insert(position.index, indexed).map(|replaced| (0, replaced)).into_iter().collect()
            }
            Some(Kind::TruncateFrom(index)) => self.entries.split_off(index),
            Some(Kind::Purged(position)) => {
                self.purged = Some(*position);
                let kept = self.entries.split_off(&(position.index + 1));
                std::mem::replace(&mut self.entries, kept)
            }
            Some(Kind::Vote(vote)) => return self.vote = Some(*vote),
            None => return,
        };
        self.cached_bytes -=
            dropped.values().filter(|entry| entry.cached.is_some()).map(|entry| entry.bytes).sum::<usize>();
    }

    /// Notes where some records have been written, and keeps no more than `cache_bytes` of written entries.
    pub fn locate(&mut self, records: &[LogRecord], segment: &Arc<Segment>, offset: u64, cache_bytes: usize) {
        for position in positions(records) {
            if let Some(entry) = self.entries.get_mut(&position.index).filter(|entry| entry.position == position) {
                entry.frame = Some((segment.clone(), offset));
            }
        }
        for (&index, entry) in self.entries.range_mut(self.cached_from..) {
            if self.cached_bytes <= cache_bytes || entry.frame.is_none() {
                break;
            }
            self.cached_bytes -= entry.cached.take().map_or(0, |_| entry.bytes);
            self.cached_from = index + 1;
        }
    }
}

/// The positions of the entries among some records.
pub fn positions(records: &[LogRecord]) -> impl Iterator<Item = LogPosition> {
    records.iter().filter_map(|record| match &record.kind {
        Some(Kind::Entry(entry)) => entry.position,
        _ => None,
    })
}
