//! Remembers the outcomes of requests that clients may send again, through any node.

use bytes::Bytes;
use o3_proto::{Command, ErrorKind, Outcome, Piece, RequestId, Result};

use crate::cluster::Caller;
use crate::db::{Rows, Table, Txn, row};
use crate::namespace::content;

/// A client retries for less than this, by a clock that a signature holds to within 15 minutes of ours.
pub const REQUEST_MEMORY_MS: u64 = 20 * 60_000;
const ROWS_PER_STEP: usize = 2000;

pub fn once(
    txn: &mut Txn,
    caller: Caller,
    command: Command,
    request: &RequestId,
    apply: impl FnOnce(&mut Txn, Command) -> Result<Bytes>,
) -> Result<Bytes> {
    if request.issued_ms.abs_diff(txn.now_ms()) > REQUEST_MEMORY_MS {
        let why = "the request id's time is more than 20 minutes from the server's";
        return Err(ErrorKind::InvalidArgument.because(why));
    }
    let row = row::request(request);
    if let Some(outcome) = txn.get::<Outcome>(&row)? {
        let pages = command.draft().iter().flat_map(|draft| &draft.pieces).filter_map(Piece::child).collect();
        content::atomically(txn, |txn| content::discard_pages(txn, caller, pages))?;
        return outcome.into_result();
    }
    let result = apply(txn, command);
    if !result.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Raced | ErrorKind::Unavailable)) {
        txn.put(row, &Outcome::from(result.clone()));
    }
    result
}

pub fn forget_old(txn: &mut Txn) -> Result<()> {
    let oldest_kept = Table::Requests.at(txn.now_ms().saturating_sub(REQUEST_MEMORY_MS));
    let rows = txn.scan::<()>(&Table::Requests.key(), ROWS_PER_STEP)?;
    rows.into_iter().take_while(|(row, ())| *row < oldest_kept).for_each(|(row, ())| txn.delete(row));
    Ok(())
}
