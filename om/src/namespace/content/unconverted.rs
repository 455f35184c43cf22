//! Finds the blocks of a bucket that are not kept as its scheme asks.

use std::collections::{HashMap, HashSet};

use o3_proto::*;

use crate::db::{Key, Rows, State, Table, contents_held_by, owner_ranges};

/// An answer ends with the content that takes it past this many blocks.
const ENOUGH_BLOCKS: usize = 512;
/// A move holds a lease open, and its work is lost if it fails.
const BLOCKS_PER_BATCH: usize = 16;

/// It reads on until it has enough, which may be to the bucket's end.
pub fn find(state: &State, request: &FindUnconverted) -> Result<Unconverted> {
    let wanted = Scheme::of(state.catalog.bucket_by_id(request.bucket)?.scheme);
    let mut search =
        Search { state, wanted, schemes: HashMap::new(), seen: HashSet::new(), blocks: 0, batches: Vec::new() };
    for prefix in owner_ranges(request.bucket).iter().filter(|prefix| *prefix.end().0 > *request.from) {
        let mut rows = state.cursor(prefix, Key(request.from.to_vec()));
        while search.blocks < ENOUGH_BLOCKS
            && let Some((row, value)) = rows.next()?
        {
            let row = Key(row.into());
            for content in contents_held_by(request.bucket, &row, value)? {
                search.enter(&row, content)?;
            }
        }
    }
    Ok(Unconverted { batches: search.batches })
}

struct Search<'a> {
    state: &'a State,
    wanted: Scheme,
    /// By container.
    schemes: HashMap<u64, Scheme>,
    /// The contents that are in the answer.
    seen: HashSet<u64>,
    blocks: usize,
    batches: Vec<UnconvertedBlocks>,
}

impl Search<'_> {
    fn enter(&mut self, row: &Key, content: u64) -> Result<()> {
        // A file's appends can nest its contents deeply, so this does not recurse.
        let mut waiting = vec![(vec![content], false)];
        while self.blocks < ENOUGH_BLOCKS
            && let Some((path, is_shared)) = waiting.pop()
        {
            let id = path[path.len() - 1];
            let content: Content = self.state.get(&Table::Contents.at(id))?.unwrap_or_default();
            let (is_shared, mut pieces) = (is_shared || content.references > 1, Vec::new());
            for piece in content.pieces {
                waiting.extend(piece.child().map(|child| ([&path[..], &[child]].concat(), is_shared)));
                if self.is_unconverted(&piece, is_shared)? {
                    pieces.push(piece);
                }
            }
            if !pieces.is_empty() && self.seen.insert(id) {
                self.blocks += pieces.len();
                let batch = |pieces: &[Piece]| UnconvertedBlocks {
                    row: row.0.clone().into(),
                    path: path.clone(),
                    pieces: pieces.into(),
                };
                self.batches.extend(pieces.chunks(BLOCKS_PER_BATCH).map(batch));
            }
        }
        Ok(())
    }

    /// What is shared may be another bucket's too, so it never moves to where it would survive less.
    fn is_unconverted(&mut self, piece: &Piece, is_shared: bool) -> Result<bool> {
        let Some(BlockId { container, .. }) = piece.block() else { return Ok(false) };
        let scheme = match self.schemes.get(&container) {
            Some(&known) => known,
            None => self.state.get::<Container>(&Table::Containers.at(container))?.unwrap_or_default().scheme(),
        };
        self.schemes.insert(container, scheme);
        let wanted = self.wanted.for_block(piece.stored_length() as usize);
        Ok(scheme != wanted && !(is_shared && wanted.parity() < scheme.parity()))
    }
}
