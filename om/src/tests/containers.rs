//! The rules that keep each in-sync copy whole.

use super::*;

fn open(rig: &mut Rig) -> u64 {
    rig.change(OpenContainer { scheme: None, nodes: NODES.into() }).unwrap().id
}

fn sound_nodes(rig: &mut Rig, container: u64) -> Vec<u64> {
    rig.ask(GetContainer { container })
        .unwrap()
        .slots
        .iter()
        .filter(|slot| slot.is_sound())
        .map(|slot| slot.node)
        .collect()
}

#[test]
fn a_commit_marks_the_copies_that_it_missed_and_needs_two_in_sync() {
    let mut rig = Rig::new();
    let container = open(&mut rig);
    let missing =
        |node, offset| Draft { missed: vec![MissedCopy { container, node }], ..block(container, offset, 5000) };
    rig.put("a", missing(3, 0)).unwrap();
    assert!(rig.put("b", missing(2, 8192)).is_err());
    assert_eq!(sound_nodes(&mut rig, container), [1, 2]);

    rig.change(SettleContainer { container, offset: 0, seal: true }).unwrap();
    rig.change(FinishChores { node: 3, chores: vec![FinishedChore { container, revision: 0, mended: true }] }).unwrap();
    assert_eq!(sound_nodes(&mut rig, container), NODES);
    rig.assert_consistent();
}

#[test]
fn no_block_is_committed_where_a_datanode_may_have_swept() {
    let mut rig = Rig::new();
    let container = open(&mut rig);
    rig.change(SettleContainer { container, offset: 16_384, seal: false }).unwrap();
    assert!(rig.put("below", block(container, 8192, 5000)).is_err());
    rig.put("above", block(container, 16_384, 5000)).unwrap();

    let page = rig.change(StagePage { draft: Some(block(container, 32_768, 5000)) }).unwrap().id;
    rig.register();
    assert!(rig.put("after the lease", block(container, 65_536, 5000)).is_err());
    assert!(rig.put("after the registration", draft(5000, piece::Source::Content(page))).is_err());
    rig.reclaim_all();
    assert_eq!(
        rig.ask(GetHolding { node: 1, container }).unwrap().live,
        [LiveBlock { offset: 16_384, length: 5000, shares: 0 }]
    );
    rig.assert_consistent();
}

#[test]
fn slots_change_only_as_they_were_judged_and_never_to_no_sound_copy() {
    let mut rig = Rig::new();
    let container = open(&mut rig);
    rig.put("dir/a", block(container, 0, 5000)).unwrap();
    let drop = |revision, nodes: &[u64]| ChangeSlots { container, revision, add: Vec::new(), drop: nodes.into() };
    assert!(rig.change(drop(0, &[1])).is_err(), "it is not sealed");
    rig.register();
    rig.change(ReportDamage { container, node: 2 }).unwrap();
    assert!(rig.change(drop(0, &[1])).is_err(), "the damage is news");

    let revision = rig.ask(GetContainer { container }).unwrap().revision;
    assert!(rig.change(drop(revision, &[1, 3])).is_err());
    rig.change(drop(revision, &[1])).unwrap();
    assert_eq!(sound_nodes(&mut rig, container), [3]);
    rig.assert_consistent();

    let lost = FindKeys { blocks: vec![BadBlocks { container, offsets: vec![0] }] };
    assert_eq!(check::find_keys(rig.state(), &lost).unwrap().paths, ["/s3v/data/dir/a"]);
}
