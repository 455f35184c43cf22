//! Checks that the rows agree with each other.
//!
//! Two tables that should list the same things are compared by sums of hashes, so memory does not grow with them.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

use o3_proto::piece::Source;
use o3_proto::*;
use prost::Message;

use crate::db::{Key, ROOT_DIRECTORY, State, Table, row};

/// What must balance, each named by what is wrong if it does not.
const CHILDREN: &str = "the directories' counts of their children are wrong";
const LOCATIONS: &str = "the index of directories and open files is wrong";
const NULL_VERSIONS: &str = "the index of null versions is wrong";
const WRITERS: &str = "the writers do not match the open files";
const HISTORY: &str = "the indexes of the snapshots' rows are wrong";
const USAGE: &str = "the usage of some bucket or volume is wrong";
const REFERENCES: &str = "the contents' counts of their references are wrong";
const DEAD: &str = "the queue of dead contents is wrong";
const PART_LISTS: &str = "the lists of parts do not match the contents";
const BLOCKS: &str = "the live blocks are not those that the contents use";
const LIVE_COUNTS: &str = "the containers' counts of their live blocks are wrong";
const HOLDINGS: &str = "the disks' lists of their containers are wrong";
const HEALTH_INDEXES: &str = "the indexes of under-replicated and mis-replicated containers are wrong";
const LEASES: &str = "the leases do not match the node sessions";

#[derive(Default)]
struct Ledger {
    hasher: RandomState,
    balances: HashMap<&'static str, u64>,
}

impl Ledger {
    fn credit(&mut self, account: &'static str, item: impl Hash, times: u64) {
        let balance = self.balances.entry(account).or_default();
        *balance = balance.wrapping_add(self.hasher.hash_one(item).wrapping_mul(times));
    }

    fn debit(&mut self, account: &'static str, item: impl Hash, times: u64) {
        self.credit(account, item, times.wrapping_neg());
    }

    /// Enters an amount of something, in both of its units.
    fn add_usage(&mut self, account: &'static str, id: u64, usage: Usage, sign: i64) {
        self.credit(account, (id, "bytes"), usage.bytes.wrapping_mul(sign as u64));
        self.credit(account, (id, "count"), usage.objects.wrapping_mul(sign as u64));
    }

    fn refer_to(&mut self, content: u64) {
        self.credit(REFERENCES, content, u64::from(content != 0));
    }

    /// Enters bytes that a bucket pays for. What a deleted bucket has left waits to be cleared, and counts for no one.
    fn hold(&mut self, state: &State, bucket: u64, content: u64, usage: Usage) {
        self.refer_to(content);
        let payers = state.catalog.bucket_by_id(bucket).map(|bucket| [bucket.id, bucket.volume]);
        payers.into_iter().flatten().for_each(|payer| self.add_usage(USAGE, payer, usage, 1));
    }
}

pub fn check(state: &State) -> Result<NamespaceReport> {
    let (mut ledger, mut report) = (Ledger::default(), NamespaceReport::default());
    enter_keys(state, &mut ledger, &mut report)?;
    enter_unfinished(state, &mut ledger)?;
    enter_history(state, &mut ledger)?;
    enter_contents(state, &mut ledger, &mut report)?;
    enter_containers(state, &mut ledger)?;
    let unbalanced = ledger.balances.into_iter().filter(|&(_, balance)| balance != 0);
    report.problems.extend(unbalanced.map(|(wrong, _)| wrong.to_owned()));
    report.problems.sort();
    Ok(report)
}

fn enter_keys(state: &State, ledger: &mut Ledger, report: &mut NamespaceReport) -> Result<()> {
    let mut enter_object = |ledger: &mut Ledger, bucket: u64, object: &Object| {
        let usage = Usage { bytes: object.summary().size, objects: (!object.is_delete_marker).into() };
        ledger.hold(state, bucket, object.content, usage);
        ledger.credit(WRITERS, (object.writer, object.id), u64::from(object.writer != 0));
        report.objects += usage.objects;
        report.bytes += usage.bytes;
    };
    for_each_row(state, Table::Tree, |[bucket, parent], name, value| {
        ledger.credit(CHILDREN, parent, u64::from(parent != ROOT_DIRECTORY));
        if name.ends_with(b"/") {
            let directory = Directory::decode(value)?;
            ledger.debit(CHILDREN, directory.id, directory.children);
            ledger.credit(LOCATIONS, (bucket, directory.id, parent, name), 1);
        } else {
            let object = Object::decode(value)?;
            ledger.credit(LOCATIONS, (bucket, object.id, parent, name), u64::from(object.writer != 0));
            enter_object(ledger, bucket, &object);
        }
        Ok(())
    })?;
    for_each(state, Table::Versions, |[bucket], version: Object| {
        ledger.credit(NULL_VERSIONS, (bucket, version.id), (!version.versioned).into());
        enter_object(ledger, bucket, &version);
    })?;
    for_each(state, Table::NullVersions, |[bucket], Id { id }| ledger.debit(NULL_VERSIONS, (bucket, id), 1))?;
    for_each(state, Table::Detached, |[], tree: Detached| {
        tree.levels.iter().for_each(|level| ledger.debit(CHILDREN, level.directory, level.children));
    })?;
    for_each(state, Table::Locations, |[bucket, id], location: Location| {
        ledger.debit(LOCATIONS, (bucket, id, location.parent, location.name.as_bytes()), 1);
    })?;
    for_each(state, Table::Usage, |[id], usage| ledger.add_usage(USAGE, id, usage, -1))
}

/// The bytes that are in no object yet.
fn enter_unfinished(state: &State, ledger: &mut Ledger) -> Result<()> {
    let bytes = |summary: &Summary| Usage { bytes: summary.size, objects: 0 };
    for_each(state, Table::Parts, |[bucket], part: Part| {
        ledger.hold(state, bucket, part.content, bytes(part.summary()))
    })?;
    for_each(state, Table::Writers, |[id], writer: FileWriter| {
        writer.ahead.iter().for_each(|chunk| ledger.hold(state, writer.bucket, chunk.content, bytes(chunk.summary())));
        match &writer.unpublished {
            Some(object) => ledger.hold(state, writer.bucket, object.content, bytes(object.summary())),
            None => ledger.debit(WRITERS, (id, writer.object), 1),
        }
    })
}

fn enter_history(state: &State, ledger: &mut Ledger) -> Result<()> {
    for_each_row(state, Table::History, |[bucket, parent], rest, value| {
        let name = row::unshifted(rest);
        ledger.refer_to(if name.ends_with('/') { 0 } else { Object::decode(value)?.content });
        ledger.credit(HISTORY, (bucket, Key(rest.into()).last_number(), parent, name.as_bytes()), 1);
        Ok(())
    })?;
    for_each_row(state, Table::HistoryByEpoch, |[bucket, died, parent], name, _| {
        ledger.debit(HISTORY, (bucket, died, parent, name), 1);
        Ok(())
    })?;
    for_each(state, Table::Moves, |[bucket, id, epoch], (): ()| ledger.credit(HISTORY, (bucket, id, epoch), 1))?;
    for_each(state, Table::MovesByEpoch, |[bucket, epoch, id], (): ()| ledger.debit(HISTORY, (bucket, id, epoch), 1))?;
    for_each(state, Table::Snapshots, |[bucket], snapshot: Snapshot| ledger.credit(HISTORY, (bucket, snapshot), 1))?;
    for_each(state, Table::SnapshotNames, |[bucket], snapshot: Snapshot| ledger.debit(HISTORY, (bucket, snapshot), 1))
}

fn enter_contents(state: &State, ledger: &mut Ledger, report: &mut NamespaceReport) -> Result<()> {
    for_each(state, Table::Contents, |[id], content: Content| {
        ledger.debit(REFERENCES, id, content.references);
        ledger.credit(DEAD, id, u64::from(content.references == 0));
        ledger.credit(PART_LISTS, id, content.has_parts.into());
        for piece in &content.pieces {
            match piece.source {
                Some(Source::Content(child)) => ledger.refer_to(child),
                Some(Source::Block(block)) => {
                    ledger.credit(BLOCKS, (block.container, block.offset, piece.stored_length()), 1)
                }
                Some(Source::Inline(_)) | None => {}
            }
        }
    })?;
    for_each(state, Table::PendingPages, |[_, page], (): ()| ledger.refer_to(page))?;
    for_each(state, Table::PartLists, |[id], (): ()| ledger.debit(PART_LISTS, id, 1))?;
    for_each(state, Table::DeadContents, |[_, id], (): ()| {
        ledger.debit(DEAD, id, 1);
        report.dead_contents += 1;
    })
}

fn enter_containers(state: &State, ledger: &mut Ledger) -> Result<()> {
    for_each(state, Table::Blocks, |[container], block: LiveBlock| {
        ledger.debit(BLOCKS, (container, block.offset, block.length), 1 + block.shares);
        ledger.add_usage(LIVE_COUNTS, container, Usage { bytes: block.length.into(), objects: 1 }, 1);
    })?;
    for_each(state, Table::Containers, |[id], container: Container| {
        ledger.add_usage(LIVE_COUNTS, id, Usage { bytes: container.live_bytes, objects: container.live_blocks }, -1);
        container.lease_holder.inspect(|holder| ledger.credit(LEASES, (holder, id), 1));
        row::concerns(&container).for_each(|row| ledger.credit(HEALTH_INDEXES, (row.0[0], &row.0[1..]), 1));
        for replica in &container.replicas {
            ledger.credit(HOLDINGS, (replica.disk, id), 1);
            ledger.add_usage(HOLDINGS, replica.disk, Usage { bytes: container.replica_bytes(), objects: 1 }, 1);
        }
    })?;
    for_each(state, Table::Holdings, |[disk, container], (): ()| ledger.debit(HOLDINGS, (disk, container), 1))?;
    for_each(state, Table::DiskUsage, |[disk], usage| ledger.add_usage(HOLDINGS, disk, usage, -1))?;
    for table in [Table::UnderReplicated, Table::MisReplicated] {
        for_each_row(state, table, |[], row, _| {
            ledger.debit(HEALTH_INDEXES, (table as u8, row), 1);
            Ok(())
        })?;
    }
    for_each(state, Table::NodeSessions, |[_], session: NodeSession| {
        session.leases.iter().for_each(|container| ledger.debit(LEASES, (session.id, container), 1));
    })
}

/// Visits a table's rows with the first `N` numbers of their keys.
pub fn for_each<const N: usize, M: Message + Default>(
    state: &State,
    table: Table,
    mut visit: impl FnMut([u64; N], M),
) -> Result<()> {
    for_each_row(state, table, |ids, _, value| M::decode(value).map(|row| visit(ids, row)).map_err(Error::from))
}

/// The same, with the rest of the key, and the value undecoded.
pub fn for_each_row<const N: usize>(
    state: &State,
    table: Table,
    mut visit: impl FnMut([u64; N], &[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let prefix = table.key();
    let mut cursor = state.cursor(&prefix, prefix.clone());
    while let Some((key, value)) = cursor.next()? {
        let (ids, rest) =
            key[1..].split_at_checked(8 * N).ok_or_else(|| ErrorKind::Damaged.because("a row's key is too short"))?;
        visit(std::array::from_fn(|at| u64::from_be_bytes(ids.as_chunks().0[at])), rest, value)?;
    }
    Ok(())
}
