//! The state machine and the queries on a real database, with no Raft.

mod bytes;
mod containers;
mod conversion;
mod files;
mod keys;
mod loss;
mod migration;
mod paths;
mod safety;
mod snapshots;
mod versions;

use std::sync::Arc;

use o3_proto::*;
use prost::Message;
use tempfile::TempDir;

use crate::db::{Database, Rows, State, Table, Txn};
use crate::fsck;
use crate::migration::read_catalog;
use crate::state_machine::{commands, queries};

const NODES: [u64; 3] = [1, 2, 3];

struct Rig {
    state: Arc<State>,
    /// Holds the changes since the last read, so that commands also meet rows that are not written yet.
    txn: Txn,
    session: u64,
    sequence: u64,
    bucket: u64,
    blocks: bytes::Blocks,
    _folder: TempDir,
}

impl Rig {
    fn new() -> Self {
        let mut rig = Self::unfinalized();
        rig.change(FinalizeUpgrade {}).unwrap();
        rig
    }

    fn unfinalized() -> Self {
        let folder = TempDir::new().unwrap();
        let state = Arc::new(State::load(Database::open(folder.path(), None).unwrap(), read_catalog).unwrap());
        let mut rig = Self {
            txn: Txn::new(state.clone()),
            state,
            session: 0,
            sequence: 0,
            bucket: 0,
            blocks: Default::default(),
            _folder: folder,
        };
        let node = |token| AddNode { token, ..AddNode::default() };
        rig.change(Bootstrap { cluster: 1, founder: Some(node(1)) }).unwrap();
        NODES.iter().for_each(|&id| assert_eq!(rig.change(node(id)), Ok(Id { id })));
        rig.open_session();
        rig.bucket = rig.create_bucket("data");
        rig
    }

    fn open_session(&mut self) {
        self.session = 0;
        self.session = self.change(OpenSession { node: 1, profile: None }).unwrap().id;
    }

    fn create_bucket(&mut self, name: &str) -> u64 {
        let (volume, owner) = (DEFAULT_VOLUME.into(), ROOT_USER.into());
        self.change(CreateBucket { volume, name: name.into(), owner, ..CreateBucket::default() }).unwrap().id
    }

    fn propose(&mut self, sequence: u64, lowest_unanswered: u64, command: impl Into<Command>) -> Result<Receipt> {
        self.txn.system.applied = Some(LogPosition { index: self.txn.index() + 1, ..LogPosition::default() });
        let (session, proposal) = (self.session, Proposal::of(vec![command.into()]));
        commands::apply_proposal(&mut self.txn, Proposal { node: 1, session, sequence, lowest_unanswered, ..proposal })
    }

    fn change<C: OmCommand>(&mut self, command: C) -> Result<C::Reply> {
        self.sequence += 1;
        let outcome = self.propose(self.sequence, self.sequence, command)?.outcomes.remove(0);
        Ok(C::Reply::decode(outcome.into_result()?)?)
    }

    fn state(&mut self) -> &State {
        self.state = Arc::new(self.txn.commit(true).unwrap());
        self.txn = Txn::new(self.state.clone());
        &self.state
    }

    fn ask<Q: OmQuery>(&mut self, query: Q) -> Result<Q::Answer> {
        Ok(Q::unpack(queries::answer(self.state(), query.into())?).unwrap())
    }

    fn target(&self, key: &str) -> Option<Target> {
        Some(Target { bucket: self.bucket, key: key.into(), ..Target::default() })
    }

    fn put(&mut self, key: &str, draft: Draft) -> Result<Stamp> {
        self.change(PutObject {
            target: self.target(key),
            summary: summary_of(&draft),
            draft: Some(draft),
            posted: false,
        })
    }

    fn delete(&mut self, key: &str) {
        let deletions = vec![Deletion { key: key.into(), ..Deletion::default() }];
        self.change(DeleteObjects { bucket: self.bucket, deletions }).unwrap();
    }

    fn get(&mut self, key: &str) -> Option<Object> {
        self.ask(GetObject { bucket: self.bucket, key: key.into(), with_content: true, ..GetObject::default() })
            .ok()
            .and_then(|found| found.object)
    }

    fn pass_time(&mut self, ms: u64) {
        self.txn.set_clock(self.txn.now_ms() + ms);
    }

    fn reclaim_once(&mut self) {
        let free = self.state().all(Table::DeadContents.key()).unwrap();
        self.change(Reclaim { free }).unwrap();
    }

    fn reclaim_all(&mut self) {
        while [Table::DeadContents, Table::PendingDeletes, Table::Detached, Table::Sweeps]
            .iter()
            .any(|&table| self.has_rows(table))
        {
            self.reclaim_once();
        }
    }

    fn has_rows(&mut self, table: Table) -> bool {
        self.state().has_any(table.key()).unwrap()
    }

    /// Deletes the bucket, which must look empty, and checks that all its rows and blocks go.
    fn assert_nothing_is_left(&mut self) {
        use Table::*;
        self.change(DeleteBucket { bucket: self.bucket }).unwrap();
        self.open_session();
        self.reclaim_all();
        self.assert_consistent();
        let of_keys = [Tree, Locations, Uploads, Parts, Versions, NullVersions, Writers, Events, Contents, Containers];
        for table in of_keys.into_iter().chain([TopDirectories, Snapshots, History, ChangeNotes, Moves]) {
            assert!(!self.has_rows(table), "table {}", table as u8);
        }
    }

    fn assert_consistent(&mut self) {
        assert_eq!(fsck::check(self.state()).unwrap().problems, [""; 0]);
    }
}

fn kind<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

fn summary_of(draft: &Draft) -> Option<Summary> {
    Some(Summary { size: draft.pieces.iter().map(|piece| piece.length).sum(), ..Summary::default() })
}

fn draft(length: u64, source: piece::Source) -> Draft {
    Draft { pieces: vec![Piece::new(length, source)], ..Draft::default() }
}

fn inline(length: u64) -> Draft {
    draft(length, piece::Source::Inline(vec![0; length as usize].into()))
}

fn block(container: u64, offset: u64, length: u64) -> Draft {
    draft(length, piece::Source::Block(BlockId { container, offset }))
}

#[test]
fn a_repeated_proposal_takes_effect_once_and_a_late_one_never() {
    let mut rig = Rig::new();
    let create = CreateUpload { bucket: rig.bucket, upload: Some(Upload { key: "a".into(), ..Upload::default() }) };
    let first = rig.propose(100, 99, create.clone()).unwrap();
    rig.propose(101, 99, create.clone()).unwrap();
    assert_eq!(rig.propose(100, 99, create.clone()), Ok(first));

    rig.propose(102, 102, create.clone()).unwrap();
    assert!(rig.propose(100, 99, create.clone()).is_err());
    assert!(rig.propose(99, 99, create).is_err());
    assert_eq!(
        rig.ask(ListUploads { bucket: rig.bucket, limit: 10, ..ListUploads::default() }).unwrap().entries.len(),
        3
    );
}

#[test]
fn the_check_notices_a_row_missing_from_any_table() {
    for table in
        [Table::Tree, Table::Locations, Table::Usage, Table::Contents, Table::Blocks, Table::Holdings, Table::DiskUsage]
    {
        let mut rig = Rig::new();
        let container = rig.change(OpenContainer { scheme: None, disks: NODES.into() }).unwrap().id;
        rig.put("a/b", block(container, 0, 5000)).unwrap();
        rig.assert_consistent();
        let (row, ()) = rig.txn.scan(&table.key(), 1).unwrap().remove(0);
        rig.txn.delete(row);
        assert_ne!(fsck::check(rig.state()).unwrap().problems, [""; 0], "table {}", table as u8);
    }
}

#[test]
fn a_node_of_an_earlier_release_is_refused_once_the_upgrade_is_finalized() {
    let mut rig = Rig::new();
    let profile = Some(Profile { protocol: PROTOCOL - 1, ..Profile::default() });
    assert_eq!(kind(rig.change(OpenSession { node: 2, profile: profile.clone() })), Some(ErrorKind::InvalidArgument));
    assert_eq!(kind(rig.change(AddNode { token: 9, profile, former_id: None })), Some(ErrorKind::InvalidArgument));
}

#[test]
fn time_stands_through_a_small_step_back_and_recovers_from_a_wrong_clock() {
    let mut rig = Rig::new();
    for (stamped_ms, shown_ms) in [(5000, 5000), (4000, 5000), (1 << 50, 1 << 50), (6000, 6000)] {
        rig.txn.set_clock(stamped_ms);
        assert_eq!(rig.put("a", inline(1)), Ok(Stamp { modified_ms: shown_ms, version: None }));
    }
}
