//! A range of an object, as a stream.

use std::collections::BTreeSet;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use o3_om::ReadView;
use o3_proto::piece::Source;
use o3_proto::{BlockId, FoundObject, GetContainer, GetContent, Piece, Replica, Result};

use super::walk::{Walk, read_inline};
use crate::cluster::Cluster;
use crate::encryption::Cipher;

/// Gives verified bytes, or an error.
pub struct Reader(Kind);

enum Kind {
    Inline(Option<Result<Bytes>>),
    Blocks(BoxStream<'static, Result<Bytes>>),
}

impl Reader {
    pub(crate) fn new(
        cluster: &Arc<Cluster>,
        reading: &ReadView,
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
                let content = found.object.as_ref().map_or(0, |object| object.content);
                let walk = Walk::new(cluster.clone(), reading.pin(content), content, pieces.to_vec(), range, cipher);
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

pub async fn locate(reading: &ReadView, found: &FoundObject, mut offset: u64) -> Result<Vec<u64>> {
    let mut pieces = found.content.clone().unwrap_or_default().pieces.into_iter();
    while let Some(piece) = pieces.next() {
        match piece.source {
            _ if offset >= piece.length => offset -= piece.length,
            Some(Source::Content(content)) => pieces = reading.ask(GetContent { content }).await?.pieces.into_iter(),
            Some(Source::Block(BlockId { container, .. })) => {
                let replicas = reading.ask(GetContainer { container, offset: None }).await?.replicas;
                let nodes: BTreeSet<_> =
                    replicas.iter().filter(|replica| replica.is_sound()).map(Replica::node).collect();
                return Ok(nodes.into_iter().collect());
            }
            _ => break,
        }
    }
    Ok(Vec::new())
}
