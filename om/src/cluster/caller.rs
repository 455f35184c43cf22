//! Who proposed a command.

use o3_proto::{ErrorKind, NodeSession, Result};

use crate::db::{Rows, Table, Txn};

#[derive(Clone, Copy)]
pub struct Caller {
    pub node: u64,
    pub session: u64,
}

impl Caller {
    pub fn session(self, txn: &Txn) -> Result<NodeSession> {
        let current: Option<NodeSession> = txn.get(&Table::NodeSessions.at(self.node))?;
        let ended = || ErrorKind::Raced.because("this node was out of touch for too long, and lost its node session");
        current.filter(|current| current.id == self.session).ok_or_else(ended)
    }
}
