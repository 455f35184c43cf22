//! What om takes for proof of a loss, and what it names and clears once it has that.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use super::files::World;
use super::*;
use crate::namespace::lost::suspicion::Suspicion;
use crate::namespace::lost::{referrers, suspect_blocks};
use crate::plan::{DiskFacts, Topology};

impl Rig {
    /// Each suspect, with the claim that these disks lack its first suspect block. Disk 3 is taken to be down.
    fn losses(&mut self, lacking: &[u64]) -> Vec<(Suspect, Loss)> {
        let topology = Topology::new([1, 2].map(|id| DiskFacts { id, ..DiskFacts::default() }));
        let (mut suspicion, mut found) = (Suspicion::new(self.state(), topology), Vec::new());
        let mut next = Some(::bytes::Bytes::new());
        while let Some(from) = next {
            let page = referrers::find(&mut suspicion, &from).unwrap();
            for suspect in page.suspects {
                let SuspectBlock { path, piece } =
                    suspect_blocks::list(&mut suspicion, suspect.contents[0], None).unwrap().blocks.remove(0);
                let (referrer, block) = (suspect.referrer.clone(), piece.unwrap().block());
                found.push((suspect, Loss { referrer, path, block, lacking: lacking.into() }));
            }
            next = page.next;
        }
        found
    }

    fn clears(&mut self, loss: &Loss) -> bool {
        self.change(ClearLost { losses: vec![loss.clone()] }).unwrap().spared.is_empty()
    }

    fn damage_all(&mut self, disks: &[u64]) {
        for container in self.state().all::<Container>(Table::Containers.key()).unwrap() {
            for &disk in disks {
                self.change(ReportDamage { container: container.id, disk }).unwrap();
            }
        }
    }

    fn has_blocks(&mut self, content: u64) -> bool {
        let pieces = if content == 0 { Vec::new() } else { self.ask(GetContent { content }).unwrap().pieces };
        pieces.iter().any(|piece| piece.block().is_some() || piece.child().is_some_and(|child| self.has_blocks(child)))
    }
}

#[test]
fn nothing_is_cleared_on_one_witness() {
    let mut rig = Rig::new();
    rig.put_bytes("a", b"inline.").unwrap();
    rig.put_bytes("b", b"in blocks too.").unwrap();
    rig.put_bytes("c", b"blocks").unwrap();
    rig.damage_all(&[1, 2]);
    let [(_, b), (_, c)] = &rig.losses(&[1, 2])[..] else { panic!("`a` is inline") };
    assert!(!rig.clears(b), "disk 3 is only away");
    assert!(!rig.clears(&Loss { lacking: NODES.into(), ..b.clone() }), "disk 3 has reported no damage");
    rig.change(SetNodeState { node: 3, state: NodeState::Leaving.into() }).unwrap();
    assert!(!rig.clears(b), "a node that is leaving may return");

    let give_up = GiveUp { node: 3, disk: None };
    rig.change(give_up).unwrap();
    rig.change(SetNodeState { node: 3, state: NodeState::Active.into() }).unwrap();
    assert!(!rig.clears(b), "it is to stay");
    rig.change(give_up).unwrap();
    let session = rig.change(OpenSession { node: 3, profile: None }).unwrap().id;
    assert!(!rig.clears(b), "it has returned");
    assert_eq!(kind(rig.change(give_up)), Some(ErrorKind::InvalidArgument));

    rig.change(EndSession { node: 3, session }).unwrap();
    rig.change(give_up).unwrap();
    assert!(!rig.clears(&Loss { lacking: vec![1], ..b.clone() }), "disk 2 may have its damage in another block");
    assert!(!rig.clears(&Loss { block: c.block, ..b.clone() }), "that block is not its own");
    rig.put("c", inline(1)).unwrap();
    assert!(!rig.clears(c), "it has been uploaded again");
    assert!(rig.clears(b));
    assert_eq!(Vec::from_iter(["a", "b", "c"].map(|key| rig.get(key).is_some())), [true, false, true]);
    rig.assert_consistent();
}

#[test]
fn clearing_uncovers_no_older_version_and_costs_none() {
    let mut rig = Rig::new();
    rig.put("k", inline(7)).unwrap();
    rig.set_versioning(Versioning::Enabled).unwrap();
    rig.put_bytes("k", b"blocks").unwrap();
    rig.put_bytes("alone", b"blocks").unwrap();
    rig.set_versioning(Versioning::Suspended).unwrap();
    rig.damage_all(&NODES);
    assert!(rig.losses(&NODES).iter().all(|(_, loss)| rig.clears(loss)));

    let listed = rig.ask(ListVersions { bucket: rig.bucket, limit: 10, ..Default::default() }).unwrap().entries;
    let show = |entry: &VersionEntry| entry.object.as_ref().map(|it| (it.is_delete_marker, it.summary().size));
    assert_eq!(Vec::from_iter(listed.iter().flat_map(show)), [(true, 0), (false, 7)]);
    rig.assert_consistent();
}

#[test]
fn each_key_of_each_snapshot_is_named_as_it_was_and_only_those_are_cleared() {
    for seed in 0..10 {
        let (mut world, mut sides) = (World::new(seed), BTreeMap::new());
        for round in 0..25 {
            (0..world.rng.random_range(0..20)).for_each(|_| world.step());
            world.rig.change(CreateSnapshot { bucket: world.rig.bucket, name: format!("s{round}") }).unwrap();
            sides.insert(format!("s{round}"), world.keys.clone());
        }
        (0..20).for_each(|_| world.step());
        for name in sides.keys().cloned().sample(&mut world.rng, 8) {
            sides.remove(&name);
            world.rig.change(DeleteSnapshot { bucket: world.rig.bucket, name }).unwrap();
        }
        sides.insert(String::new(), world.keys.clone());
        let rig = &mut world.rig;
        let prefix = |side: &str| if side.is_empty() { String::new() } else { format!(".snapshot/{side}/") };

        let mut expected = BTreeSet::new();
        for (side, keys) in &mut sides {
            keys.retain(|key, _| {
                let content = rig.get(&(prefix(side) + key)).unwrap().content;
                !(rig.has_blocks(content) && expected.insert((side.clone(), key.clone())))
            });
        }
        rig.damage_all(&NODES);
        let named = rig.losses(&NODES).into_iter().flat_map(|(suspect, _)| suspect.appearances);
        let mut named: Vec<_> = named.map(|appearance| (appearance.snapshot, appearance.key)).collect();
        named.sort();
        assert!(!named.is_empty());
        assert_eq!(named, Vec::from_iter(expected));

        // The second pass is for what was below deleted directories.
        for _ in 0..2 {
            let losses = rig.losses(&NODES).into_iter().map(|(_, loss)| loss).collect();
            rig.change(ClearLost { losses }).unwrap();
            rig.assert_consistent();
            rig.reclaim_all();
        }
        assert_eq!(rig.losses(&NODES), []);
        assert!(!rig.has_rows(Table::Blocks));
        for (side, keys) in &sides {
            assert_eq!(&rig.read_all(&prefix(side)), keys);
            let diff = DiffSnapshots { bucket: rig.bucket, from: side.clone(), ..DiffSnapshots::default() };
            for Difference { kind, path, .. } in rig.ask(diff).unwrap().differences {
                let is_of_a_file = !path.is_empty() && !path.ends_with('/');
                assert!(kind == DifferenceKind::Created as i32 || !is_of_a_file || keys.contains_key(&path));
            }
        }
        for name in sides.into_keys().filter(|name| !name.is_empty()) {
            rig.change(DeleteSnapshot { bucket: rig.bucket, name }).unwrap();
        }
        while let Some(name) = rig.list_directory("", 1).first() {
            rig.delete_path(name.trim_end_matches('/'), true).unwrap();
        }
        rig.assert_nothing_is_left();
    }
}

#[test]
fn a_disk_that_was_given_up_is_back_only_if_its_node_has_a_session() {
    let mut rig = Rig::new();
    rig.change(AddDisk { node: 1, token: 7, former_id: None }).unwrap();
    rig.change(GiveUp { node: 1, disk: Some(4) }).unwrap();
    rig.change(GiveUp { node: 3, disk: None }).unwrap();
    let lately_heard = [(1, 1), (4, 1), (3, 3)].map(|(id, node)| DiskFacts { id, node, ..DiskFacts::default() });
    assert_eq!(rig.state().returned_disks(&Topology::new(lately_heard)), Ok(vec![4]));
}
