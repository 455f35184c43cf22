//! Joins and cuts contents by sharing their pieces, so that no stored byte is rewritten.

use o3_proto::piece::Source;
use o3_proto::*;

use super::{EMPTY, alive, insert, release, share_pieces};
use crate::db::Txn;

/// This many appended pieces of one level become one piece of the next. So an append and a seek are both logarithmic.
const FAN_OUT: usize = 8;
/// A content with more pieces becomes a single piece of the joined one.
const MAX_COPIED_PIECES: usize = 64;
const MAX_CUT_DEPTH: usize = 256;

/// Takes over a reference to each of two contents, which are given with their lengths.
pub fn join(txn: &mut Txn, (head, head_length): (u64, u64), (tail, tail_length): (u64, u64)) -> Result<u64> {
    if head_length == 0 || tail_length == 0 {
        let (kept, dropped) = if tail_length == 0 { (head, tail) } else { (tail, head) };
        release(txn, dropped);
        return Ok(kept);
    }
    let Content { mut pieces, has_parts, .. } = alive(txn, head)?;
    if has_parts || pieces.len() > MAX_COPIED_PIECES {
        pieces = vec![Piece::new(head_length, Source::Content(head))];
    } else {
        share_pieces(txn, &pieces)?;
        release(txn, head);
    }
    pieces.push(Piece::new(tail_length, Source::Content(tail)));
    while let Some(last) = pieces.last_chunk::<FAN_OUT>()
        && last.iter().all(|piece| piece.level == last[0].level)
    {
        let (length, level) = (last.iter().map(|piece| piece.length).sum(), last[0].level + 1);
        let gathered = insert(txn, pieces.split_off(pieces.len() - FAN_OUT), false);
        pieces.push(Piece { level, ..Piece::new(length, Source::Content(gathered)) });
    }
    Ok(insert(txn, pieces, false))
}

/// Takes over a reference to a content, and gives one to its first `length` bytes.
pub fn cut(txn: &mut Txn, whole: u64, length: u64) -> Result<u64> {
    let (mut kept, mut wanted, mut inside) = (Vec::new(), length, whole);
    for _ in 0..MAX_CUT_DEPTH {
        if wanted == 0 {
            share_pieces(txn, &kept)?;
            release(txn, whole);
            return Ok(if kept.is_empty() { EMPTY } else { insert(txn, kept, false) });
        }
        for mut piece in alive(txn, inside)?.pieces {
            if piece.length > wanted {
                let stored_length = piece.stored_length();
                match &mut piece.source {
                    Some(Source::Content(child)) => {
                        inside = *child;
                        break;
                    }
                    Some(Source::Block(_)) => piece.block_length = stored_length,
                    Some(Source::Inline(bytes)) if piece.encryption.is_none() => bytes.truncate(wanted as usize),
                    _ => {}
                }
                piece.length = wanted;
            }
            wanted -= piece.length;
            kept.push(piece);
            if wanted == 0 {
                break;
            }
        }
    }
    Err(ErrorKind::Unsupported.because("the file has been joined too many times to be cut there: copy its start"))
}
