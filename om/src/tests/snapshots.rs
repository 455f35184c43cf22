//! Snapshots of a tree that changes at random: each stays as it was, and any one plus a diff is any other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::prelude::*;

use super::files::{World, children};
use super::*;
use crate::db::split_key;

type Keys = BTreeMap<String, Vec<u8>>;

impl Rig {
    fn snapshot(&mut self, name: &str) {
        self.change(CreateSnapshot { bucket: self.bucket, name: name.into() }).unwrap();
    }

    fn delete_snapshot(&mut self, name: &str) {
        self.change(DeleteSnapshot { bucket: self.bucket, name: name.into() }).unwrap();
    }

    fn diff(&mut self, path: &str, from: &str, to: &str) -> Result<Vec<Difference>> {
        let (mut all, mut next) = (Vec::new(), Some(Default::default()));
        while let Some(cursor) = next {
            let page = self.ask(DiffSnapshots {
                bucket: self.bucket,
                path: path.into(),
                from: from.into(),
                to: to.into(),
                cursor,
            })?;
            all.extend(page.differences);
            next = page.next;
        }
        Ok(all)
    }

    /// As HDFS prints it, sorted.
    fn shown_diff(&mut self, from: &str) -> Vec<String> {
        let show = |found: Difference| match found.kind() {
            DifferenceKind::Created => format!("+ {}", found.path),
            DifferenceKind::Deleted => format!("- {}", found.path),
            DifferenceKind::Modified => format!("M {}", found.path),
            DifferenceKind::Renamed => format!("R {} {}", found.path, found.new_path),
        };
        let mut lines: Vec<_> = self.diff("", from, "").unwrap().into_iter().map(show).collect();
        lines.sort();
        lines
    }

    fn restore(&mut self, snapshot: &str, path: &str) -> Result<usize> {
        let (bucket, mut next, mut changed) = (self.bucket, Some(String::new()), 0);
        while let Some(after) = next {
            let page = self.ask(ListUnrestored { bucket, snapshot: snapshot.into(), path: path.into(), after })?;
            (next, changed) = (page.next.clone(), changed + page.keys.len() + page.directories.len());
            self.change(RestoreKeys {
                bucket,
                snapshot: snapshot.into(),
                unrestored: Some(page),
                undo: String::new(),
            })?;
        }
        Ok(changed)
    }

    fn statuses(&mut self) -> Vec<(String, u64)> {
        let all = self.ask(ListSnapshots { bucket: self.bucket, with_space: true }).unwrap().snapshots;
        all.into_iter().map(|status| (status.snapshot.unwrap().name, status.own_bytes.unwrap())).collect()
    }

    fn stored_bytes(&mut self) -> u64 {
        self.reclaim_all();
        let pieces =
            self.state.all::<Content>(Table::Contents.key()).unwrap().into_iter().flat_map(|content| content.pieces);
        let inline =
            pieces.filter(|piece| matches!(piece.source, Some(piece::Source::Inline(_)))).map(|piece| piece.length);
        let blocks = self.state.all::<LiveBlock>(Table::Blocks.key()).unwrap();
        inline.chain(blocks.iter().map(|block| block.length.into())).sum()
    }
}

/// The file at a path, or all that is below it if it ends in a slash, by the rest of the key.
fn under(keys: &Keys, path: &str) -> Keys {
    let is_directory = path.is_empty() || path.ends_with('/');
    let rest = |key: &String| key.strip_prefix(path).filter(|rest| is_directory || rest.is_empty()).map(String::from);
    keys.iter().filter_map(|(key, bytes)| Some((rest(key)?, bytes.clone()))).collect()
}

fn take(keys: &mut Keys, path: &str) -> Keys {
    let taken = under(keys, path);
    keys.retain(|key, _| !key.strip_prefix(path).is_some_and(|rest| taken.contains_key(rest)));
    taken
}

fn put(keys: &mut Keys, path: &str, part: Keys) {
    keys.extend(part.into_iter().map(|(rest, bytes)| (format!("{path}{rest}"), bytes)));
}

/// As DistCp does: sets the renamed aside and deletes, deepest first; puts them back; and copies what is new.
fn patch(mut keys: Keys, mut differences: Vec<Difference>, source: &Keys) -> Keys {
    use DifferenceKind::*;
    differences.sort_by_key(|found| Reverse(found.path.len()));
    assert!(differences.iter().all(|found| differences.iter().filter(|other| *other == found).count() == 1));
    let of_kind = |kinds: &'static [DifferenceKind]| differences.iter().filter(|found| kinds.contains(&found.kind()));
    let taken: Vec<_> = of_kind(&[Renamed, Deleted]).map(|found| (found, take(&mut keys, &found.path))).collect();
    for (found, part) in taken.into_iter().filter(|(found, _)| found.kind() == Renamed) {
        put(&mut keys, &found.new_path, part);
    }
    for Difference { new_path, .. } in of_kind(&[Created]) {
        put(&mut keys, new_path, under(source, new_path));
    }
    for Difference { new_path, .. } in of_kind(&[Modified]) {
        keys.remove(new_path);
        keys.extend(source.get(new_path).map(|bytes| (new_path.clone(), bytes.clone())));
    }
    keys
}

/// The empty name is the live tree.
fn check(world: &mut World, taken: &BTreeMap<String, Keys>) {
    let mut sides = taken.clone();
    sides.insert(String::new(), world.keys.clone());
    let [(from, before), (to, after)] = [0; 2].map(|_| sides.iter().choose(&mut world.rng).unwrap());
    let path = if world.rng.random() { String::new() } else { world.path() };
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let (before, after) = (under(before, &prefix), under(after, &prefix));
    match world.rig.diff(&path, from, to) {
        Ok(differences) => assert_eq!(patch(before, differences.clone(), &after), after, "{path} {differences:?}"),
        Err(_) => assert!(before.is_empty() && after.is_empty()),
    }

    let Some((name, keys)) = taken.iter().choose(&mut world.rng) else { return };
    assert_eq!(&world.rig.read_all(&format!(".snapshot/{name}/")), keys);
    assert_eq!(world.rig.read_all(&format!("{prefix}.snapshot/{name}/")), under(keys, &prefix));
    let having = taken.iter().filter(|(_, keys)| path.is_empty() || !under(keys, &prefix).is_empty());
    let having: Vec<_> = having.map(|(name, _)| format!("{name}/")).collect();
    assert_eq!(world.rig.list_directory(&format!("{prefix}.snapshot"), 2), having);
    if having.contains(&format!("{name}/")) {
        assert_eq!(world.rig.list_directory(&format!("{prefix}.snapshot/{name}"), 2), children(keys, &prefix));
    }
}

fn restore(world: &mut World, name: &str, keys: &Keys) {
    let path = if world.rng.random_bool(0.2) { String::new() } else { world.path() };
    let parts = if path.is_empty() { vec![path.clone()] } else { vec![path.clone(), format!("{path}/")] };
    if !path.is_empty() && parts.iter().all(|part| under(keys, part).is_empty()) {
        return assert_eq!(kind(world.rig.restore(name, &path)), Some(ErrorKind::NoSuchKey));
    }
    let missing = path.match_indices('/').map(|(slash, _)| &path[..slash]).find(|above| !world.is_directory(above));
    if missing.is_some_and(|missing| world.keys.contains_key(missing)) {
        return assert_eq!(kind(world.rig.restore(name, &path)), Some(ErrorKind::NotDirectory));
    }
    for writer in std::mem::take(&mut world.writers).into_keys() {
        world.rig.change(AbandonWriter { writer }).unwrap();
    }
    world.rig.restore(name, &path).unwrap();
    assert_eq!(world.rig.restore(name, &path), Ok(0));
    for part in parts {
        take(&mut world.keys, &part);
        put(&mut world.keys, &part, under(keys, &part));
    }
}

#[test]
fn each_snapshot_stays_as_it_was_and_diffs_lead_from_any_to_any_and_all_space_returns() {
    for seed in 0..10 {
        let (mut world, mut taken) = (World::new(seed), BTreeMap::<String, Keys>::new());
        for round in 0..120 {
            for _ in 0..world.rng.random_range(0..12) {
                // Time often stands still, so that no diff can rely on it.
                world.rig.pass_time(world.rng.random_range(0..2));
                world.step();
            }
            match (world.rng.random_range(0..10), taken.keys().choose(&mut world.rng).cloned()) {
                (0..3, Some(name)) => {
                    let before = world.rng.random_bool(0.3).then(|| (world.rig.stored_bytes(), world.rig.statuses()));
                    world.rig.delete_snapshot(&name);
                    taken.remove(&name);
                    if let Some((stored, statuses)) = before {
                        assert!(statuses.contains(&(name, stored - world.rig.stored_bytes())));
                    }
                }
                (3, Some(name)) => restore(&mut world, &name, &taken[&name]),
                (4..8, _) => {
                    world.rig.snapshot(&format!("s{round:03}"));
                    taken.insert(format!("s{round:03}"), world.keys.clone());
                }
                _ => world.compare(),
            }
            check(&mut world, &taken);
            if round % 10 == 0 {
                world.rig.assert_consistent();
            }
        }
        while let Some(name) = world.rig.list_directory("", 1).first() {
            world.rig.delete_path(name.trim_end_matches('/'), true).unwrap();
        }
        for name in taken.keys().sample(&mut world.rng, usize::from(u8::MAX)) {
            assert_eq!(kind(world.rig.change(DeleteBucket { bucket: world.rig.bucket })), Some(ErrorKind::NotEmpty));
            world.rig.delete_snapshot(name);
        }
        world.rig.assert_nothing_is_left();
    }
}

#[test]
fn a_diff_has_the_entries_that_distcp_expects() {
    let mut rig = Rig::new();
    for key in ["moved/edited", "moved/same", "gone/a/b", "gone/saved", "both", "over", "x", "y", "still/"] {
        rig.put_bytes(key, b"1").unwrap();
    }
    rig.snapshot("s");
    rig.pass_time(1);
    rig.rename("moved", "there", RenameMode::Exact).unwrap();
    rig.append("there/edited", b"2").unwrap();
    ["new/a/b", "over", "brief"].iter().for_each(|key| assert!(rig.put_bytes(key, b"2").is_ok()));
    rig.delete("brief");
    for (from, to) in [("gone/saved", "new/saved"), ("both", "other"), ("x", "z"), ("y", "x"), ("z", "y")] {
        rig.rename(from, to, RenameMode::Exact).unwrap();
    }
    rig.append("other", b"2").unwrap();
    rig.delete_path("gone", true).unwrap();
    let wanted = "+ new/,- gone/,M ,M both,M moved/edited,M over,R both other,R gone/saved new/saved,R moved/ there/,R x y,R y x";
    assert_eq!(rig.shown_diff("s").join(","), wanted);
    rig.reclaim_all();
    assert_eq!(rig.shown_diff("s").join(","), wanted);
}

#[test]
fn long_diffs_restores_and_sweeps_go_in_pages() {
    let mut rig = Rig::new();
    let keys: Vec<_> = (0..2400).map(|number| format!("d/{number}")).collect();
    keys.iter().step_by(2).for_each(|key| assert!(rig.put(key, inline(1)).is_ok()));
    rig.snapshot("s");
    keys.iter().for_each(|key| assert!(rig.put(key, inline(2)).is_ok()));
    assert_eq!(rig.diff("d", "s", "").unwrap().len(), 1 + 2400);
    assert_eq!(rig.restore("s", "d"), Ok(2400));
    assert_eq!(rig.ask(GetUsage { id: rig.bucket }), Ok(Usage { bytes: 1200, objects: 1200 }));
    rig.delete_path("d", true).unwrap();
    rig.put("d/other", inline(1)).unwrap();
    assert_eq!(rig.diff("d", "s", "").unwrap().len(), 1 + 1200 + 1);
    rig.delete("d/other");
    rig.delete_snapshot("s");
    rig.assert_nothing_is_left();
}

#[test]
fn a_restore_brings_back_labels_but_no_grant_and_no_quota_stops_it() {
    let mut rig = Rig::new();
    let (bucket, rights) = (rig.bucket, Some(Rights { file: true, empty_directory: true, any_directory: true }));
    let chmod = |path: &str, mode| {
        let change = Some(update_path::Change::Attributes(Box::new(Attributes { mode, ..Attributes::default() })));
        UpdatePath { bucket, path: path.into(), rights, change }
    };
    let mode = |rig: &mut Rig, path: &str| {
        let found = rig.ask(GetPath { bucket, path: path.into(), with_content: false }).unwrap();
        found.directory.unwrap().attributes.unwrap().mode
    };
    let properties = Properties { acl: Some(Acl::default()), ..Properties::default() }.stored();
    let (target, (summary, draft)) =
        (rig.target("d/e/a").map(|target| Target { properties, ..target }), rig.store(b"123"));
    rig.change(PutObject { target, summary, draft, posted: false }).unwrap();
    let quota = Some(Quota { bytes: Some(4), ..Quota::default() });
    rig.change(UpdateBucket { bucket, quota, ..UpdateBucket::default() }).unwrap();
    ["", "d"].iter().for_each(|path| assert!(rig.change(chmod(path, Some(0o700))).is_ok()));
    rig.snapshot("s");

    rig.change(chmod("", Some(0o777))).unwrap();
    assert_eq!((mode(&mut rig, ".snapshot/s"), rig.shown_diff("s")), (Some(0o700), vec!["M ".into()]));
    rig.rename("d", "moved", RenameMode::Exact).unwrap();
    rig.restore("s", "").unwrap();
    assert_eq!((mode(&mut rig, ""), mode(&mut rig, "d")), (Some(0o700), Some(0o700)));
    assert_eq!(rig.get("d/e/a").unwrap().properties, None);
    assert_eq!(rig.ask(GetUsage { id: bucket }), Ok(Usage { bytes: 3, objects: 1 }));
}

#[test]
fn a_page_of_a_restore_is_shorter_if_its_keys_are_deep() {
    let mut rig = Rig::new();
    let keys: Vec<_> = (0..30).map(|number| format!("{number}/{}f", "a/".repeat(98))).collect();
    keys.iter().for_each(|key| assert!(rig.put(key, inline(1)).is_ok()));
    rig.snapshot("s");
    keys.iter().for_each(|key| rig.delete(key));
    let page = rig.ask(ListUnrestored { bucket: rig.bucket, snapshot: "s".into(), ..Default::default() }).unwrap();
    assert_eq!((page.keys.len(), page.directories.len()), (20, 20));
    assert_eq!(rig.restore("s", ""), Ok(60));
}

#[test]
fn s3_lists_snapshots_only_under_their_own_prefix() {
    let mut rig = Rig::new();
    rig.snapshot("a");
    rig.put_bytes("d/k", b"").unwrap();
    ["b", "b.1"].iter().for_each(|name| rig.snapshot(name));
    for (prefix, delimiter, wanted) in [
        ("", "", "d/k"),
        (".snapshot", "", ""),
        (".snapshot/", "/", ".snapshot/a/ .snapshot/b.1/ .snapshot/b/"),
        ("d/.snapshot/", "/", "d/.snapshot/b.1/ d/.snapshot/b/"),
        (".snapshot/b", "", ".snapshot/b.1/d/k .snapshot/b/d/k"),
        (".snapshot/", "b", ".snapshot/b"),
        (".snapshot/b/", "/", ".snapshot/b/d/"),
        (".snapshot/c/", "", ""),
    ] {
        let query = ListObjects {
            bucket: rig.bucket,
            prefix: prefix.into(),
            delimiter: delimiter.into(),
            limit: 9,
            ..Default::default()
        };
        let keys: Vec<_> = rig.ask(query).unwrap().entries.into_iter().map(|entry| entry.key).collect();
        assert_eq!(keys.join(" "), wanted, "{prefix}");
        assert!(keys.iter().all(|key| split_key(key).1 != "k" || rig.get(key).is_some()));
    }
}

#[test]
fn a_schedule_runs_once_a_period_and_deletes_only_its_own_oldest() {
    let mut rig = Rig::new();
    let (bucket, schedule) =
        (rig.bucket, Some(Schedule { name: "hourly".into(), every_seconds: 3600, keep: 2, last_ms: 0 }));
    rig.change(SetSchedule { bucket, schedule }).unwrap();
    rig.snapshot("hourly-by-hand");
    for half_hour in 1..=8 {
        rig.pass_time(1_800_000);
        rig.change(RunSchedule { bucket, name: "hourly".into() }).unwrap();
        if half_hour == 2 {
            rig.change(RenameSnapshot { bucket, name: "hourly-19700101-010000".into(), new_name: "kept".into() })
                .unwrap();
        }
    }
    let names: Vec<_> = rig.statuses().into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["hourly-by-hand", "kept", "hourly-19700101-030000", "hourly-19700101-040000"]);
}
