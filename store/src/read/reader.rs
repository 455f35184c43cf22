//! A range of an object, as a stream.

use std::collections::BTreeSet;
use std::ops::Range;
use std::option;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::Either;
use futures::stream::{self, BoxStream};
use o3_om::ReadView;
use o3_proto::piece::Source;
use o3_proto::{BlockId, FoundObject, GetContainer, GetContent, Piece, Replica, Result};

use super::walk::{Level, Walk, read_inline};
use crate::cluster::Cluster;
use crate::encryption::Cipher;

/// Gives verified bytes, or an error. Inline bytes need no allocation.
pub type Reader = Either<stream::Iter<option::IntoIter<Result<Bytes>>>, BoxStream<'static, Result<Bytes>>>;

pub fn open(cluster: &Arc<Cluster>, view: &ReadView, found: &FoundObject, range: Range<u64>, cipher: Cipher) -> Reader {
    let pieces = found.content.as_ref().map_or(&[][..], |content| &content.pieces);
    match pieces {
        _ if range.is_empty() => stream::iter(None).left_stream(),
        [piece @ Piece { source: Some(Source::Inline(bytes)), .. }] if range.end <= piece.length => {
            let bytes = read_inline(piece, bytes, range.start as usize..range.end as usize, &cipher);
            stream::iter(Some(bytes)).left_stream()
        }
        _ => {
            let content = found.object.as_ref().map_or(0, |object| object.content);
            let walk =
                Walk::new(cluster.clone(), view.pin(content), Level::new(content, pieces.to_vec()), range, cipher);
            stream::try_unfold(walk, Walk::next).boxed().right_stream()
        }
    }
}

pub async fn locate(view: &ReadView, found: &FoundObject, mut offset: u64) -> Result<Vec<u64>> {
    let mut pieces = found.content.clone().unwrap_or_default().pieces.into_iter();
    while let Some(piece) = pieces.next() {
        match piece.source {
            _ if offset >= piece.length => offset -= piece.length,
            Some(Source::Content(content)) => pieces = view.ask(GetContent { content }).await?.pieces.into_iter(),
            Some(Source::Block(BlockId { container, .. })) => {
                let replicas = view.ask(GetContainer { container, offset: None }).await?.replicas;
                let nodes = replicas.iter().filter(|replica| replica.is_sound()).map(Replica::node);
                return Ok(BTreeSet::from_iter(nodes).into_iter().collect());
            }
            _ => break,
        }
    }
    Ok(Vec::new())
}
