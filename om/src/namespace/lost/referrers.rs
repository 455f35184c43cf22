//! Goes through all rows that refer to contents, a page at a time, for those with suspect blocks.

use std::collections::{HashMap, hash_map};

use o3_proto::limits::MAX_LOSSES;
use o3_proto::*;

use super::names;
use super::suspicion::Suspicion;
use crate::db::{Key, OWNER_TABLES, Table, contents_held_by};

/// A page ends when it has read this many rows and pieces.
const READS_PER_PAGE: usize = 100_000;
/// Or when its keys have this many names in all, since the work of clearing a key grows with its depth.
const NAMES_PER_PAGE: usize = 4000;

pub fn find(suspicion: &mut Suspicion, from: &[u8]) -> Result<Suspects> {
    let (state, mut page) = (suspicion.state, Suspects::default());
    let (mut verdicts, mut reads, mut name_count) = (HashMap::new(), 0, 0);
    'tables: for table in OWNER_TABLES.map(Table::key).iter().filter(|table| *table.end().0 > *from) {
        let mut rows = state.cursor(table, Key(from.into()));
        while let Some((row, value)) = rows.next()? {
            if reads >= READS_PER_PAGE || name_count >= NAMES_PER_PAGE || page.suspects.len() == MAX_LOSSES {
                page.next = Some(row.to_vec().into());
                break 'tables;
            }
            reads += 1;
            let (row, mut contents) = (Key(row.into()), Vec::new());
            let bucket = row.bucket(value)?;
            for content in contents_held_by(bucket, &row, value)? {
                if let hash_map::Entry::Vacant(verdict) = verdicts.entry(content) {
                    let is_suspect = suspicion.walk(content, |suspicion, _, piece| {
                        reads += 1;
                        Ok(suspicion.container_of(&piece)?.is_some())
                    })?;
                    verdict.insert(is_suspect);
                }
                contents.extend(verdicts[&content].then_some(content));
            }
            if !contents.is_empty()
                && let Some(suspect) = names::describe(state, bucket, row, value)?
            {
                name_count += suspect.appearances.iter().map(|it| it.key.split('/').count()).sum::<usize>();
                page.suspects.push(Suspect { contents, ..suspect });
            }
        }
    }
    names::name_uploads(state, &mut page.suspects)?;
    Ok(page)
}
