//! The rules that guard an operator's commands.

use super::*;

/// Four disks on three nodes, of which node 1 has disks 1 and 4.
fn four_disks() -> Rig {
    let mut rig = Rig::new();
    let roles = Some(Roles { om: true, datanode: true, gateway: true });
    for node in rig.state().catalog.clone().nodes() {
        rig.txn.save_node(Node { profile: Some(Profile { roles, ..Profile::default() }), ..node.clone() });
    }
    rig.change(AddDisk { node: 1, token: 7, former_id: None }).unwrap();
    rig
}

impl Rig {
    /// Returns why it was refused, or nothing if it was applied.
    fn refusal(&mut self, health: &DiskHealth, command: impl Into<Command>) -> String {
        self.sequence += 1;
        let command = Command { disk_health: Some(health.clone().into()), ..command.into() };
        let outcome = self.propose(self.sequence, self.sequence, command).unwrap().outcomes.remove(0);
        outcome.error.map(|error| error.detail).unwrap_or_default()
    }

    fn coded(&self, data_shards: u32, parity_shards: u32) -> Command {
        SetScheme { bucket: self.bucket, scheme: Some(Scheme::erasure(data_shards, parity_shards)) }.into()
    }
}

fn decommission(node: u64) -> Command {
    SetNodeState { node, state: NodeState::Leaving.into() }.into()
}

#[test]
fn of_two_commands_that_were_both_proposed_with_one_disk_to_spare_the_second_is_refused() {
    let all_up = DiskHealth::default();
    let commands = |rig: &Rig| [RemoveDisk { disk: 4 }.into(), decommission(2), decommission(3), rig.coded(2, 2)];
    for (first, second) in (0..4).flat_map(|first| (0..4).map(move |second| (first, second))) {
        let mut rig = four_disks();
        assert_eq!(rig.refusal(&all_up, rig.coded(2, 1)), "");
        let commands = commands(&rig);
        assert_eq!(rig.refusal(&all_up, commands[first].clone()), "");
        let refusal = rig.refusal(&all_up, commands[second].clone());
        assert_eq!(refusal.contains("needs"), first != second, "{first}, then {second}: {refusal}");
    }
}

#[test]
fn a_dead_disk_may_go_and_is_no_spare() {
    for health in [
        DiskHealth { broken: vec![4], ..DiskHealth::default() },
        DiskHealth { down: vec![4], keep_no_data: vec![4], ..DiskHealth::default() },
    ] {
        let mut rig = four_disks();
        assert_eq!(rig.refusal(&health, rig.coded(2, 1)), "");
        let refusal = rig.refusal(&health, decommission(2));
        assert!(refusal.starts_with("the bucket /s3v/data is coded 2+1, which needs 3 disks, and without node 2 "));
        assert_eq!(rig.refusal(&DiskHealth::default(), rig.coded(2, 2)), "");
        assert_eq!(rig.refusal(&health, RemoveDisk { disk: 4 }), "");
    }
}

#[test]
fn only_a_broken_disk_can_be_given_up() {
    let (mut rig, give_up) = (four_disks(), GiveUp { node: 1, disk: Some(4) });
    assert_eq!(rig.refusal(&DiskHealth::default(), give_up), "disk 4 works, so it is not lost");
    assert!(rig.refusal(&DiskHealth { down: vec![1, 4], ..DiskHealth::default() }, give_up).contains("is down"));
    assert_eq!(rig.refusal(&DiskHealth { broken: vec![4], ..DiskHealth::default() }, give_up), "");
}

#[test]
fn a_command_of_the_last_release_is_held_to_no_new_rule() {
    let mut rig = four_disks();
    assert_eq!(rig.refusal(&DiskHealth::default(), rig.coded(2, 2)), "");
    rig.change(RemoveDisk { disk: 4 }).unwrap();
}

#[test]
fn nothing_is_given_up_before_the_upgrade_is_finalized() {
    assert_eq!(kind(Rig::unfinalized().change(GiveUp { node: 2, disk: None })), Some(ErrorKind::Unsupported));
}

#[test]
fn a_node_may_enter_maintenance_with_no_disk_to_spare() {
    let (mut rig, all_up) = (four_disks(), DiskHealth::default());
    assert_eq!(rig.refusal(&all_up, rig.coded(2, 2)), "");
    assert_eq!(rig.refusal(&all_up, SetNodeState { node: 2, state: NodeState::Maintenance.into() }), "");
}
