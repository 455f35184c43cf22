//! Writes blocks again under another scheme. Their stored bytes are copied as they are, so no key is needed.

use std::sync::Arc;

use o3_datanode::RecordBuffer;
use o3_proto::{Bucket, Piece, Result};

use super::Written;
use super::filling::Shape;
use super::written::Uncommitted;
use crate::node::Node;
use crate::read::Block;

/// The draft has a block for each piece's, in order.
pub async fn rewrite_blocks(node: &Arc<Node>, bucket: &Bucket, pieces: &[Piece]) -> Result<Written> {
    let mut blocks = Uncommitted::new(node.clone(), bucket);
    for piece in pieces {
        let rewrite = async {
            let old = Block::of(node, piece).await?;
            let (length, mut buffer) = (old.length, RecordBuffer::new(old.length));
            let fetches = old.read_ahead(0..length);
            Block { fetches: &fetches, ..old }.read(0..length).await?.iter().for_each(|part| buffer.extend(part));
            let ticket = node.allocate(bucket.scheme, length).await?;
            let record = buffer.finish(ticket.id, 0);
            node.store_block(ticket, record, Shape::plain(length)).await
        };
        blocks.add(node.pace.politely(rewrite).await?);
    }
    Ok(Written::of_blocks(blocks))
}
