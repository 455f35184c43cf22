//! The namespace as one file.

use std::path::Path;

use bytes::{BufMut, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use o3_proto::*;
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::disks::{FORMAT, FORMER_FORMAT};
use crate::node::Node;

/// After this come chunks of a RocksDB checkpoint, each with its length and its CRC32C before it.
fn magic(format: u32) -> Bytes {
    format!("ozonide backup v{format}\n").into()
}

pub fn format_of(is_finalized: bool) -> u32 {
    if is_finalized { FORMAT } else { FORMER_FORMAT }
}

pub async fn stream(node: &Node) -> Result<BoxStream<'static, Result<Bytes>>> {
    let export = || async {
        // Waits until a leader answers.
        node.namespace.read().await?;
        node.peers.export(node.namespace.leader()).await
    };
    let chunks = node.namespace.until_available(export).await?;
    // Asked afterwards, so that the checkpoint has nothing newer than this says.
    let format = format_of(node.catalog().await?.is_finalized());
    let frame = |chunk: CheckpointChunk| {
        let (chunk, mut frame) = (chunk.encode_to_vec(), Vec::new());
        frame.put_u32(4 + chunk.len() as u32);
        frame.put_u32(crc_fast::crc32_iscsi(&chunk));
        frame.put_slice(&chunk);
        Bytes::from(frame)
    };
    Ok(stream::iter([Ok(magic(format))]).chain(chunks.map_ok(frame)).boxed())
}

/// The chunks up to the first that is damaged, so that the checkpoint is then found to be cut short.
pub async fn read(path: &Path) -> Result<BoxStream<'static, CheckpointChunk>> {
    let (mut file, mut start) = (tokio::fs::File::open(path).await?, vec![0; magic(FORMAT).len()]);
    if file.read_exact(&mut start).await.is_err() || !(1..=FORMAT).any(|format| magic(format) == start) {
        return Err(ErrorKind::InvalidArgument.because("it is not a backup that this release can read"));
    }
    let decode = |frame: &[u8]| {
        let (crc, chunk) = frame.split_first_chunk()?;
        CheckpointChunk::decode(chunk).ok().filter(|_| crc_fast::crc32_iscsi(chunk).to_be_bytes() == *crc)
    };
    let frames = FramedRead::new(file, LengthDelimitedCodec::new());
    Ok(frames.scan((), move |(), frame| std::future::ready(frame.ok().and_then(|frame| decode(&frame)))).boxed())
}
