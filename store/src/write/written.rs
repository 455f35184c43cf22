//! An upload's bytes between the disks and the namespace.

use std::sync::Arc;

use o3_proto::piece::Source;
use o3_proto::{
    Change, DiscardPages, Draft, Piece, PutObject, PutPart, Result, StagePage, Stamp, Summary, Target, UploadRef,
};

use super::fan_out::Stored;
use crate::node::Node;

/// Bytes that are synced, and that nothing shows yet. Dropping it gives their space back.
pub struct Written {
    /// With the size, MD5 and CRC32C. The caller may add a checksum.
    pub summary: Summary,
    inline: Option<Piece>,
    uncommitted: Uncommitted,
}

impl Written {
    pub(super) fn new(summary: Summary, inline: Option<Piece>, uncommitted: Uncommitted) -> Self {
        Self { summary, inline, uncommitted }
    }

    pub async fn put_object(self, target: Target) -> Result<Stamp> {
        self.commit(|summary, draft| PutObject { target: Some(target), summary, draft, posted: false }).await
    }

    pub async fn put_part(self, upload: UploadRef, number: u32) -> Result<Stamp> {
        self.commit(|summary, draft| PutPart { upload: Some(upload), number, summary, draft }).await
    }

    pub async fn commit<C: Change>(
        self,
        command: impl FnOnce(Option<Summary>, Option<Draft>) -> C,
    ) -> Result<C::Reply> {
        let Self { summary, inline, mut uncommitted } = self;
        let mut draft = draft_of(&uncommitted.blocks);
        draft.pieces.splice(..0, uncommitted.pages.iter().cloned());
        draft.pieces.extend(inline);
        let reply = uncommitted.node.namespace.change(command(Some(summary), Some(draft))).await?;
        uncommitted.pages.clear();
        Ok(reply)
    }
}

/// The pages that om holds for an upload, and the blocks after them.
pub(super) struct Uncommitted {
    node: Arc<Node>,
    pages: Vec<Piece>,
    blocks: Vec<Stored>,
}

impl Uncommitted {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, pages: Vec::new(), blocks: Vec::new() }
    }

    pub fn add(&mut self, block: Stored) {
        self.blocks.push(block);
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub async fn stage_page(&mut self) -> Result<()> {
        let mut staged = Self { node: self.node.clone(), pages: Vec::new(), blocks: std::mem::take(&mut self.blocks) };
        // On a task of its own, which learns the page's id even if the upload is abandoned, and so can discard it.
        let staging = tokio::spawn(async move {
            let draft = draft_of(&staged.blocks);
            let length = draft.pieces.iter().map(|piece| piece.length).sum();
            let page = staged.node.namespace.change_eventually(StagePage { draft: Some(draft) }).await?;
            staged.pages.push(Piece::new(length, Source::Content(page.id)));
            Ok(staged)
        });
        let mut staged =
            self.node.namespace.unless_cut_off(async { staging.await.map_err(std::io::Error::from)? }).await?;
        self.pages.append(&mut staged.pages);
        Ok(())
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        let id = |page: &Piece| if let Some(Source::Content(id)) = page.source { Some(id) } else { None };
        let pages: Vec<_> = self.pages.iter().filter_map(id).collect();
        if !pages.is_empty() {
            let namespace = self.node.namespace.clone();
            // If this fails the registration has ended, and its pages with it.
            tokio::spawn(async move { namespace.change_eventually(DiscardPages { pages }).await });
        }
    }
}

fn draft_of(blocks: &[Stored]) -> Draft {
    let piece = |block: &Stored| block.shape.at(block.ticket.id);
    let mut missed: Vec<_> = blocks.iter().flat_map(|block| &block.missed).copied().collect();
    missed.dedup();
    Draft { pieces: blocks.iter().map(piece).collect(), missed }
}
