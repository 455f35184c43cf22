//! This node's own members of the Raft group. It has one on each disk, and they come and go with the disks.

use std::sync::Arc;

use o3_proto::{ErrorKind, Result};

use super::Namespace;
use crate::member::Member;

impl Namespace {
    pub fn attach(self: &Arc<Self>, member: Arc<Member>) {
        self.members.rcu(|members| [&members[..], std::slice::from_ref(&member)].concat());
        let namespace = self.clone();
        self.tasks.lock().spawn(member.follow_leaders(move |leader| namespace.set_leader(leader)));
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

    /// The member whose copy of the namespace is best to read: the leader, or else the one that has applied most.
    pub(super) fn freshest_member(&self) -> Option<Arc<Member>> {
        let leader = self.leader();
        self.members.load().iter().max_by_key(|member| (member.me() == leader, member.local.state().index())).cloned()
    }
}
