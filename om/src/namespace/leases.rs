//! The lease of a file's writer. Whatever replaces or deletes a file ends it, and so fences the writer.

use o3_proto::limits::WRITER_LEASE_MS;
use o3_proto::{ErrorKind, FileWriter, Object, Result};

use super::content;
use super::quotas::{Growth, charge_regardless};
use crate::db::{Rows, Table, Txn, row};

/// Refuses a file whose writer still has its lease.
pub fn check_lapsed(txn: &Txn, file: &Object, path: &str) -> Result<()> {
    if file.writer == 0 {
        return Ok(());
    }
    let FileWriter { user, renewed_ms, .. } = txn.writer(file.writer)?;
    if renewed_ms + WRITER_LEASE_MS <= txn.now_ms() {
        return Ok(());
    }
    Err(ErrorKind::Busy.because(format!("{path:?} is being written by {user}: wait, or recover its lease")))
}

/// Ends the lease of a file's writer, if it has one. The caller clears the mark in the file's row.
pub fn fence(txn: &mut Txn, bucket: u64, file: &Object) -> Result<()> {
    if file.writer == 0 {
        return Ok(());
    }
    txn.delete(row::location(bucket, file.id));
    txn.get(&Table::Writers.at(file.writer))?.map_or(Ok(()), |writer| end(txn, writer))
}

pub fn end(txn: &mut Txn, writer: FileWriter) -> Result<()> {
    txn.delete(Table::Writers.at(writer.id));
    for chunk in &writer.ahead {
        content::release(txn, chunk.content);
        charge_regardless(txn, writer.bucket, -Growth::bytes(chunk.summary().size))?;
    }
    Ok(())
}
