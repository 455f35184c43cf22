//! Clears the rows below deleted directories in bounded steps, and gives back their space and quota.

use o3_proto::{Detached, DetachedLevel, Directory, Object, Result};
use prost::Message;

use crate::db::{Table, Txn, row};
use crate::namespace::keys::versions;
use crate::namespace::tree::history;
use crate::namespace::{Growth, charge_regardless};

const ROWS_PER_STEP: usize = 1000;
/// The directories among these all join the walk's stack, so it is small.
const ROWS_PER_SEEK: usize = 32;

/// For a directory that has just been taken out of the tree.
pub fn add(txn: &mut Txn, bucket: u64, directory: &Directory) -> Result<()> {
    let epoch = txn.catalog().bucket_by_id(bucket)?.epoch;
    txn.put(Table::Detached.at(directory.id), &Detached { bucket, levels: vec![level_of(directory)], epoch });
    Ok(())
}

pub fn clear_some(txn: &mut Txn) -> Result<()> {
    let mut budget = ROWS_PER_STEP;
    for (row, mut tree) in txn.scan::<Detached>(&Table::Detached.key(), ROWS_PER_STEP / 4)? {
        let mut growth = Growth::default();
        while budget > 0
            && let Some(level) = tree.levels.pop()
        {
            budget = budget.saturating_sub(clear_next(txn, &mut tree, level, &mut growth)?);
        }
        charge_regardless(txn, tree.bucket, growth)?;
        if !tree.levels.is_empty() {
            txn.put(row, &tree);
            break;
        }
        txn.delete(row);
    }
    Ok(())
}

/// Clears the next rows of a directory, takes what they counted for off `growth`, and returns how many they were.
fn clear_next(txn: &mut Txn, tree: &mut Detached, mut level: DetachedLevel, growth: &mut Growth) -> Result<usize> {
    let (bucket, prefix) = (tree.bucket, row::tree(tree.bucket, level.directory, ""));
    // It starts after the rows that are gone, or each step would cross all their tombstones.
    let rows = txn.scan_range(prefix.clone().bytes(&level.from)..prefix.end(), ROWS_PER_SEEK)?;
    let (count, mut below) = (rows.len(), Vec::new());
    for (row, value) in rows {
        history::retire_detached(txn, &row, &value, tree.epoch)?;
        level.from = row.text_after(2);
        if level.from.ends_with('/') {
            let directory = Directory::decode(&*value)?;
            txn.delete(row::location(bucket, directory.id));
            below.push(level_of(&directory));
        } else {
            *growth = *growth - versions::release_object(txn, bucket, &Object::decode(&*value)?)?;
        }
        txn.delete(row);
    }
    level.children = level.children.saturating_sub(count as u64);
    tree.levels.extend((level.children > 0 && count > 0).then_some(level));
    tree.levels.append(&mut below);
    Ok(count)
}

fn level_of(directory: &Directory) -> DetachedLevel {
    DetachedLevel { directory: directory.id, children: directory.children, from: String::new() }
}
