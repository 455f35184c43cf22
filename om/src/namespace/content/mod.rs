//! Contents, which are the bytes of objects: made from a draft, shared by counted references, and at last freed.
//!
//! The files of this folder build on these counts.

pub mod conversion;
pub mod splice;
pub mod unconverted;

use o3_proto::piece::Source;
use o3_proto::*;

use crate::cluster::{Caller, blocks, holdings};
use crate::db::{Key, Rows, State, Table, Txn, row};

/// The content of no bytes. It has no row.
pub const EMPTY: u64 = 0;

/// Makes content of a draft. The caller gets its one reference.
pub fn adopt(txn: &mut Txn, caller: Caller, draft: Draft) -> Result<u64> {
    for page in children(&draft.pieces) {
        if !take_page(txn, caller, page)? {
            return Err(ErrorKind::Unavailable.because("the upload's first blocks were given up while it was away"));
        }
    }
    blocks::commit(txn, caller, &draft)?;
    note_scheme(txn, draft.written_for.unwrap_or_default());
    Ok(if draft.pieces.is_empty() { EMPTY } else { insert(txn, draft.pieces, false) })
}

/// Makes content of parts, and takes over their references.
pub fn join_parts(txn: &mut Txn, parts: Vec<Part>) -> u64 {
    let piece = |part: &Part| Piece::new(part.summary().size, Source::Content(part.content));
    let id = insert(txn, parts.iter().filter(|part| part.content != EMPTY).map(piece).collect(), true);
    txn.put(Table::PartLists.at(id), &PartList { parts });
    id
}

pub fn share(txn: &mut Txn, id: u64) -> Result<()> {
    if id != EMPTY {
        let mut content = alive(txn, id)?;
        content.references += 1;
        txn.put(Table::Contents.at(id), &content);
    }
    Ok(())
}

/// For pieces that are about to be in a second content.
pub fn share_pieces(txn: &mut Txn, pieces: &[Piece]) -> Result<()> {
    children(pieces).try_for_each(|child| share(txn, child))?;
    blocks::share(txn, pieces)
}

/// The reference goes when the command ends, so that until then the content can still be shared with a snapshot.
pub fn release(txn: &mut Txn, id: u64) {
    txn.released.extend((id != EMPTY).then_some(id));
}

/// Runs a command whole or not at all, and at its end drops the references that it has released.
pub fn atomically<T>(txn: &mut Txn, command: impl FnOnce(&mut Txn) -> Result<T>) -> Result<T> {
    txn.atomically(|txn| {
        let reply = command(txn)?;
        while let Some(id) = txn.released.pop() {
            drop_reference(txn, id)?;
        }
        Ok(reply)
    })
}

fn drop_reference(txn: &mut Txn, id: u64) -> Result<()> {
    let mut content = alive(txn, id)?;
    content.references -= 1;
    if content.references == 0 && content.is_inline() {
        // Whoever is reading it got the bytes with the lookup.
        txn.delete(Table::Contents.at(id));
        return Ok(());
    }
    txn.put(Table::Contents.at(id), &content);
    if content.references == 0 {
        let dead = DeadContent { died_at: txn.index(), content: id };
        txn.put(row::dead(dead), &dead);
    }
    Ok(())
}

/// Removes dead content for good, unless that has been done.
pub fn free(txn: &mut Txn, dead: DeadContent) -> Result<()> {
    if txn.get::<DeadContent>(&row::dead(dead))?.is_none() {
        return Ok(());
    }
    let content: Content = txn.get(&Table::Contents.at(dead.content))?.unwrap_or_default();
    txn.delete(row::dead(dead));
    txn.delete(Table::Contents.at(dead.content));
    if content.has_parts {
        txn.delete(Table::PartLists.at(dead.content));
    }
    children(&content.pieces).for_each(|child| release(txn, child));
    blocks::free(txn, &content.pieces)
}

pub fn stage_page(txn: &mut Txn, caller: Caller, command: StagePage) -> Result<Id> {
    let page = Id { id: adopt(txn, caller, command.draft.unwrap_or_default())? };
    txn.put(page_row(caller, page.id), &page);
    Ok(page)
}

pub fn discard_pages(txn: &mut Txn, caller: Caller, pages: Vec<u64>) -> Result<()> {
    for page in pages {
        if take_page(txn, caller, page)? {
            release(txn, page);
        }
    }
    Ok(())
}

fn children(pieces: &[Piece]) -> impl Iterator<Item = u64> {
    pieces.iter().filter_map(Piece::child)
}

/// Takes a page's reference from the caller's node session, if that still has it.
fn take_page(txn: &mut Txn, caller: Caller, page: u64) -> Result<bool> {
    let pending = txn.get::<Id>(&page_row(caller, page))?.is_some();
    if pending {
        txn.delete(page_row(caller, page));
    }
    Ok(pending)
}

fn page_row(caller: Caller, page: u64) -> Key {
    Table::PendingPages.at(caller.session).id(page)
}

pub fn insert(txn: &mut Txn, pieces: Vec<Piece>, has_parts: bool) -> u64 {
    let id = txn.new_id();
    txn.put(Table::Contents.at(id), &Content { references: 1, pieces, has_parts });
    id
}

pub fn alive(txn: &Txn, id: u64) -> Result<Content> {
    let content = txn.get::<Content>(&Table::Contents.at(id))?.filter(|content| content.references > 0);
    content.ok_or_else(|| ErrorKind::Raced.because("the object's content has been deleted"))
}

/// An upload may outlast a whole conversion of its bucket's scheme, and then starts another.
pub fn note_scheme(txn: &mut Txn, written_for: WrittenFor) {
    if written_for.bucket != 0
        && let Ok(bucket) = txn.catalog().bucket_by_id(written_for.bucket)
        && bucket.scheme_revision != written_for.scheme_revision
    {
        txn.save_bucket(Bucket { conversion: txn.index(), ..bucket.clone() });
    }
}

pub fn get(state: &State, id: u64) -> Result<Content> {
    state.get(&Table::Contents.at(id))?.ok_or_else(holdings::freed)
}

pub fn attach(state: &State, object: Object, is_wanted: bool) -> Result<FoundObject> {
    let content = (is_wanted && object.content != EMPTY).then(|| get(state, object.content)).transpose()?;
    Ok(FoundObject { object: Some(object), content })
}
