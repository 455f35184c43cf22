//! The rows and commands of formats 1 to 3.

use super::*;

fn stored_disks(rig: &mut Rig, node: u64) -> Vec<Disk> {
    rig.state().get::<Node>(&Table::Nodes.at(node)).unwrap().unwrap().disks
}

#[test]
fn a_node_that_lists_no_disk_has_its_first_and_finalizing_writes_that_down() {
    let mut rig = Rig::unfinalized();
    for node in rig.state().catalog.clone().nodes() {
        rig.txn.put(Table::Nodes.at(node.id), &Node { disks: Vec::new(), ..node.clone() });
    }
    rig.txn = Txn::new(State::load(rig.state().database().clone(), read_catalog).unwrap().into());
    let first = |id| Disk { id, ..Disk::default() };

    rig.change(OpenContainer { scheme: None, disks: NODES.into() }).unwrap();
    rig.change(AddDisk { node: 2, token: 7, former_id: None }).unwrap();
    assert_eq!(stored_disks(&mut rig, 2), [first(2), Disk { id: 4, token: 7, leaving: false }]);
    assert_eq!(stored_disks(&mut rig, 3), []);

    rig.change(FinalizeUpgrade {}).unwrap();
    assert_eq!(stored_disks(&mut rig, 3), [first(3)]);
    rig.assert_consistent();
}

#[test]
fn a_logged_update_of_a_bucket_sets_its_scheme_whole_or_not_at_all_and_begins_no_conversion() {
    let mut rig = Rig::unfinalized();
    let update = |owner: &str, copies| UpdateBucket {
        bucket: rig.bucket,
        owner: Some(owner.into()),
        quota: None,
        former_scheme: Some(Scheme::copies(copies)),
    };
    let (sound, unsound, id) = (update(ROOT_USER, 2), update("nobody", 1), rig.bucket);
    rig.change(sound).unwrap();
    assert_eq!(kind(rig.change(unsound)), Some(ErrorKind::NoSuchUser));
    let bucket = rig.state().catalog.bucket_by_id(id).unwrap();
    assert_eq!((bucket.scheme, bucket.is_converting()), (Some(Scheme::copies(2)), false));
}

#[test]
fn a_logged_change_of_replicas_that_names_no_shards_adds_full_copies() {
    let mut rig = Rig::unfinalized();
    let container = rig.change(OpenContainer { scheme: None, disks: vec![1] }).unwrap().id;
    rig.put("a", block(container, 0, 5000)).unwrap();
    rig.open_session();
    rig.change(ChangeReplicas { container, add: vec![2, 3], ..ChangeReplicas::default() }).unwrap();
    let replicas = rig.ask(GetContainer { container, offset: None }).unwrap().replicas;
    assert!(replicas.iter().map(|replica| (replica.disk, replica.shard)).eq([(1, 0), (2, 0), (3, 0)]));
}
