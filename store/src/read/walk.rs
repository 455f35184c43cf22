//! Goes through a content's pieces, and those of the contents within it, a step at a time.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use o3_om::Pin;
use o3_proto::piece::Source;
use o3_proto::{Error, ErrorKind, GetContent, Piece, Result};

use super::{Block, read_inline};
use crate::encryption::{Cipher, stored_range};
use crate::node::Node;

pub struct Walk {
    node: Arc<Node>,
    _pin: Pin,
    cipher: Cipher,
    /// These come before all that the fields below describe.
    ready: std::vec::IntoIter<Bytes>,
    /// The contents that it is in, the innermost last.
    levels: Vec<Level>,
    /// From the start of the next piece.
    skip: u64,
    remaining: u64,
}

struct Level {
    content: u64,
    pieces: Vec<Piece>,
    next: usize,
}

impl Walk {
    pub fn new(node: Arc<Node>, pin: Pin, content: u64, pieces: Vec<Piece>, range: Range<u64>, cipher: Cipher) -> Self {
        let (levels, remaining) = (vec![Level { content, pieces, next: 0 }], range.end - range.start);
        Self { node, _pin: pin, cipher, ready: Default::default(), levels, skip: range.start, remaining }
    }

    pub async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        loop {
            if let Some(bytes) = self.ready.next() {
                return Ok(Some((bytes, self)));
            }
            if self.remaining == 0 {
                return Ok(None);
            }
            self.advance().await?;
        }
    }

    /// Leaves a content, passes a piece, enters one, or reads from one.
    async fn advance(&mut self) -> Result<()> {
        let short = || ErrorKind::Internal.because("the content is shorter than its object");
        let level = self.levels.last_mut().ok_or_else(short)?;
        let Some(piece) = level.pieces.get(level.next) else {
            self.levels.pop();
            return Ok(());
        };
        if self.skip >= piece.length {
            self.skip -= piece.length;
            level.next += 1;
            return Ok(());
        }
        let wanted = self.skip as usize..piece.length.min(self.skip + self.remaining) as usize;
        let parts = match &piece.source {
            Some(Source::Inline(bytes)) => vec![read_inline(piece, bytes, wanted, &self.cipher)?],
            &Some(Source::Content(content)) => {
                let pieces = Box::pin(self.node.namespace.ask_settled(GetContent { content })).await?.pieces;
                level.next += 1;
                self.levels.push(Level { content, pieces, next: 0 });
                return Ok(());
            }
            _ => match read_step(&self.node, piece, wanted, &self.cipher).await {
                Ok(parts) => parts,
                Err(failure) => return Box::pin(level.follow_move(&self.node, failure)).await,
            },
        };
        let length: u64 = parts.iter().map(|part| part.len() as u64).sum();
        (self.skip, self.remaining, self.ready) = (self.skip + length, self.remaining - length, parts.into_iter());
        Ok(())
    }
}

impl Level {
    /// A conversion may have moved the next block. If not, the failure stands.
    async fn follow_move(&mut self, node: &Node, failure: Error) -> Result<()> {
        match async { node.namespace.read().await?.ask(GetContent { content: self.content }).await }.await {
            Ok(now) if now.pieces.get(self.next) != self.pieces.get(self.next) => {
                self.pieces = now.pieces;
                Ok(())
            }
            _ => Err(failure),
        }
    }
}

/// The start of what is wanted of a block, decrypted.
async fn read_step(node: &Arc<Node>, piece: &Piece, mut wanted: Range<usize>, cipher: &Cipher) -> Result<Vec<Bytes>> {
    let mut block = Block::of(node, piece).await?;
    let end = wanted.end.min((wanted.start + 1).next_multiple_of(cipher.capacity(block.step_bytes())));
    let more_bytes = std::mem::replace(&mut wanted.end, end) - end;
    let Some(key) = cipher.key_of(piece.seal.as_ref())? else { return block.read(wanted, more_bytes).await };

    let stored = stored_range(&wanted, block.length);
    let open = |stored| key.open(stored, wanted.clone()).collect::<Result<Vec<_>>>();
    // Tags check the bytes too, so checksums are needed only to find a damaged copy and pass it over.
    if let Some(Ok(segments)) = block.peek(stored.clone()).map(open) {
        return Ok(segments);
    }
    let mut parts = block.read(stored, more_bytes).await?;
    open(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
}
