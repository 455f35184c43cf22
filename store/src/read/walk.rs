//! Goes through a content's pieces, and those of the contents within it, a step at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use o3_datanode::{Fetch, MIN_DIRECT_BYTES};
use o3_om::Pin;
use o3_proto::piece::Source;
use o3_proto::{Error, ErrorKind, GetContent, Piece, Result};

use super::block::Block;
use crate::cluster::Cluster;
use crate::encryption::{Cipher, stored_range};

/// One is sent while the next comes from the disk.
const PIECES_UNDER_WAY: usize = 2;

pub struct Walk {
    cluster: Arc<Cluster>,
    _pin: Pin,
    cipher: Cipher,
    /// These come before all that the fields below describe.
    ready: std::vec::IntoIter<Bytes>,
    /// The contents that it is in, the innermost last.
    levels: Vec<Level>,
    /// From the start of the next piece.
    skip: u64,
    remaining: u64,
}

pub struct Level {
    content: u64,
    pieces: Vec<Piece>,
    next: usize,
    /// For the next piece, and those after it.
    fetches: VecDeque<Vec<Fetch>>,
}

impl Walk {
    pub fn new(cluster: Arc<Cluster>, pin: Pin, top: Level, range: Range<u64>, cipher: Cipher) -> Self {
        let (skip, remaining) = (range.start, range.end - range.start);
        Self { cluster, _pin: pin, cipher, ready: Default::default(), levels: vec![top], skip, remaining }
    }

    pub async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        loop {
            if let Some(bytes) = self.ready.next() {
                return Ok(Some((bytes, self)));
            }
            if self.remaining == 0 {
                return Ok(None);
            }
            self.advance().await?;
        }
    }

    /// Leaves a content, passes a piece, enters one, or reads from one.
    async fn advance(&mut self) -> Result<()> {
        let short = || ErrorKind::Internal.because("the content is shorter than its object");
        let level = self.levels.last_mut().ok_or_else(short)?;
        let Some(piece) = level.pieces.get(level.next) else {
            self.levels.pop();
            return Ok(());
        };
        if self.skip >= piece.length {
            self.skip -= piece.length;
            level.pass();
            return Ok(());
        }
        if self.remaining >= MIN_DIRECT_BYTES as u64 {
            level.read_ahead(&self.cluster, self.skip..self.skip + self.remaining, &self.cipher).await;
        }
        let (piece, fetches) = (&level.pieces[level.next], level.fetches.front().map_or(&[][..], Vec::as_slice));
        let wanted = self.skip as usize..piece.length.min(self.skip + self.remaining) as usize;
        let parts = match &piece.source {
            Some(Source::Inline(bytes)) => vec![read_inline(piece, bytes, wanted, &self.cipher)?],
            &Some(Source::Content(content)) => {
                let pieces = Box::pin(self.cluster.namespace.ask_local_first(GetContent { content })).await?.pieces;
                level.pass();
                self.levels.push(Level::new(content, pieces));
                return Ok(());
            }
            _ => match read_step(&self.cluster, piece, fetches, wanted, &self.cipher).await {
                Ok(parts) => parts,
                Err(failure) => return Box::pin(level.follow_move(&self.cluster, failure)).await,
            },
        };
        let length: u64 = parts.iter().map(|part| part.len() as u64).sum();
        (self.skip, self.remaining, self.ready) = (self.skip + length, self.remaining - length, parts.into_iter());
        Ok(())
    }
}

impl Level {
    pub fn new(content: u64, pieces: Vec<Piece>) -> Self {
        Self { content, pieces, next: 0, fetches: VecDeque::new() }
    }

    fn pass(&mut self) {
        self.next += 1;
        self.fetches.pop_front();
    }

    /// `wanted` counts from the start of the next piece. What is no block, or cannot be found, waits for its turn.
    async fn read_ahead(&mut self, cluster: &Arc<Cluster>, mut wanted: Range<u64>, cipher: &Cipher) {
        for (place, piece) in self.pieces[self.next..].iter().take(PIECES_UNDER_WAY).enumerate() {
            if place == self.fetches.len() && !wanted.is_empty() {
                let part = wanted.start as usize..piece.length.min(wanted.end) as usize;
                let start = |block: Block| {
                    block.read_ahead(if cipher.encrypts() { stored_range(&part, block.length) } else { part })
                };
                self.fetches.push_back(Block::of(cluster, piece).await.map(start).unwrap_or_default());
            }
            wanted = 0..wanted.end.saturating_sub(piece.length);
        }
    }

    /// A conversion may have moved the next block. If not, the failure stands.
    async fn follow_move(&mut self, cluster: &Cluster, failure: Error) -> Result<()> {
        match async { cluster.namespace.read().await?.ask(GetContent { content: self.content }).await }.await {
            Ok(now) if now.pieces.get(self.next) != self.pieces.get(self.next) => {
                (self.pieces, self.fetches) = (now.pieces, VecDeque::new());
                Ok(())
            }
            _ => Err(failure),
        }
    }
}

/// The start of what is wanted of a block, decrypted.
async fn read_step(
    cluster: &Arc<Cluster>,
    piece: &Piece,
    fetches: &[Fetch],
    mut wanted: Range<usize>,
    cipher: &Cipher,
) -> Result<Vec<Bytes>> {
    let mut block = Block { fetches, ..Block::of(cluster, piece).await? };
    wanted.end = wanted.end.min((wanted.start + 1).next_multiple_of(cipher.capacity(block.step_bytes())));
    let Some(key) = cipher.key_of(piece.encryption.as_ref())? else { return block.read(wanted).await };

    let stored = stored_range(&wanted, block.length);
    let open = |stored| key.open(stored, wanted.clone()).collect::<Result<Vec<_>>>();
    // Tags check the bytes too, so checksums are needed only to find a damaged copy and pass it over.
    if let Some(Ok(segments)) = block.peek(stored.clone()).map(open) {
        return Ok(segments);
    }
    let mut parts = block.read(stored).await?;
    open(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
}

pub fn read_inline(piece: &Piece, stored: &Bytes, wanted: Range<usize>, cipher: &Cipher) -> Result<Bytes> {
    match cipher.key_of(piece.encryption.as_ref())? {
        Some(key) => key.decrypt(stored.clone(), wanted),
        None => Ok(stored.slice(wanted)),
    }
}
