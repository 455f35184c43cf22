//! Takes, renames and deletes snapshots, and sweeps the rows that only a deleted one needed.
//!
//! The files of this folder build on this one. `tree::history` keeps the rows that snapshots see.

pub mod diff;
pub mod restore;
pub mod schedules;
pub mod space;
mod undo;
pub mod unrestored;

use o3_proto::limits::{MAX_SNAPSHOTS, check_snapshot_name};
use o3_proto::*;

use super::content;
use crate::db::{EntryKey, Key, LIVE, RowVersion, Rows, Table, Txn, row};

const ROWS_PER_STEP: usize = 1000;

pub fn create(txn: &mut Txn, bucket: u64, name: String, schedule: String) -> Result<Snapshot> {
    let bucket = txn.catalog().bucket_by_id(bucket)?.clone();
    if bucket.snapshot_count >= MAX_SNAPSHOTS {
        return Err(ErrorKind::QuotaExceeded.because(format!("a bucket may have {MAX_SNAPSHOTS} snapshots at most")));
    }
    let snapshot =
        Snapshot { name, epoch: bucket.epoch, created_ms: txn.now_ms(), last_id: txn.system.last_id, schedule };
    save(txn, bucket.id, &snapshot)?;
    if let Some(top) = txn.encoded(&row::top_directory(bucket.id, LIVE))? {
        txn.put_encoded(row::top_directory(bucket.id, snapshot.epoch), top);
    }
    let (epoch, snapshot_count) = (bucket.epoch + 1, bucket.snapshot_count + 1);
    txn.save_bucket(Bucket { epoch, snapshot_count, newest_snapshot: Some(snapshot.clone()), ..bucket });
    Ok(snapshot)
}

pub fn rename(txn: &mut Txn, command: RenameSnapshot) -> Result<()> {
    let RenameSnapshot { bucket, name, new_name } = command;
    let snapshot = txn.snapshot(bucket, &name)?;
    txn.delete(row::snapshot_name(bucket, &name));
    save(txn, bucket, &Snapshot { name: new_name, schedule: String::new(), ..snapshot })
}

fn save(txn: &mut Txn, bucket: u64, snapshot: &Snapshot) -> Result<()> {
    check_snapshot_name(&snapshot.name)?;
    if txn.get::<()>(&row::snapshot_name(bucket, &snapshot.name))?.is_some() {
        return Err(ErrorKind::AlreadyExists.because(format!("the bucket already has a snapshot {:?}", snapshot.name)));
    }
    txn.put(row::snapshot_name(bucket, &snapshot.name), snapshot);
    txn.put(Table::Snapshots.at(bucket).id(snapshot.epoch), snapshot);
    Ok(())
}

pub fn delete(txn: &mut Txn, bucket: u64, name: &str) -> Result<()> {
    let (mut record, epoch) = (txn.catalog().bucket_by_id(bucket)?.clone(), txn.snapshot(bucket, name)?.epoch);
    txn.delete(row::snapshot_name(bucket, name));
    txn.delete(Table::Snapshots.at(bucket).id(epoch));
    txn.delete(row::top_directory(bucket, epoch));
    let next = txn.first_snapshot_from(bucket, epoch)?;
    if next.is_none() {
        record.newest_snapshot = all(txn, bucket)?.pop();
    }
    // A row that it was the last to see died after it, and no later than the next.
    let end = next.unwrap_or(record.epoch) + 1;
    plan_sweep(txn, Table::HistoryByEpoch.at(bucket), epoch + 1, end);
    if !txn.has_snapshot_in(bucket, 0..epoch)? {
        plan_sweep(txn, Table::ChangeNotes.at(bucket), epoch + 1, end);
        plan_sweep(txn, Table::MovesByEpoch.at(bucket), epoch + 1, end);
    }
    txn.save_bucket(Bucket { snapshot_count: record.snapshot_count - 1, ..record });
    Ok(())
}

fn all(txn: &Txn, bucket: u64) -> Result<Vec<Snapshot>> {
    let rows = txn.scan(&Table::Snapshots.at(bucket), MAX_SNAPSHOTS as usize)?;
    Ok(rows.into_iter().map(|(_, snapshot)| snapshot).collect())
}

fn plan_sweep(txn: &mut Txn, by_epoch: Key, from: u64, end: u64) {
    let sweep = Sweep { from: by_epoch.clone().id(from).0.into(), end: by_epoch.id(end).0.into() };
    let id = txn.new_id();
    txn.put(Table::Sweeps.at(id), &sweep);
}

pub fn sweep_some(txn: &mut Txn) -> Result<()> {
    let mut budget = ROWS_PER_STEP;
    for (job, Sweep { from, end }) in txn.scan(&Table::Sweeps.key(), ROWS_PER_STEP / 10)? {
        let rows = txn.scan_range(Key(from.into())..Key(end.to_vec()), budget)?;
        rows.iter().try_for_each(|(row, _)| sweep_row(txn, row))?;
        budget -= rows.len();
        if let (0, Some((last, _))) = (budget, rows.last()) {
            txn.put(job, &Sweep { from: last.clone().bytes([0]).0.into(), end });
            break;
        }
        txn.delete(job);
    }
    Ok(())
}

fn sweep_row(txn: &mut Txn, row: &Key) -> Result<()> {
    if row.is_in(Table::MovesByEpoch) {
        txn.delete(row::moves(row.number(0), row.number(2)).id(row.number(1)));
    } else if row.is_in(Table::HistoryByEpoch) {
        let (entry_key, died) = EntryKey::of_epoch_row(row);
        let stored = RowVersion::former(txn, &entry_key, died)?;
        if txn.has_snapshot_in(entry_key.bucket, stored.born..died)? {
            return Ok(());
        }
        if !entry_key.is_directory() {
            content::release(txn, stored.decode::<Object>()?.content);
        }
        txn.delete(entry_key.history().id(died));
    }
    txn.delete(row.clone());
    Ok(())
}

/// What tells one copy of an object from another, however their bytes are stored.
fn comparable(copy: Object) -> Object {
    Object { content: 0, appends: 0, ..copy }
}
