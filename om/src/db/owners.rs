//! The rows through which a bucket refers to contents.

use o3_proto::{FileWriter, Object, Part, Result};
use prost::Message;

use super::{Key, Table};

/// In order. Clearing a row moves others only to a later table.
pub const OWNER_TABLES: [Table; 5] = [Table::Tree, Table::Parts, Table::Versions, Table::Writers, Table::History];

/// A bucket's prefixes in them. The writers are those of all buckets.
pub fn owner_ranges(bucket: u64) -> [Key; 5] {
    OWNER_TABLES.map(|table| if table == Table::Writers { table.key() } else { table.at(bucket) })
}

impl Key {
    /// The bucket of a row in one of those tables.
    pub fn bucket(&self, value: &[u8]) -> Result<u64> {
        Ok(if self.is_in(Table::Writers) { FileWriter::decode(value)?.bucket } else { self.number(0) })
    }
}

/// For a row in one of those ranges. Empty content is left out.
pub fn contents_held_by(bucket: u64, row: &Key, value: &[u8]) -> Result<Vec<u64>> {
    let is_directory = row.is_in(Table::Tree) && row.text_after(2).ends_with('/')
        || row.is_in(Table::History) && row.shifted_text_after(2).ends_with('/');
    let mut contents = if is_directory {
        Vec::new()
    } else if row.is_in(Table::Parts) {
        vec![Part::decode(value)?.content]
    } else if row.is_in(Table::Writers) {
        let writer = Some(FileWriter::decode(value)?).filter(|writer| writer.bucket == bucket).unwrap_or_default();
        writer.ahead.iter().map(|chunk| chunk.content).chain(writer.unpublished.map(|object| object.content)).collect()
    } else {
        vec![Object::decode(value)?.content]
    };
    contents.retain(|&content| content != 0);
    Ok(contents)
}
