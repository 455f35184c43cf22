//! What can be told of a command before it is applied.

use crate::command::Kind::*;
use crate::{Command, Draft, ErrorKind, Proposal, Result};

/// The node-to-node protocol that this release speaks.
pub const PROTOCOL: u32 = 4;
/// That of the last release, which is the oldest whose nodes can share a cluster with this one.
pub const FORMER_PROTOCOL: u32 = 3;

impl Proposal {
    pub fn of(commands: Vec<Command>) -> Self {
        let finalizes = commands.iter().any(|command| matches!(command.kind, Some(FinalizeUpgrade(_))));
        let needs_protocol = if finalizes { PROTOCOL } else { FORMER_PROTOCOL };
        Self { commands, needs_protocol, ..Self::default() }
    }

    /// A node that skipped what it does not know would differ from the others from then on.
    pub fn check_protocol(&self) -> Result<()> {
        if self.needs_protocol <= PROTOCOL {
            return Ok(());
        }
        Err(ErrorKind::Unavailable.because("the cluster has been upgraded to a later release: upgrade this node"))
    }
}

impl Command {
    /// Whether it is refused while the disk is full.
    pub fn adds_data(&self) -> bool {
        matches!(self.kind, Some(CopyObject(_) | CreateUpload(_) | MakeDirectory(_) | OpenWriter(_)))
            || matches!(self.kind, Some(PutObject(_) | PutPart(_) | CreateFile(_)))
            || self.draft().is_some_and(|draft| !draft.pieces.is_empty())
    }

    pub fn draft(&self) -> Option<&Draft> {
        match self.kind.as_ref()? {
            PutObject(command) => command.draft.as_ref(),
            PutPart(command) => command.draft.as_ref(),
            StagePage(command) => command.draft.as_ref(),
            AppendObject(command) => command.draft.as_ref(),
            CreateFile(command) => command.draft.as_ref(),
            WriteFile(command) => command.draft.as_ref(),
            Coalesce(command) => command.draft.as_ref(),
            MoveBlocks(command) => command.draft.as_ref(),
            _ => None,
        }
    }
}
