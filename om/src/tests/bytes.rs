//! Stands in for the datanodes, so that tests can write bytes and read them back through any content.

use std::collections::HashMap;

use crc_fast::CrcAlgorithm;
use o3_proto::piece::Source;

use super::*;

#[derive(Default)]
pub struct Blocks {
    container: u64,
    by_offset: HashMap<u64, Vec<u8>>,
}

pub fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, bytes) as u32
}

impl Rig {
    /// Some lengths stay inline, and the others are cut into blocks of five bytes.
    pub fn store(&mut self, bytes: &[u8]) -> (Option<Summary>, Option<Draft>) {
        if self.blocks.container == 0 {
            self.blocks.container = self.change(OpenContainer { scheme: None, disks: NODES.into() }).unwrap().id;
        }
        let Blocks { container, by_offset } = &mut self.blocks;
        let to_block = |bytes: &[u8]| {
            let offset = 4096 * by_offset.len() as u64;
            by_offset.insert(offset, bytes.into());
            Piece::new(bytes.len() as u64, Source::Block(BlockId { container: *container, offset }))
        };
        let pieces = match bytes.len() % 3 {
            1 => vec![Piece::new(bytes.len() as u64, Source::Inline(bytes.to_vec().into()))],
            _ => bytes.chunks(5).map(to_block).collect(),
        };
        let summary = Summary { size: bytes.len() as u64, crc32c: crc32c(bytes), ..Summary::default() };
        (Some(summary), Some(Draft { pieces, ..Draft::default() }))
    }

    pub fn put_bytes(&mut self, key: &str, bytes: &[u8]) -> Result<Stamp> {
        let (summary, draft) = self.store(bytes);
        self.change(PutObject { target: self.target(key), summary, draft, posted: false })
    }

    /// Checks the object's size and CRC too, and that its blocks are live.
    pub fn read(&mut self, object: &Object) -> Vec<u8> {
        let bytes = self.read_content(object.content, &mut 0);
        assert_eq!((bytes.len() as u64, crc32c(&bytes)), (object.summary().size, object.summary().crc32c));
        bytes
    }

    pub fn read_content(&mut self, id: u64, depth: &mut usize) -> Vec<u8> {
        let pieces = if id == 0 { Vec::new() } else { self.ask(GetContent { content: id }).unwrap().pieces };
        let (mut bytes, mut deepest) = (Vec::new(), 0);
        for piece in pieces {
            let mut below = 0;
            let whole = match piece.source.clone().unwrap() {
                Source::Inline(bytes) => bytes.to_vec(),
                Source::Content(child) => self.read_content(child, &mut below),
                Source::Block(block) => {
                    let live: LiveBlock = self.state.get(&crate::db::row::block(block)).unwrap().unwrap();
                    assert_eq!(live.length, piece.stored_length());
                    self.blocks.by_offset[&block.offset][..piece.length as usize].to_vec()
                }
            };
            assert_eq!(whole.len() as u64, piece.length);
            bytes.extend(whole);
            deepest = deepest.max(below);
        }
        *depth = deepest + 1;
        bytes
    }
}
