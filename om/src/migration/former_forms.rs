//! Upgrades rows and commands of formats 1 to 3 as they are read.

use o3_proto::command::Kind;
use o3_proto::{Bucket, Catalog, CatalogRows, Disk, Result};

use crate::db::Txn;
use crate::namespace::buckets;

/// For rows from this node's database, and for those from a leader of the last release.
pub fn read_catalog(mut rows: CatalogRows) -> Catalog {
    // Before format 3 a node had one disk. Format 3 still left that one out until there was a second.
    for node in rows.nodes.iter_mut().filter(|node| node.disks.is_empty()) {
        node.disks.push(Disk { id: node.id, ..Disk::default() });
    }
    rows.into()
}

/// Applies the part of a logged command that has no present form, and leaves the rest in its present form.
pub fn upgrade_command(txn: &mut Txn, command: &mut Kind) -> Result<()> {
    match command {
        // Before format 3 all replicas were full copies.
        Kind::ChangeReplicas(change) => change.shards.resize(change.add.len(), 0),
        // And a new scheme was only for new blocks, so it began no conversion.
        Kind::UpdateBucket(update) if update.former_scheme.is_some() => {
            let bucket = txn.catalog().bucket_by_id(update.bucket)?.clone();
            buckets::save(txn, Bucket { scheme: update.former_scheme.take(), ..bucket })?;
        }
        _ => {}
    }
    Ok(())
}
