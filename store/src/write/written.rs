//! An upload's bytes between the disks and the namespace.

use std::sync::Arc;

use bytes::Bytes;
use o3_proto::piece::Source;
use o3_proto::*;

use super::fan_out::Stored;
use super::uploader::Uploader;
use crate::commands::ClientCommand;
use crate::encryption::Cipher;

/// Bytes that are synced, and that nothing shows yet. Dropping it gives their space back.
pub struct Written {
    /// As clients see it, with the size, ETag and CRC32C. The caller may add a checksum.
    pub summary: Summary,
    /// Under a customer's key, the summary does not have it.
    pub md5: Option<Bytes>,
    pub(super) inline: Option<Piece>,
    pub(super) cipher: Cipher,
    pub(super) fold: Option<Box<Fold>>,
    pub(super) uncommitted: Uncommitted,
}

impl Written {
    pub async fn put_object(self, target: Target) -> Result<Stamp> {
        self.commit(|summary, draft| PutObject { target: Some(target), summary, draft, posted: false }).await
    }

    pub async fn put_part(self, upload: UploadRef, number: u32, inherited: Option<Encryption>) -> Result<Stamp> {
        self.commit(|summary, draft| PutPart { upload: Some(upload), number, summary, draft, inherited }).await
    }

    pub async fn commit<C: ClientCommand>(
        self,
        command: impl FnOnce(Option<Summary>, Option<Draft>) -> C,
    ) -> Result<C::Reply> {
        let Self { summary, inline, cipher, fold, mut uncommitted, .. } = self;
        let mut summary = cipher.encrypt_digests(summary);
        if let Some(encrypted) = &mut summary.encrypted {
            encrypted.fold = fold.map(|fold| *fold);
        }
        let mut draft = uncommitted.draft();
        draft.pieces.extend(inline);
        let reply = uncommitted.uploader.keyring.change(command(Some(summary), Some(draft))).await?;
        uncommitted.pages.clear();
        Ok(reply)
    }
}

/// The pages that om holds for an upload, and the blocks after them.
pub(super) struct Uncommitted {
    uploader: Arc<Uploader>,
    written_for: WrittenFor,
    pages: Vec<Piece>,
    pub blocks: Vec<Stored>,
}

impl Uncommitted {
    pub fn new(uploader: Arc<Uploader>, bucket: &Bucket) -> Self {
        let written_for = WrittenFor { bucket: bucket.id, scheme_revision: bucket.scheme_revision };
        Self { uploader, written_for, pages: Vec::new(), blocks: Vec::new() }
    }

    pub async fn stage_page(&mut self) -> Result<()> {
        let (uploader, blocks) = (self.uploader.clone(), std::mem::take(&mut self.blocks));
        let mut staged = Self { uploader, written_for: self.written_for, pages: Vec::new(), blocks };
        // On a task of its own, which learns the page's id even if the upload is abandoned, and so can discard it.
        let staging = tokio::spawn(async move {
            let draft = staged.draft();
            let length = draft.pieces.iter().map(|piece| piece.length).sum();
            let page = staged.uploader.cluster.namespace.change_eventually(StagePage { draft: Some(draft) }).await?;
            staged.pages.push(Piece::new(length, Source::Content(page.id)));
            Ok(staged)
        });
        let staging = async { staging.await.map_err(std::io::Error::from)? };
        let mut staged = self.uploader.cluster.namespace.unless_cut_off(staging).await?;
        self.pages.append(&mut staged.pages);
        Ok(())
    }

    fn draft(&self) -> Draft {
        let blocks = self.blocks.iter().map(|block| block.piece.clone());
        let pieces: Vec<_> = self.pages.iter().cloned().chain(blocks).collect();
        let mut missed: Vec<_> = self.blocks.iter().flat_map(|block| &block.missed).copied().collect();
        missed.dedup();
        Draft { written_for: (!pieces.is_empty()).then_some(self.written_for), pieces, missed }
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        let pages: Vec<_> = self.pages.iter().filter_map(Piece::child).collect();
        if !pages.is_empty() {
            let namespace = self.uploader.cluster.namespace.clone();
            // If this fails the node session has ended, and its pages with it.
            tokio::spawn(async move { namespace.change_eventually(DiscardPages { pages }).await });
        }
    }
}
