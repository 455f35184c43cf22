//! The rules that keep each in-sync copy whole.

use super::*;

fn open(rig: &mut Rig) -> u64 {
    rig.change(OpenContainer { scheme: None, disks: NODES.into() }).unwrap().id
}

fn sound_disks(rig: &mut Rig, container: u64) -> Vec<u64> {
    rig.ask(GetContainer { container, offset: None })
        .unwrap()
        .replicas
        .iter()
        .filter(|replica| replica.is_sound())
        .map(|replica| replica.disk)
        .collect()
}

#[test]
fn a_commit_marks_the_copies_that_it_missed_and_needs_two_in_sync() {
    let mut rig = Rig::new();
    let container = open(&mut rig);
    let missing =
        |disk, offset| Draft { missed: vec![MissedCopy { container, disk }], ..block(container, offset, 5000) };
    rig.put("a", missing(3, 0)).unwrap();
    assert!(rig.put("b", missing(2, 8192)).is_err());
    assert_eq!(sound_disks(&mut rig, container), [1, 2]);

    rig.change(SettleContainer { container, offset: 0, close: true }).unwrap();
    rig.change(FinishReplicaTasks {
        disk: 3,
        replica_tasks: vec![FinishedReplicaTask { container, revision: 0, repaired: true, shard: 0 }],
    })
    .unwrap();
    assert_eq!(sound_disks(&mut rig, container), NODES);
    rig.assert_consistent();
}

#[test]
fn no_block_is_committed_where_a_datanode_may_have_swept() {
    let mut rig = Rig::new();
    let container = open(&mut rig);
    rig.change(SettleContainer { container, offset: 16_384, close: false }).unwrap();
    assert!(rig.put("below", block(container, 8192, 5000)).is_err());
    rig.put("above", block(container, 16_384, 5000)).unwrap();

    let page = rig.change(StagePage { draft: Some(block(container, 32_768, 5000)) }).unwrap().id;
    rig.open_session();
    assert!(rig.put("after the lease", block(container, 65_536, 5000)).is_err());
    assert!(rig.put("after the node session", draft(5000, piece::Source::Content(page))).is_err());
    rig.reclaim_all();
    assert_eq!(
        rig.ask(GetHolding { disk: 1, container }).unwrap().live,
        [LiveBlock { offset: 16_384, length: 5000, shares: 0 }]
    );
    rig.assert_consistent();
}

#[test]
fn replicas_change_only_as_they_were_planned_and_never_to_no_sound_copy() {
    let mut rig = Rig::new();
    let container = open(&mut rig);
    rig.put("dir/a", block(container, 0, 5000)).unwrap();
    let drop =
        |revision, disks: &[u64]| ChangeReplicas { container, revision, drop: disks.into(), ..Default::default() };
    assert!(rig.change(drop(0, &[1])).is_err(), "it is not closed");
    rig.open_session();
    rig.change(ReportDamage { container, disk: 2 }).unwrap();
    assert!(rig.change(drop(0, &[1])).is_err(), "the damage is news");

    let revision = rig.ask(GetContainer { container, offset: None }).unwrap().revision;
    assert!(rig.change(drop(revision, &[1, 3])).is_err());
    rig.change(drop(revision, &[1])).unwrap();
    assert_eq!(sound_disks(&mut rig, container), [3]);
    rig.assert_consistent();

    let lost = FindKeys { blocks: vec![BadBlocks { container, offsets: vec![0] }] };
    assert_eq!(crate::migration::find_keys(rig.state(), &lost).unwrap().paths, ["/s3v/data/dir/a"]);
}

#[test]
fn shards_commit_with_one_to_spare_and_a_doubled_shard_counts_once() {
    let mut rig = Rig::new();
    let more: Vec<u64> =
        (1..=2).map(|token| rig.change(AddDisk { node: 1, token, former_id: None }).unwrap().id).collect();
    let open = OpenContainer { scheme: Some(Scheme::erasure(2, 2)), disks: vec![1, 2, 3, more[0]] };
    let container = rig.change(open).unwrap().id;
    let missing =
        |disk, offset| Draft { missed: vec![MissedCopy { container, disk }], ..block(container, offset, 50_000) };
    rig.put("a", missing(3, 0)).unwrap();
    assert!(rig.put("b", missing(2, 1 << 20)).is_err());
    rig.open_session();

    let change = |rig: &mut Rig, add: &[u64], drop: &[u64]| {
        let revision = rig.ask(GetContainer { container, offset: None }).unwrap().revision;
        rig.change(ChangeReplicas {
            container,
            revision,
            add: add.into(),
            drop: drop.into(),
            shards: vec![0; add.len()],
        })
    };
    change(&mut rig, &more[1..], &[]).unwrap();
    for (shard, counts) in [(1, false), (0, true)] {
        let replica_tasks = vec![FinishedReplicaTask { container, revision: 0, repaired: true, shard }];
        rig.change(FinishReplicaTasks { disk: more[1], replica_tasks }).unwrap();
        assert_eq!(sound_disks(&mut rig, container).contains(&more[1]), counts, "repaired as shard {shard}");
    }
    assert!(change(&mut rig, &[], &[2, more[0]]).is_err(), "two replicas would be left, both with shard 0");
    change(&mut rig, &[], &[1, 2]).unwrap();
    rig.assert_consistent();
}

#[test]
fn a_disk_is_forgotten_only_when_it_is_leaving_and_empty_and_never_a_nodes_last() {
    let mut rig = Rig::new();
    assert_eq!(kind(rig.change(RemoveDisk { disk: 1 })), Some(ErrorKind::InvalidArgument));
    let add = AddDisk { node: 1, token: 7, former_id: None };
    assert_eq!([rig.change(add), rig.change(add)], [Ok(Id { id: 4 }), Ok(Id { id: 4 })]);
    let container = open(&mut rig);
    rig.put("a", block(container, 0, 5000)).unwrap();
    assert!(rig.change(ForgetDisk { disk: 4 }).is_err());
    rig.change(RemoveDisk { disk: 1 }).unwrap();
    assert!(rig.change(ForgetDisk { disk: 1 }).is_err() && rig.change(RemoveDisk { disk: 4 }).is_err());

    rig.delete("a");
    rig.open_session();
    rig.reclaim_all();
    rig.change(ForgetDisk { disk: 1 }).unwrap();
    assert_eq!(rig.state().catalog.node(1).unwrap().disks, [Disk { id: 4, token: 7, leaving: false }]);
    rig.assert_consistent();
}
