//! A bucket's change of scheme, and the moves by which its blocks follow. Each move is whole or not at all.

use o3_proto::*;

use crate::cluster::{Caller, blocks};
use crate::db::{Key, Rows, Table, Txn, contents_held_by};
use crate::namespace::{buckets, content};

pub fn set_scheme(txn: &mut Txn, SetScheme { bucket, scheme }: SetScheme) -> Result<()> {
    let bucket = txn.catalog().bucket_by_id(bucket)?.clone();
    let (scheme_revision, conversion) = (bucket.scheme_revision + 1, txn.index());
    buckets::save(txn, Bucket { scheme, scheme_revision, conversion, ..bucket })
}

pub fn finish(txn: &mut Txn, command: FinishConversion) -> Result<()> {
    let bucket = txn.catalog().bucket_by_id(command.bucket)?;
    if bucket.conversion == command.conversion {
        txn.save_bucket(Bucket { conversion: 0, ..bucket.clone() });
    }
    Ok(())
}

/// The content keeps its id, so its copies, versions and snapshots all follow. A reader that misses a block asks again.
pub fn move_blocks(txn: &mut Txn, caller: Caller, command: MoveBlocks) -> Result<()> {
    let (batch, draft) = (command.batch.unwrap_or_default(), command.draft.unwrap_or_default());
    let (id, written_for) = (batch.path.last().copied().unwrap_or_default(), draft.written_for.unwrap_or_default());
    let (mut content, mut weakens) = (content::alive(txn, id)?, false);
    if batch.pieces.len() != draft.pieces.len() {
        return Err(ErrorKind::InvalidArgument.because("each block that moves needs one new block"));
    }
    for (old, new) in batch.pieces.iter().zip(&draft.pieces) {
        let piece = content.pieces.iter_mut().find(|piece| *piece == old);
        piece.ok_or_else(|| ErrorKind::Raced.because("the block has moved"))?.source = new.source.clone();
        weakens |= parity_of(txn, new)? < parity_of(txn, old)?;
    }
    if weakens && !is_alone(txn, written_for.bucket, &batch)? {
        return Err(ErrorKind::Raced.because("the content is now shared, and must stay as durable as it is"));
    }
    blocks::commit(txn, caller, &draft)?;
    blocks::free(txn, &batch.pieces)?;
    txn.put(Table::Contents.at(id), &content);
    content::note_scheme(txn, written_for);
    Ok(())
}

fn parity_of(txn: &Txn, piece: &Piece) -> Result<u32> {
    let container: Option<Container> = txn.get(&Table::Containers.at(piece.block().unwrap_or_default().container))?;
    Ok(container.unwrap_or_default().scheme().parity())
}

/// Whether the blocks' row is still the only way to it.
fn is_alone(txn: &Txn, bucket: u64, batch: &UnconvertedBlocks) -> Result<bool> {
    let row = Key(batch.row.to_vec());
    let held = txn.encoded(&row)?.map(|value| contents_held_by(bucket, &row, &value)).transpose()?;
    let is_held = held.zip(batch.path.first()).is_some_and(|(held, top)| held.contains(top));
    batch.path.iter().try_fold(is_held, |alone, &id| Ok(alone && content::alive(txn, id)?.references == 1))
}
