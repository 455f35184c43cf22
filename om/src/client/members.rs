//! This node's own members of the Raft group. It has one on each disk, and they come and go with the disks.

use std::sync::Arc;

use futures::future::join_all;
use o3_proto::{ErrorKind, Result};

use super::Namespace;
use crate::member::Member;

impl Namespace {
    pub fn attach(self: &Arc<Self>, member: Arc<Member>) {
        self.members.rcu(|members| [&members[..], std::slice::from_ref(&member)].concat());
        self.tasks.lock().spawn(self.clone().follow_raft(member));
    }

    /// The caller is to close it.
    pub fn detach(&self, disk: u64) -> Option<Arc<Member>> {
        let is_other = |member: &&Arc<Member>| member.me() != disk;
        let before = self.members.rcu(|members| Vec::from_iter(members.iter().filter(is_other).cloned()));
        before.iter().find(|member| member.me() == disk).cloned()
    }

    pub fn member(&self, disk: u64) -> Result<Arc<Member>> {
        let member = self.members.load().iter().find(|member| member.me() == disk).cloned();
        member.ok_or_else(|| ErrorKind::Unavailable.because(format!("disk {disk} is out of service")))
    }

    pub fn members(&self) -> Arc<Vec<Arc<Member>>> {
        self.members.load_full()
    }

    /// The one that leads and is in touch with a quorum, if this node has it.
    pub fn leading_member(&self) -> Option<Arc<Member>> {
        self.members.load().iter().find(|member| member.leading_term().is_some()).cloned()
    }

    /// The disk and its term, if one of this node's leads and is in touch with a quorum.
    pub fn leading(&self) -> Option<(u64, u64)> {
        self.members.load().iter().find_map(|member| Some((member.me(), member.leading_term()?)))
    }

    /// Transfers the leadership to another node, if this one has it and another can.
    pub async fn step_down(&self) {
        join_all(self.members().iter().map(|member| member.step_down())).await;
    }

    /// The member whose copy of the namespace is best to read: the leader, or else the one that has applied most.
    pub(super) fn freshest_member(&self) -> Option<Arc<Member>> {
        let leader = self.leader();
        self.members.load().iter().max_by_key(|member| (member.me() == leader, member.local.state().index())).cloned()
    }

    /// A member of the Raft group is told of each new leader. This ends when its Raft does.
    async fn follow_raft(self: Arc<Self>, member: Arc<Member>) {
        let follow = async {
            let mut leader = None;
            loop {
                leader = member.leader_other_than(leader).await;
                leader.inspect(|&leader| self.set_leader(leader));
            }
        };
        tokio::select! {
            () = follow => {}
            _ = member.failure() => {}
        }
    }
}
