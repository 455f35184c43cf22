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
use o3_proto::{ErrorKind, FoundObject, GetContent, Piece, ReadBlock, Result};

use crate::node::Node;

/// Small enough to stay in the processor's cache between the read, the checksum and the socket.
const LOCAL_STEP_BYTES: u64 = 256 << 10;
const REMOTE_STEP_BYTES: u64 = 1 << 20;

/// Gives verified bytes, or an error.
pub struct Reader(Kind);

enum Kind {
    Inline(Option<Bytes>),
    Blocks(BoxStream<'static, Result<Bytes>>),
}

impl Reader {
    pub(crate) fn new(node: &Arc<Node>, reading: &Reading, found: &FoundObject, range: Range<u64>) -> Self {
        let pieces = found.content.as_ref().map_or(&[][..], |content| &content.pieces);
        Self(match pieces {
            _ if range.is_empty() => Kind::Inline(None),
            [Piece { source: Some(Source::Inline(bytes)), length, .. }] if range.end <= *length => {
                Kind::Inline(Some(bytes.slice(range.start as usize..range.end as usize)))
            }
            _ => {
                let walk = Walk {
                    node: node.clone(),
                    _pin: reading.pin(found.object.as_ref().map_or(0, |object| object.content)),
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
            Kind::Inline(bytes) => Poll::Ready(bytes.take().map(Ok)),
            Kind::Blocks(blocks) => blocks.poll_next_unpin(context),
        }
    }
}

struct Walk {
    node: Arc<Node>,
    _pin: o3_om::Pin,
    /// The pieces that are left, last first.
    ahead: Vec<Piece>,
    /// From the start of the next piece.
    skip: u64,
    remaining: u64,
    step: u64,
}

impl Walk {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        while self.remaining > 0 {
            let piece = self
                .ahead
                .pop()
                .ok_or_else(|| ErrorKind::Internal.because("the content is shorter than its object"))?;
            if self.skip >= piece.length {
                self.skip -= piece.length;
                continue;
            }
            let wanted = self.skip..piece.length.min(self.skip + self.remaining);
            let bytes = match &piece.source {
                Some(Source::Inline(bytes)) => bytes.slice(wanted.start as usize..wanted.end as usize),
                Some(Source::Block(block)) => {
                    let end = wanted.end.min((wanted.start + 1).next_multiple_of(self.step));
                    let request = ReadBlock {
                        block: Some(*block),
                        block_length: piece.stored_length(),
                        start: wanted.start as u32,
                        end: end as u32,
                    };
                    self.read_block(request, wanted.end - end).await?
                }
                Some(Source::Content(child)) => {
                    let child = Box::pin(self.node.namespace.ask_settled(GetContent { content: *child })).await?;
                    self.ahead.extend(child.pieces.into_iter().rev());
                    continue;
                }
                None => return Err(ErrorKind::Internal.because("the content is of a later release")),
            };
            self.skip += bytes.len() as u64;
            self.remaining -= bytes.len() as u64;
            self.ahead.push(piece);
            return Ok(Some((bytes, self)));
        }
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
