//! Reads a key's bytes in order, a little ahead, and checks them against a checksum.

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, StreamExt};
use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;

use super::checksum::{Checksum, Verifier};
use super::entry::{CHUNK_BYTES, CHUNKS_AT_ONCE, Entry, ranges};
use super::error::{Result, SyncError, blocking};
use super::tree::Tree;

/// Fewer bytes are hashed in less time than it takes to hand them to another thread.
const HANDOVER_BYTES: usize = 64 << 10;

/// A key's bytes in order. They end only if they match the checksum.
pub struct Chunks {
    reads: LocalBoxStream<'static, Result<Result<Bytes>, JoinError>>,
    verifier: Option<Verifier>,
}

impl Chunks {
    pub fn new(tree: &Tree, entry: &Entry, checksum: Option<Checksum>) -> Self {
        let (tree, entry) = (tree.clone(), entry.clone());
        let reads = stream::iter(ranges(entry.size, CHUNK_BYTES)).map(move |range| {
            let (tree, entry) = (tree.clone(), entry.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                match tree {
                    Tree::Local(local) => local.read(&entry, range).await,
                    Tree::Remote(remote) => remote.read(&entry, range).await,
                }
            }))
        });
        Self { reads: reads.buffered(CHUNKS_AT_ONCE).boxed_local(), verifier: checksum.map(Verifier::new) }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(read) = self.reads.next().await else { return conclude(self.verifier.take()).map(|()| None) };
        let chunk = read??;
        self.verifier = digest(self.verifier.take(), chunk.clone()).await?;
        Ok(Some(chunk))
    }
}

pub async fn verify(bytes: Bytes, checksum: Option<Checksum>) -> Result<()> {
    conclude(digest(checksum.map(Verifier::new), bytes).await?)
}

async fn digest(verifier: Option<Verifier>, bytes: Bytes) -> Result<Option<Verifier>> {
    let Some(mut verifier) = verifier else { return Ok(None) };
    let is_small = bytes.len() < HANDOVER_BYTES;
    let update = move || {
        verifier.update(&bytes);
        Ok(Some(verifier))
    };
    if is_small { update() } else { blocking(update).await }
}

fn conclude(verifier: Option<Verifier>) -> Result<()> {
    if verifier.is_none_or(Verifier::matches) { Ok(()) } else { Err(SyncError::Corrupt) }
}
