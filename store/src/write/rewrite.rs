//! Writes blocks again under another scheme. Their stored bytes are copied as they are, so no key is needed.

use std::sync::Arc;

use o3_datanode::RecordBuffer;
use o3_proto::{Bucket, Piece, Result};

use super::fan_out::store_block;
use super::uploader::Uploader;
use super::written::{Uncommitted, Written};
use crate::read::Block;

pub async fn rewrite_blocks(uploader: &Arc<Uploader>, bucket: &Bucket, pieces: &[Piece]) -> Result<Written> {
    let mut uncommitted = Uncommitted::new(uploader.clone(), bucket);
    for piece in pieces {
        let rewrite = async {
            let old = Block::of(&uploader.cluster, piece).await?;
            let (length, mut buffer) = (old.length, RecordBuffer::new(old.length));
            let fetches = old.read_ahead(0..length);
            Block { fetches: &fetches, ..old }.read(0..length).await?.iter().for_each(|part| buffer.extend(part));
            let ticket = uploader.leases.allocate(bucket.scheme, length).await?;
            let record = buffer.finish(ticket.id, 0);
            store_block(uploader, ticket, record, Piece { length: length as u64, ..Piece::default() }).await
        };
        uncommitted.blocks.push(uploader.cluster.pace.politely(rewrite).await?);
    }
    let (summary, cipher) = Default::default();
    Ok(Written { summary, md5: None, inline: None, cipher, fold: None, uncommitted })
}
