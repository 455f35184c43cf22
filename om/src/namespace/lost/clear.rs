//! Clears what was lost to damage, or with disks that were given up. Nothing goes on one witness.

use o3_proto::limits::MAX_LOSSES;
use o3_proto::*;
use prost::Message;

use crate::db::{EntryKey, Key, Rows, Table, Txn, contents_held_by, row};
use crate::namespace::files::writers;
use crate::namespace::keys::versions;
use crate::namespace::{Growth, ResolvedKey, charge_regardless, content, events};

pub fn clear(txn: &mut Txn, ClearLost { losses }: ClearLost) -> Result<LossesCleared> {
    txn.catalog().require_finalized("clearing lost data")?;
    if losses.len() > MAX_LOSSES {
        return Err(ErrorKind::InvalidArgument.because(format!("one command clears {MAX_LOSSES} losses at most")));
    }
    let mut reply = LossesCleared::default();
    for (position, loss) in (0..).zip(&losses) {
        if !(is_lost(txn, loss)? && remove(txn, loss)?) {
            reply.spared.push(position);
        }
    }
    Ok(reply)
}

/// Whether the first content of the path uses the block, and too few disks can have that.
///
/// A disk is ruled out if it has been given up. Or else it must have said twice that it lacks the block: to the caller,
/// and in the log, where its replica is marked as unsound.
fn is_lost(txn: &Txn, loss: &Loss) -> Result<bool> {
    let Some(block) = loss.block else { return Ok(false) };
    for (depth, &id) in loss.path.iter().enumerate() {
        let Content { pieces, .. } = txn.get(&Table::Contents.at(id))?.unwrap_or_default();
        let leads_on = |piece: &Piece| match loss.path.get(depth + 1) {
            Some(&child) => piece.child() == Some(child),
            None => piece.block() == Some(block),
        };
        if !pieces.iter().any(leads_on) {
            return Ok(false);
        }
    }
    let Some(container) = txn.get::<Container>(&Table::Containers.at(block.container))? else { return Ok(false) };
    let mut ruled_out = Vec::new();
    for replica in &container.replicas {
        if (!replica.is_sound() && loss.lacking.contains(&replica.disk))
            || txn.get::<GivenUp>(&Table::GivenUp.at(replica.disk))?.is_some()
        {
            ruled_out.push(replica.disk);
        }
    }
    Ok(container.count_replicas(|replica| !ruled_out.contains(&replica.disk)) < container.read_quorum())
}

/// Returns false, and changes nothing, unless the row still is what was found, and has the first content of the path.
fn remove(txn: &mut Txn, loss: &Loss) -> Result<bool> {
    let Some((Referrer { row, object: id }, top)) = loss.referrer.as_ref().zip(loss.path.first()) else {
        return Ok(false);
    };
    let row = Key(row.to_vec());
    let Some(value) = txn.encoded(&row)? else { return Ok(false) };
    let bucket = row.bucket(&value)?;
    if !contents_held_by(bucket, &row, &value)?.contains(top) || txn.catalog().bucket_by_id(bucket).is_err() {
        return Ok(false);
    }
    let freed = if row.is_in(Table::Writers) {
        writers::abandon(txn, row.number(0))?;
        Growth::default()
    } else if row.is_in(Table::Parts) {
        // The upload stays, so its client can send the part again.
        let part = Part::decode(&*value)?;
        content::release(txn, part.content);
        txn.delete(row);
        Growth::bytes(part.summary().size)
    } else {
        let object = Object::decode(&*value)?;
        let removed = if object.id == *id { remove_version(txn, bucket, &row, &object)? } else { None };
        let Some(freed) = removed else { return Ok(false) };
        freed
    };
    charge_regardless(txn, bucket, -freed).map(|()| true)
}

/// Returns what it counted for, or nothing if it is below a deleted directory, whose rows are about to move.
fn remove_version(txn: &mut Txn, bucket: u64, row: &Key, object: &Object) -> Result<Option<Growth>> {
    if row.is_in(Table::History) {
        let (entry_key, died) = EntryKey::of_history_row(row);
        return remove_from_snapshots(txn, &entry_key, died, object).map(|()| Some(Growth::default()));
    }
    if row.is_in(Table::Versions) {
        let key = row.shifted_text_after(1);
        return versions::erase(txn, ResolvedKey::find(txn, bucket, &key)?, object, events::DELETED).map(Some);
    }
    let (entry_key, epoch) = (EntryKey::of_row(row), txn.catalog().bucket_by_id(bucket)?.epoch);
    let Some(directory) = txn.key_of(bucket, entry_key.parent)? else { return Ok(None) };
    let freed = remove_current(txn, bucket, &(directory + &entry_key.name), object)?;
    remove_from_snapshots(txn, &entry_key, epoch, object).map(|()| Some(freed))
}

/// An older version must not pass for the lost one, so a delete marker hides it.
fn remove_current(txn: &mut Txn, bucket: u64, key: &str, object: &Object) -> Result<Growth> {
    let mut resolved = ResolvedKey::find(txn, bucket, key)?;
    let freed = versions::release_object(txn, bucket, object)?;
    events::emit(txn, bucket, key, events::DELETED, Some(object))?;
    let older = txn.scan_from::<Object>(&row::versions(bucket, key), row::version(bucket, key, object.id), 1)?;
    if older.first().is_some_and(|(_, next)| !next.is_delete_marker) {
        // Even while versioning is suspended it gets an id, or it would take the place of a sound null version.
        resolved.versioning = Versioning::Enabled;
        let marker = versions::add_marker(txn, &resolved)?;
        events::emit(txn, bucket, key, &format!("{}MarkerCreated", events::DELETED), Some(&marker))?;
    }
    resolved.remove(txn).map(|()| freed)
}

/// The notes for diffs stay: one of a row that neither side has is passed over.
fn remove_from_snapshots(txn: &mut Txn, entry_key: &EntryKey, died: u64, object: &Object) -> Result<()> {
    let row = entry_key.history().id(died);
    if txn.get::<Object>(&row)?.is_some_and(|former| former == *object) {
        content::release(txn, object.content);
        txn.delete(row);
        txn.delete(entry_key.in_epoch(Table::HistoryByEpoch, died));
    }
    Ok(())
}
