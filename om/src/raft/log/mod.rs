//! The Raft log: the one thing that om syncs before it answers.

mod index;
mod segment;
#[cfg(test)]
mod tests;
mod writer;

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::path::Path;
use std::sync::{Arc, mpsc};

use o3_proto::log_record::Kind;
use o3_proto::{LogEntry, LogRecord, Result, VoteRecord};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::index::{Index, Indexed};
use self::writer::{Write, Writer};
use super::{Types, convert};

/// The most that is read at once to be sent or applied, unless one entry is larger.
const MAX_READ_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Log {
    index: Arc<Mutex<Index>>,
    writes: mpsc::Sender<Write>,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Self> {
        let index = Arc::<Mutex<Index>>::default();
        let writer = Writer::recover(folder, index.clone())?;
        let (writes, queue) = mpsc::channel();
        std::thread::Builder::new().name("o3-log".into()).spawn(move || writer.run(queue))?;
        Ok(Self { index, writes })
    }

    /// Raft saves a vote before it tells anyone of it, so this is never behind what another node has heard.
    pub fn vote(&self) -> Option<VoteRecord> {
        self.index.lock().vote
    }

    pub fn last_index(&self) -> u64 {
        self.index.lock().last().map_or(0, |last| last.index)
    }

    /// Rises by the disk space that each entry takes.
    pub fn written_bytes(&self) -> u64 {
        self.index.lock().written_bytes
    }

    pub fn kept_bytes(&self) -> u64 {
        self.index.lock().kept_bytes
    }

    /// Waits for all earlier writes, and puts a frame after them.
    pub async fn settle(&self) -> io::Result<()> {
        self.write_and_wait([]).await?;
        self.write_and_wait([]).await
    }

    /// Readers see the records at once. `synced` is called when they are durable.
    fn write(
        &self,
        records: impl IntoIterator<Item = Kind>,
        synced: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        let records: Vec<_> = records.into_iter().map(|kind| LogRecord { kind: Some(kind) }).collect();
        let mut index = self.index.lock();
        records.iter().for_each(|record| index.apply(record));
        drop(index);
        let write = Write { records, synced: Box::new(synced) };
        self.writes.send(write).map_err(|_| io::Error::other("the log has stopped"))
    }

    async fn write_and_wait(&self, records: impl IntoIterator<Item = Kind>) -> io::Result<()> {
        let (synced, wait) = oneshot::channel();
        self.write(records, move |result| drop(synced.send(result)))?;
        wait.await.map_err(io::Error::other)?
    }

    async fn read(&self, range: impl RangeBounds<u64>, max_bytes: usize) -> io::Result<Vec<EntryOf<Types>>> {
        let mut bytes = 0;
        let wanted: Vec<Indexed> = {
            let index = self.index.lock();
            // `range` would panic at an end that is before the start.
            let from_first = index.entries.range((range.start_bound().cloned(), Bound::Unbounded));
            let within_limits = from_first.take_while(|(index, entry)| {
                let fits = bytes < max_bytes;
                bytes += entry.bytes;
                fits && range.contains(index)
            });
            within_limits.map(|(_, entry)| entry.clone()).collect()
        };
        let entries = match wanted.iter().all(|entry| entry.cached.is_some()) {
            true => load(wanted)?,
            false => tokio::task::spawn_blocking(move || load(wanted)).await??,
        };
        Ok(entries.into_iter().map(convert::entry).collect())
    }
}

fn load(wanted: Vec<Indexed>) -> Result<Vec<LogEntry>> {
    let mut last_frame = Vec::new();
    let load_one = |entry: Indexed| {
        let (None, Some((segment, offset))) = (&entry.cached, &entry.frame) else {
            return Ok(entry.cached.expect("an entry is cached until it is written"));
        };
        let find = |records: &[LogRecord]| {
            records.iter().find_map(|record| match &record.kind {
                Some(Kind::Entry(found)) if found.position == Some(entry.position) => Some(found.clone()),
                _ => None,
            })
        };
        if find(&last_frame).is_none() {
            last_frame = segment.read_frame(*offset)?.records;
        }
        find(&last_frame).ok_or_else(|| segment.damaged(*offset))
    };
    wanted.into_iter().map(load_one).collect()
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        self.read(range, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<EntryOf<Types>>> {
        self.read(start..end, MAX_READ_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.vote().map(|record| convert::vote(Some(record))))
    }
}

// The committed index is not saved: no read is served until an entry of the current term has been applied.
impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let index = self.index.lock();
        Ok(LogState {
            last_purged_log_id: index.purged.map(convert::log_id),
            last_log_id: index.last().map(convert::log_id),
        })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.write_and_wait([Kind::Vote(convert::vote_record(*vote))]).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
    {
        let records = entries.into_iter().map(|entry| Kind::Entry(convert::record(entry)));
        self.write(records, |result| flushed.io_completed(result))
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.write([Kind::TruncateFrom(last.next_index())], drop)
    }

    async fn purge(&mut self, upto: LogIdOf<Types>) -> io::Result<()> {
        self.write([Kind::Purged(convert::position(upto))], drop)
    }
}
