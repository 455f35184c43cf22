//! A download: walks a content's pieces, and reads each block's share of the range.

mod failover;

use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use o3_om::Reading;
use o3_proto::piece::Source;
use o3_proto::{BlockId, ErrorKind, FoundObject, GetContainer, GetContent, Piece, ReadBlock, Result};

use crate::encryption::{Cipher, stored_range};
use crate::node::Node;

/// Small enough to stay in the processor's cache between the read, the checksum and the socket.
const LOCAL_STEP_BYTES: usize = 256 << 10;
const REMOTE_STEP_BYTES: usize = 1 << 20;

/// Gives verified bytes, or an error.
pub struct Reader(Kind);

enum Kind {
    Inline(Option<Result<Bytes>>),
    Blocks(BoxStream<'static, Result<Bytes>>),
}

impl Reader {
    pub(crate) fn new(
        node: &Arc<Node>,
        reading: &Reading,
        found: &FoundObject,
        range: Range<u64>,
        cipher: Cipher,
    ) -> Self {
        let pieces = found.content.as_ref().map_or(&[][..], |content| &content.pieces);
        Self(match pieces {
            _ if range.is_empty() => Kind::Inline(None),
            [piece @ Piece { source: Some(Source::Inline(bytes)), .. }] if range.end <= piece.length => {
                Kind::Inline(Some(read_inline(piece, bytes, range.start as usize..range.end as usize, &cipher)))
            }
            _ => {
                let walk = Walk {
                    node: node.clone(),
                    _pin: reading.pin(found.object.as_ref().map_or(0, |object| object.content)),
                    cipher,
                    decrypted: Default::default(),
                    ahead: pieces.iter().rev().cloned().collect(),
                    skip: range.start,
                    remaining: range.end - range.start,
                    step: LOCAL_STEP_BYTES,
                };
                Kind::Blocks(stream::try_unfold(walk, Walk::next).boxed())
            }
        })
    }
}

impl Stream for Reader {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match &mut self.0 {
            Kind::Inline(bytes) => Poll::Ready(bytes.take()),
            Kind::Blocks(blocks) => blocks.poll_next_unpin(context),
        }
    }
}

struct Walk {
    node: Arc<Node>,
    _pin: o3_om::Pin,
    cipher: Cipher,
    /// These come before all that the fields below describe.
    decrypted: std::vec::IntoIter<Bytes>,
    /// The pieces that are left, last first.
    ahead: Vec<Piece>,
    /// From the start of the next piece.
    skip: u64,
    remaining: u64,
    step: usize,
}

impl Walk {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        loop {
            if let Some(bytes) = self.decrypted.next() {
                return Ok(Some((bytes, self)));
            }
            if self.remaining == 0 {
                return Ok(None);
            }
            if let Some(bytes) = self.advance().await? {
                return Ok(Some((bytes, self)));
            }
        }
    }

    /// Passes a piece, enters one, or reads from one. What it decrypts is left in `decrypted`.
    async fn advance(&mut self) -> Result<Option<Bytes>> {
        let piece =
            self.ahead.pop().ok_or_else(|| ErrorKind::Internal.because("the content is shorter than its object"))?;
        if self.skip >= piece.length {
            self.skip -= piece.length;
            return Ok(None);
        }
        let mut wanted = self.skip as usize..piece.length.min(self.skip + self.remaining) as usize;
        let bytes = match &piece.source {
            Some(Source::Inline(bytes)) => Some(read_inline(&piece, bytes, wanted.clone(), &self.cipher)?),
            Some(Source::Block(block)) => {
                let end = wanted.end.min((wanted.start + 1).next_multiple_of(self.cipher.capacity(self.step)));
                let more_bytes = std::mem::replace(&mut wanted.end, end) - end;
                self.read_piece(&piece, *block, wanted.clone(), more_bytes as u64).await?
            }
            Some(Source::Content(child)) => {
                let child = Box::pin(self.node.namespace.ask_settled(GetContent { content: *child })).await?;
                self.ahead.extend(child.pieces.into_iter().rev());
                return Ok(None);
            }
            None => return Err(ErrorKind::Internal.because("the content is of a later release")),
        };
        self.skip += wanted.len() as u64;
        self.remaining -= wanted.len() as u64;
        self.ahead.push(piece);
        Ok(bytes)
    }

    async fn read_piece(
        &mut self,
        piece: &Piece,
        block: BlockId,
        wanted: Range<usize>,
        more_bytes: u64,
    ) -> Result<Option<Bytes>> {
        let (key, block_length) = (self.cipher.key_of(piece.seal.as_ref())?, piece.stored_length());
        let stored = if key.is_some() { stored_range(&wanted, block_length as usize) } else { wanted.clone() };
        let request =
            ReadBlock { block: Some(block), block_length, start: stored.start as u32, end: stored.end as u32 };
        let Some(key) = key else { return self.read_block(request, more_bytes).await.map(Some) };
        let open = |stored| key.open(stored, wanted.clone()).collect::<Result<Vec<_>>>();
        // Tags check the bytes too, so checksums are needed only to find a damaged copy and pass it over.
        self.decrypted = match self.node.datanode.peek(request).map(open) {
            Some(Ok(segments)) => segments.into_iter(),
            _ => open(self.read_block(request, more_bytes).await?)?.into_iter(),
        };
        Ok(None)
    }

    /// A record names its block, so a local copy that passes its checks is right, whatever om says of the slot.
    async fn read_block(&mut self, request: ReadBlock, more_bytes: u64) -> Result<Bytes> {
        let local = self.node.datanode.read(request, more_bytes).await;
        self.step = if local.is_ok() { LOCAL_STEP_BYTES } else { REMOTE_STEP_BYTES };
        match local {
            Ok(bytes) => Ok(bytes),
            Err(failure) => Box::pin(self.node.read_elsewhere(request, failure)).await,
        }
    }
}

fn read_inline(piece: &Piece, stored: &Bytes, wanted: Range<usize>, cipher: &Cipher) -> Result<Bytes> {
    match cipher.key_of(piece.seal.as_ref())? {
        // Inline bytes are one segment.
        Some(key) => key.open(stored.clone(), wanted).next().unwrap_or(Ok(Bytes::new())),
        None => Ok(stored.slice(wanted)),
    }
}

pub async fn locate(reading: &Reading, found: &FoundObject, mut offset: u64) -> Result<Vec<u64>> {
    let mut pieces = found.content.clone().unwrap_or_default().pieces.into_iter();
    while let Some(piece) = pieces.next() {
        match piece.source {
            _ if offset >= piece.length => offset -= piece.length,
            Some(Source::Content(content)) => pieces = reading.ask(GetContent { content }).await?.pieces.into_iter(),
            Some(Source::Block(BlockId { container, .. })) => {
                let slots = reading.ask(GetContainer { container }).await?.slots;
                return Ok(slots.iter().filter(|slot| slot.is_sound()).map(|slot| slot.node).collect());
            }
            _ => break,
        }
    }
    Ok(Vec::new())
}
