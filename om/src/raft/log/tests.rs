use std::fs;
use std::path::PathBuf;

use o3_proto::log_entry::Payload;
use o3_proto::{ErrorKind, LogPosition, Stamped};
use rand::prelude::*;

use super::*;

fn entry(term: u64, index: u64, bytes: usize) -> LogEntry {
    let stamped = Stamped { time_ms: index, proposal: vec![index as u8; bytes].into() };
    LogEntry { position: Some(LogPosition { term, leader: 1, index }), payload: Some(Payload::Stamped(stamped)) }
}

async fn entries_of(log: &Log) -> Vec<LogEntry> {
    log.read(.., usize::MAX).await.unwrap().into_iter().map(convert::record).collect()
}

/// Writes each entry in a frame of one page, and returns the segments.
async fn write_small_entries(folder: &Path, count: u64) -> Vec<PathBuf> {
    let log = Log::open(folder).unwrap();
    for index in 0..count {
        log.write_and_wait([Kind::Entry(entry(1, index, 100))]).await.unwrap();
    }
    log.settle().await.unwrap();
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

#[tokio::test]
async fn any_history_reads_back_after_reopening() {
    for seed in 0..4 {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let mut log = Log::open(folder.path()).unwrap();
        let (mut model, mut next, mut vote) = (Vec::<LogEntry>::new(), 0, VoteRecord::default());
        for _ in 0..300 {
            let some = rng.random_range(0..model.len().max(1));
            let record = match (rng.random_range(0..20), model.get(some).and_then(|entry| entry.position)) {
                (0, Some(position)) => {
                    (next, vote.term) = (position.index, vote.term + 1);
                    model.truncate(some);
                    Kind::TruncateFrom(next)
                }
                (1, Some(position)) => {
                    model.drain(..=some);
                    Kind::Purged(position)
                }
                (2, _) => {
                    log.write_and_wait([Kind::Vote(vote)]).await.unwrap();
                    log.settle().await.unwrap();
                    log = Log::open(folder.path()).unwrap();
                    assert_eq!(log.vote(), Some(vote), "seed {seed}");
                    continue;
                }
                _ => {
                    model.push(entry(vote.term, next, rng.random_range(0..12_000)));
                    next += 1;
                    Kind::Entry(model[model.len() - 1].clone())
                }
            };
            log.write_and_wait([record]).await.unwrap();
            assert_eq!(entries_of(&log).await, model, "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_torn_last_frame_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let segment = write_small_entries(folder.path(), 3).await.remove(0);
    let mut bytes = fs::read(&segment).unwrap();
    let third_entry = bytes.windows(100).position(|window| window == [2; 100]).unwrap();
    bytes[third_entry + 50..].fill(0);
    fs::write(&segment, bytes).unwrap();

    let log = Log::open(folder.path()).unwrap();
    log.write_and_wait([Kind::Entry(entry(2, 2, 5))]).await.unwrap();
    log.settle().await.unwrap();
    assert_eq!(
        entries_of(&Log::open(folder.path()).unwrap()).await,
        [entry(1, 0, 100), entry(1, 1, 100), entry(2, 2, 5)]
    );
}

#[tokio::test]
async fn a_flipped_byte_in_any_entry_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let segments = write_small_entries(folder.path(), 40).await;
    let mut flips = 0;
    for segment in &segments {
        let whole = fs::read(segment).unwrap();
        for index in 1..40 {
            let Some(at) = whole.windows(100).position(|window| window == [index; 100]) else { continue };
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            fs::write(segment, flipped).unwrap();
            assert_eq!(
                Log::open(folder.path()).err().map(|error| error.kind()),
                Some(ErrorKind::Damaged),
                "entry {index}"
            );
            flips += 1;
        }
        fs::write(segment, whole).unwrap();
    }
    assert_eq!(flips, 39);
}

#[tokio::test]
async fn a_missing_segment_is_refused() {
    for lost in [0, 1] {
        let folder = tempfile::tempdir().unwrap();
        fs::remove_file(&write_small_entries(folder.path(), 40).await[lost]).unwrap();
        assert_eq!(Log::open(folder.path()).err().map(|error| error.kind()), Some(ErrorKind::Damaged));
    }
}
