//! The thread that writes the log: whatever has queued up goes in one frame, with one sync.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use o3_disk_io::{create_folder, open_direct, sync_data, sync_parent};
use o3_proto::log_record::Kind;
use o3_proto::{ErrorKind, LogFrame, LogPosition, LogRecord, Result, VoteRecord};
use parking_lot::Mutex;

use super::index::{Index, positions};
use super::segment::Segment;

const SEGMENT_BYTES: u64 = if cfg!(test) { 64 << 10 } else { 16 << 20 };
/// A sync that grows a file costs about twice one that overwrites, so files grow by zeros, in steps.
const WRITE_AHEAD_BYTES: usize = SEGMENT_BYTES as usize / 16;
const MAX_SPARES: usize = 5;
const CACHE_BYTES: usize = SEGMENT_BYTES as usize / 2;
/// Enough for the entries that a restart has to apply again.
const REPLAY_CACHE_BYTES: usize = SEGMENT_BYTES as usize * 6;
const IDLE_AFTER: Duration = Duration::from_millis(200);
const KEEP_SPARES_FOR: Duration = Duration::from_secs(5);

pub struct Write {
    pub records: Vec<LogRecord>,
    pub synced: Box<dyn FnOnce(io::Result<()>) + Send>,
}

struct Written {
    segment: Arc<Segment>,
    last_index: u64,
    bytes: u64,
}

pub struct Writer {
    folder: PathBuf,
    index: Arc<Mutex<Index>>,
    /// Oldest first. Frames go to the last, unless `file` is absent.
    segments: VecDeque<Written>,
    /// With its length.
    file: Option<(File, u64)>,
    spares: Vec<PathBuf>,
    /// As synced. Each segment starts with them, so that older segments can go.
    vote: Option<VoteRecord>,
    purged: Option<LogPosition>,
}

impl Writer {
    /// Replays the segments in a folder into `index`.
    pub fn recover(folder: &Path, index: Arc<Mutex<Index>>) -> Result<Self> {
        create_folder(folder)?;
        let (segments, spares) = (VecDeque::new(), Vec::new());
        let mut writer = Self { folder: folder.into(), index, segments, file: None, spares, vote: None, purged: None };
        let mut found = Vec::new();
        for file in fs::read_dir(folder)? {
            let path = file?.path();
            match path.extension() {
                Some(extension) if extension == "spare" => writer.spares.push(path),
                _ => found.extend(Segment::parse(path)),
            }
        }
        found.sort_by_key(|segment| segment.sequence);
        found.into_iter().try_for_each(|segment| writer.replay(segment))?;

        let index = writer.index.lock();
        let first = index.purged.map_or(0, |purged| purged.index + 1);
        if let Some((missing, _)) = (first..).zip(index.entries.keys()).find(|(expected, found)| expected != *found) {
            let why = format!("the Raft log in {} lacks entry {missing}", folder.display());
            return Err(ErrorKind::Damaged.because(why));
        }
        drop(index);
        // A killed process may have written the last frame without syncing it.
        writer.file.as_ref().map_or(Ok(()), |(file, _)| sync_data(file))?;
        Ok(writer)
    }

    fn replay(&mut self, segment: Segment) -> Result<()> {
        if let Some(previous) = self.segments.back()
            && (self.file.is_some() || previous.segment.sequence + 1 != segment.sequence)
        {
            return Err(previous.segment.damaged(previous.bytes));
        }
        let frames = segment.scan()?;
        self.start(segment)?;
        for (frame, end) in frames {
            frame.records.iter().for_each(|record| self.index.lock().apply(record));
            self.note(&frame, end, REPLAY_CACHE_BYTES);
        }
        Ok(())
    }

    /// Runs until every sender has gone. After a failure, what is on disk is unknown, so every later write fails too.
    pub fn run(mut self, writes: Receiver<Write>) {
        let (mut failure, mut patience) = (None::<String>, KEEP_SPARES_FOR);
        loop {
            let batch: Vec<_> = match writes.recv_timeout(patience) {
                Ok(first) => [first].into_iter().chain(writes.try_iter()).collect(),
                // Damage to the last frame would look like a torn write, so one with nothing new follows it.
                Err(RecvTimeoutError::Timeout) if patience == IDLE_AFTER => Vec::new(),
                Err(RecvTimeoutError::Timeout) => {
                    self.spares.retain(|spare| fs::remove_file(spare).is_err());
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let (records, waiters): (Vec<_>, Vec<_>) =
                batch.into_iter().map(|write| (write.records, write.synced)).unzip();
            let records: Vec<_> = records.into_iter().flatten().collect();
            patience = if records.is_empty() { KEEP_SPARES_FOR } else { IDLE_AFTER };
            if failure.is_none() {
                failure =
                    self.write_when_there_is_room(&records).err().map(|error| format!("writing the Raft log: {error}"));
            }
            for synced in waiters {
                synced(failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure))));
            }
            if failure.is_none()
                && let Err(error) = self.recycle()
            {
                tracing::warn!("removing an old segment of the Raft log: {error}");
            }
        }
    }

    fn write_when_there_is_room(&mut self, records: &[LogRecord]) -> Result<()> {
        let mut warned = false;
        loop {
            match self.write(records) {
                Err(error) if error.is(ErrorKind::DiskFull) => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("the Raft log is waiting for disk space: {error}");
                    }
                    std::thread::sleep(IDLE_AFTER);
                }
                written => return written,
            }
        }
    }

    fn write(&mut self, records: &[LogRecord]) -> Result<()> {
        if self.file.is_none() {
            self.roll()?;
        }
        let (Some((file, length)), Some(active)) = (&mut self.file, self.segments.back()) else { unreachable!() };
        let offset = active.bytes;
        let mut frame = LogFrame { records: Vec::new(), last: offset >= SEGMENT_BYTES };
        if offset == 0 || records.is_empty() {
            let state = [self.purged.map(Kind::Purged), self.vote.map(Kind::Vote)];
            frame.records.extend(state.map(|kind| LogRecord { kind }));
        }
        frame.records.extend_from_slice(records);

        let grows = offset + prost::Message::encoded_len(&frame) as u64 + 8 > *length && !frame.last;
        let zeros = if grows { WRITE_AHEAD_BYTES } else { 0 };
        let mut pages = active.segment.encode(offset, &frame, zeros);
        let end = offset + pages.len() as u64;
        pages.resize(pages.len() + zeros, 0);
        file.write_all_at(&pages, offset)?;
        sync_data(file).map_err(|error| ErrorKind::Internal.because(error))?;
        *length = (*length).max(offset + pages.len() as u64);
        self.note(&frame, end, CACHE_BYTES);
        Ok(())
    }

    /// Takes account of a frame that is on disk, at the end of the last segment.
    fn note(&mut self, frame: &LogFrame, end: u64, cache_bytes: usize) {
        let active = self.segments.back_mut().expect("a frame is in a segment");
        let mut index = self.index.lock();
        index.locate(&frame.records, &active.segment, active.bytes, cache_bytes);
        if let Some(last) = positions(&frame.records).map(|position| position.index).max() {
            active.last_index = active.last_index.max(last);
            index.written_bytes += end - active.bytes;
        }
        index.kept_bytes += end - std::mem::replace(&mut active.bytes, end);
        for record in &frame.records {
            match record.kind {
                Some(Kind::Vote(vote)) => self.vote = Some(vote),
                Some(Kind::Purged(purged)) => self.purged = Some(purged),
                _ => {}
            }
        }
        self.file.take_if(|_| frame.last);
    }

    fn roll(&mut self) -> Result<()> {
        let segment = Segment::new(&self.folder, self.segments.back().map_or(0, |last| last.segment.sequence + 1));
        match self.spares.pop() {
            Some(spare) => fs::rename(spare, &segment.path)?,
            None => drop(File::create_new(&segment.path)?),
        }
        sync_parent(&segment.path).map_err(|error| ErrorKind::Internal.because(error))?;
        self.start(segment)
    }

    fn start(&mut self, segment: Segment) -> Result<()> {
        let file = open_direct(&segment.path)?;
        let length = file.metadata()?.len();
        self.file = Some((file, length));
        self.segments.push_back(Written { segment: Arc::new(segment), last_index: 0, bytes: 0 });
        Ok(())
    }

    /// Retires the segments whose entries have all been purged, oldest first, so that a crash leaves no gap.
    fn recycle(&mut self) -> io::Result<()> {
        while self.segments.len() > 1 && self.purged.is_some_and(|purged| purged.index >= self.segments[0].last_index) {
            let path = self.segments[0].segment.path.clone();
            if self.spares.len() < MAX_SPARES {
                fs::rename(&path, path.with_extension("spare"))?;
                self.spares.push(path.with_extension("spare"));
            } else {
                fs::remove_file(&path)?;
            }
            self.index.lock().kept_bytes -= self.segments.pop_front().map_or(0, |oldest| oldest.bytes);
            sync_parent(&path)?;
        }
        Ok(())
    }
}
