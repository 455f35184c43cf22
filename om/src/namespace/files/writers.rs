//! Opens and closes the one writer of a file, and takes the bytes that it sends in any order.

use o3_proto::limits::MAX_CHUNKS_AHEAD;
use o3_proto::*;

use super::{edits, paths};
use crate::cluster::Caller;
use crate::db::{Rows, Table, Txn};
use crate::namespace::{Growth, ResolvedKey, charge, charge_regardless, content, leases};

/// A writer that is silent for this long has its file closed, even if no one else wants it.
pub const WRITER_IDLE_LIMIT_MS: u64 = 20 * 60_000;

pub fn open(txn: &mut Txn, command: OpenWriter) -> Result<Opened> {
    let file = command.file.unwrap_or_default();
    let Target { bucket, key: path, .. } = file.target.clone().unwrap_or_default();
    let hidden = !command.append && (command.hidden || txn.catalog().bucket_by_id(bucket)?.keeps_versions());
    let id = txn.new_id();
    let empty = Object { summary: Some(Summary::of_no_bytes()), writer: id, ..Object::default() };
    let mut writer = FileWriter { id, bucket, user: command.user, renewed_ms: txn.now_ms(), ..FileWriter::default() };
    let object = if command.append {
        let (resolved, object) = edits::editable(txn, bucket, &path)?;
        if object.encryption().is_some_and(|encryption| encryption.kind() == EncryptionKind::Customer) {
            return Err(ErrorKind::InvalidArgument.because(format!("{path:?} is encrypted with a customer's key")));
        }
        resolved.put(txn, Object { writer: id, ..object })?
    } else if hidden {
        edits::resolve_new(txn, &file)?;
        let Target { owner, properties, .. } = file.target.clone().unwrap_or_default();
        let (attributes, modified_ms) = (file.attributes.clone(), txn.now_ms());
        let object = Object { id, owner, properties, attributes, modified_ms, ..empty };
        (writer.destination, writer.unpublished) = (Some(file), Some(object.clone()));
        object
    } else {
        edits::publish(txn, file, empty, Growth::default())?
    };
    let (encryption, summary) = (object.encryption().cloned(), summary_to_fold(&object));
    txn.put(Table::Writers.at(id), &FileWriter { path, object: object.id, encryption, summary, ..writer });
    Ok(Opened { writer: id, hidden, entry: Some(object.into()) })
}

fn summary_to_fold(file: &Object) -> Option<Summary> {
    file.summary.as_ref().filter(|summary| summary.encrypted.is_some()).cloned()
}

pub fn write(txn: &mut Txn, caller: Caller, command: WriteFile) -> Result<Entry> {
    let mut writer = txn.writer(command.writer)?;
    let content = content::adopt(txn, caller, command.draft.unwrap_or_default())?;
    let chunk = Chunk { offset: command.offset, summary: command.summary, content };
    let (bucket, close_at) = (writer.bucket, command.close.then(|| end_of(&chunk)));

    if let Some(mut object) = writer.unpublished.take() {
        take_in(txn, &mut writer, &mut object, chunk, close_at)?;
        if command.close {
            let prepaid = Growth::bytes(object.summary().size);
            txn.delete(Table::Writers.at(writer.id));
            let destination = writer.destination.unwrap_or_default();
            return match edits::publish(txn, destination, Object { writer: 0, ..object }, prepaid) {
                // The ETags were compared when the writer was opened, and cannot be again.
                Err(error) if error == Conditions::outdated() => Err(ErrorKind::PreconditionFailed.because(error)),
                published => published.map(Entry::from),
            };
        }
        txn.put(Table::Writers.at(writer.id), &FileWriter { unpublished: Some(object.clone()), ..writer });
        return Ok(object.into());
    }

    let key = txn.key_of(bucket, writer.object)?.ok_or_else(lease_lost)?;
    let resolved = ResolvedKey::find(txn, bucket, &key)?;
    let mut object = resolved.current.clone().ok_or_else(lease_lost)?;
    if chunk.summary().size > 0 {
        paths::check_unversioned(&resolved, "add to a file")?;
    }
    take_in(txn, &mut writer, &mut object, chunk, close_at)?;
    txn.put(Table::Writers.at(writer.id), &writer);
    Ok(if command.close { close(txn, resolved, object)? } else { resolved.put(txn, object)? }.into())
}

/// Sets a chunk aside, and then adds to the object all that follows on from its end.
fn take_in(
    txn: &mut Txn,
    writer: &mut FileWriter,
    object: &mut Object,
    mut chunk: Chunk,
    close_at: Option<u64>,
) -> Result<()> {
    writer.renewed_ms = txn.now_ms();
    edits::fold_before(object, &mut chunk);
    let is_repeat = |other: &Chunk| (other.offset, end_of(other)) == (chunk.offset, end_of(&chunk));
    if chunk.summary().size == 0 || end_of(&chunk) <= object.summary().size || writer.ahead.iter().any(is_repeat) {
        content::release(txn, chunk.content);
    } else {
        charge(txn, writer.bucket, Growth::bytes(chunk.summary().size))?;
        writer.ahead.push(chunk);
    }
    while let Some(next) = writer.ahead.iter().position(|chunk| chunk.offset == object.summary().size) {
        edits::extend(txn, object, writer.ahead.swap_remove(next))?;
    }
    object.summary().check_runs()?;
    writer.summary = summary_to_fold(object);
    let size = object.summary().size;
    let fault = if writer.ahead.iter().any(|chunk| chunk.offset < size) {
        "two writes overlap"
    } else if writer.ahead.len() > MAX_CHUNKS_AHEAD {
        "too many writes are ahead of the file's end"
    } else if close_at.is_some_and(|end| end != size || !writer.ahead.is_empty()) {
        "a file is closed at its end, once all earlier writes have been answered"
    } else {
        return Ok(());
    };
    Err(ErrorKind::WrongOffset.because(format!("{fault}: the file has {size} bytes")))
}

fn end_of(chunk: &Chunk) -> u64 {
    chunk.offset.saturating_add(chunk.summary().size)
}

fn close(txn: &mut Txn, resolved: ResolvedKey, file: Object) -> Result<Object> {
    leases::fence(txn, resolved.bucket, &file)?;
    edits::save(txn, resolved, Object { writer: 0, ..file })
}

pub fn abandon(txn: &mut Txn, id: u64) -> Result<()> {
    let Some(writer) = txn.get::<FileWriter>(&Table::Writers.at(id))? else { return Ok(()) };
    if let Some(object) = &writer.unpublished {
        content::release(txn, object.content);
        charge_regardless(txn, writer.bucket, -Growth::bytes(object.summary().size))?;
        leases::end(txn, writer)?;
    } else if let Some(key) = txn.key_of(writer.bucket, writer.object)? {
        let resolved = ResolvedKey::find(txn, writer.bucket, &key)?;
        let file = resolved.current.clone().ok_or_else(lease_lost)?;
        close(txn, resolved, file)?;
    }
    // If its file is below a deleted directory, it ends when that is cleared.
    Ok(())
}

pub fn recover(txn: &mut Txn, command: RecoverLease) -> Result<()> {
    let (resolved, file) = paths::file(txn, command.bucket, &command.path)?;
    if file.writer != 0 {
        close(txn, resolved, file)?;
    }
    Ok(())
}

pub fn close_idle(txn: &mut Txn, command: CloseIdleWriters) -> Result<()> {
    for id in command.writers {
        let writer = txn.get::<FileWriter>(&Table::Writers.at(id))?;
        if writer.is_some_and(|writer| writer.renewed_ms + WRITER_IDLE_LIMIT_MS < txn.now_ms()) {
            abandon(txn, id)?;
        }
    }
    Ok(())
}
