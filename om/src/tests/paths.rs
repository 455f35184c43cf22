//! The filesystem's limits, leases and rights.

use std::collections::BTreeMap;

use o3_proto::limits::{MAX_CHUNKS_AHEAD, WRITER_LEASE_MS};

use super::*;
use crate::namespace::files::writers::WRITER_IDLE_LIMIT_MS;
use crate::state_machine::retry_cache::REQUEST_MEMORY_MS;

const ALL: Option<Rights> = Some(Rights { file: true, empty_directory: true, any_directory: true });

impl Rig {
    fn open(&mut self, path: &str, append: bool, hidden: bool) -> Result<u64> {
        let file = Some(NewFile { target: self.target(path), overwrite: true, ..NewFile::default() });
        Ok(self.change(OpenWriter { file, append, hidden, user: ROOT_USER.into() })?.writer)
    }

    pub fn write(&mut self, writer: u64, offset: u64, bytes: &[u8], close: bool) -> Result<Entry> {
        let (summary, draft) = self.store(bytes);
        self.change(WriteFile { writer, offset, close, summary, draft })
    }

    pub fn append(&mut self, key: &str, bytes: &[u8]) -> Result<Entry> {
        let (summary, draft) = self.store(bytes);
        self.change(AppendObject { bucket: self.bucket, key: key.into(), summary, draft, ..AppendObject::default() })
    }

    pub fn rename(&mut self, from: &str, to: &str, mode: RenameMode) -> Result<Done> {
        let (bucket, from, to) = (self.bucket, from.into(), to.into());
        self.change(RenamePath { bucket, from, to, mode: mode.into(), rights: ALL, rights_into: ALL, seen: None })
    }

    pub fn delete_path(&mut self, path: &str, recursive: bool) -> Result<Done> {
        self.change(DeletePath { bucket: self.bucket, path: path.into(), recursive, rights: ALL, ..Default::default() })
    }

    /// Every object under a prefix, by the rest of its key.
    pub fn read_all(&mut self, prefix: &str) -> BTreeMap<String, Vec<u8>> {
        let mut query = ListObjects { bucket: self.bucket, prefix: prefix.into(), limit: 7, ..ListObjects::default() };
        let mut all = BTreeMap::new();
        while let page = self.ask(query.clone()).unwrap().entries
            && !page.is_empty()
        {
            for ListEntry { key, .. } in page {
                assert!(key > query.after);
                let object = self.get(&key).unwrap();
                all.insert(key[prefix.len()..].into(), self.read(&object));
                query.after = key;
            }
        }
        all
    }

    /// A directory's name has its slash.
    pub fn list_directory(&mut self, path: &str, limit: u32) -> Vec<String> {
        let (mut names, mut next) = (Vec::new(), Some(String::new()));
        while let Some(after) = next {
            let query = ListDirectory { bucket: self.bucket, path: path.into(), after, limit, after_is_gone: false };
            let page = self.ask(query).unwrap();
            assert!(page.entries.len() <= limit as usize);
            names.extend(page.entries.into_iter().map(|entry| entry.name + entry.directory.map_or("", |_| "/")));
            next = page.next;
        }
        names
    }

    fn bytes_at(&mut self, key: &str) -> Option<Vec<u8>> {
        self.get(key).map(|object| self.read(&object))
    }
}

#[test]
fn a_lease_excludes_others_until_it_lapses_or_is_recovered() {
    let mut rig = Rig::new();
    let first = rig.open("log", false, false).unwrap();
    rig.pass_time(WRITER_LEASE_MS - 1);
    rig.write(first, 0, b"one", false).unwrap();
    rig.write(first, 9, b"early", false).unwrap();
    rig.pass_time(WRITER_LEASE_MS - 1);
    assert_eq!(kind(rig.open("log", true, false)), Some(ErrorKind::Busy));
    rig.pass_time(1);
    let second = rig.open("log", true, false).unwrap();
    assert_eq!(kind(rig.write(first, 3, b"late", false)), Some(ErrorKind::LeaseLost));
    rig.write(second, 3, b"two", false).unwrap();
    rig.change(RecoverLease { bucket: rig.bucket, path: "log".into() }).unwrap();
    assert_eq!(kind(rig.write(second, 6, b"late", true)), Some(ErrorKind::LeaseLost));
    assert_eq!(rig.bytes_at("log"), Some(b"onetwo".into()));
    rig.assert_consistent();
}

#[test]
fn a_hidden_writer_replaces_the_file_only_when_it_closes() {
    let mut rig = Rig::new();
    rig.put_bytes("file", b"old").unwrap();
    let [closed, abandoned, idle] = [0; 3].map(|_| rig.open("file", false, true).unwrap());
    [closed, abandoned, idle].iter().for_each(|&writer| drop(rig.write(writer, 0, b"newer", false).unwrap()));
    rig.change(AbandonWriter { writer: abandoned }).unwrap();
    rig.pass_time(WRITER_IDLE_LIMIT_MS + 1);
    rig.write(closed, 5, b"", false).unwrap();
    rig.change(CloseIdleWriters { writers: vec![closed, idle] }).unwrap();
    assert_eq!(kind(rig.write(idle, 5, b"", true)), Some(ErrorKind::LeaseLost));
    assert_eq!(rig.bytes_at("file"), Some(b"old".into()));
    rig.write(closed, 5, b"!", true).unwrap();
    assert_eq!(rig.bytes_at("file"), Some(b"newer!".into()));
    assert_eq!(rig.ask(GetUsage { id: rig.bucket }), Ok(Usage { bytes: 6, objects: 1 }));
    rig.delete("file");
    rig.assert_nothing_is_left();
}

#[test]
fn writes_that_overlap_leave_a_gap_at_the_close_or_run_too_far_ahead_are_refused() {
    let mut rig = Rig::new();
    let writer = rig.open("file", false, false).unwrap();
    rig.write(writer, 0, b"abc", false).unwrap();
    assert_eq!(kind(rig.write(writer, 2, b"cd", false)), Some(ErrorKind::WrongOffset));
    assert_eq!(kind(rig.write(writer, 4, b"e", true)), Some(ErrorKind::WrongOffset));
    (0..MAX_CHUNKS_AHEAD as u64).for_each(|at| drop(rig.write(writer, 10 + at, b"x", false).unwrap()));
    assert_eq!(kind(rig.write(writer, u64::MAX, b"x", false)), Some(ErrorKind::WrongOffset));
    assert_eq!(rig.bytes_at("file"), Some(b"abc".into()));
    rig.assert_consistent();
}

#[test]
fn many_appends_make_a_shallow_content_that_is_noted_and_coalesced() {
    let mut rig = Rig::new();
    rig.put_bytes("logs/a", b"").unwrap();
    let bytes: Vec<_> = (0..600).map(|number| number as u8).collect();
    bytes.iter().for_each(|&byte| drop(rig.append("logs/a", &[byte]).unwrap()));
    rig.rename("logs", "old", RenameMode::Exact).unwrap();
    let (before, mut depth) = (rig.get("old/a").unwrap(), 0);
    assert_eq!(rig.read_content(before.content, &mut depth), bytes);
    assert_eq!(depth, 5);

    let file = rig.ask(ListFragmented::default()).unwrap().files.pop();
    let draft = rig.store(&bytes).1;
    rig.change(Coalesce { file, content: before.content, draft }).unwrap();
    let after = rig.get("old/a").unwrap();
    assert_eq!((rig.read(&after), after.summary, after.appends), (bytes, before.summary, 0));
    rig.delete("old/a");
    rig.assert_nothing_is_left();
}

#[test]
fn a_large_directory_goes_at_once_and_is_cleared_in_steps() {
    let mut rig = Rig::new();
    (0..2500).for_each(|number| assert!(rig.put(&format!("top/{}/{number}", number % 70), inline(1)).is_ok()));
    rig.delete_path("top", true).unwrap();
    assert_eq!(rig.read_all(""), BTreeMap::new());
    rig.reclaim_once();
    assert!((1400..1600).contains(&rig.ask(GetUsage { id: rig.bucket }).unwrap().objects));
    rig.assert_consistent();
    rig.assert_nothing_is_left();
}

#[test]
fn a_full_quota_stops_no_delete() {
    let mut rig = Rig::new();
    rig.put_bytes("a/b/c", b"").unwrap();
    let quota = Some(Quota { objects: Some(0), ..Quota::default() });
    rig.change(UpdateBucket { bucket: rig.bucket, quota, ..UpdateBucket::default() }).unwrap();
    rig.delete_path("a/b", true).unwrap();
    assert_eq!(rig.list_directory("", 10), ["a/"]);
}

#[test]
fn a_rename_cannot_make_a_key_too_long_even_through_an_earlier_one() {
    let mut rig = Rig::new();
    rig.put_bytes(&format!("a/{}", "x".repeat(1018)), b"").unwrap();
    rig.put_bytes("b/", b"").unwrap();
    rig.rename("a", "b", RenameMode::Into).unwrap();
    assert_eq!(kind(rig.rename("b", "bbbb", RenameMode::Exact)), Some(ErrorKind::KeyTooLong));
    rig.rename("b", "bbb", RenameMode::Exact).unwrap();
    assert_eq!(rig.read_all("").keys().map(String::len).max(), Some(1024));
}

#[test]
fn rights_on_a_file_or_an_empty_directory_do_not_reach_a_full_one() {
    let mut rig = Rig::new();
    ["full/file", "empty/"].iter().for_each(|key| assert!(rig.put_bytes(key, b"").is_ok()));
    let (bucket, rights) = (rig.bucket, Some(Rights { file: true, empty_directory: true, any_directory: false }));
    let delete = |path: &str| DeletePath { bucket, path: path.into(), recursive: true, rights, ..Default::default() };
    let rename = |from: &str, to: &str, mode: RenameMode| RenamePath {
        bucket,
        from: from.into(),
        to: to.into(),
        mode: mode.into(),
        rights,
        rights_into: None,
        seen: None,
    };
    assert_eq!(kind(rig.change(delete("full"))), Some(ErrorKind::AccessDenied));
    assert_eq!(kind(rig.change(rename("full", "other", RenameMode::Exact))), Some(ErrorKind::AccessDenied));
    assert_eq!(kind(rig.change(rename("full/file", "empty", RenameMode::Into))), Some(ErrorKind::AccessDenied));
    assert_eq!(kind(rig.change(delete("empty"))), None);
}

#[test]
fn a_request_id_gets_its_first_outcome_until_it_is_too_old() {
    let mut rig = Rig::new();
    let (bucket, id) = (rig.bucket, |digest| Some(RequestId { issued_ms: 0, digest: vec![digest].into() }));
    let delete = || DeletePath { bucket, path: "a".into(), rights: ALL, ..Default::default() };
    for _ in 0..2 {
        assert_eq!(kind(rig.change(Once(id(1), delete()))), Some(ErrorKind::NoSuchKey));
        rig.put_bytes("a", b"").unwrap();
        assert_eq!(kind(rig.change(Once(id(2), delete()))), None);
    }
    assert!(rig.get("a").is_some());
    rig.pass_time(REQUEST_MEMORY_MS + 1);
    rig.change(CloseIdleWriters::default()).unwrap();
    assert_eq!(rig.ask(RecallRequest { request: id(2) }), Ok(Recalled { outcome: None }));
    assert_eq!(kind(rig.change(Once(id(2), delete()))), Some(ErrorKind::InvalidArgument));
}
