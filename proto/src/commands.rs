//! What can be told of a command before it is applied.

use crate::command::Kind::*;
use crate::{Command, Draft, ErrorKind, Proposal, Result, Target, net};

impl Proposal {
    pub fn of(commands: Vec<Command>) -> Self {
        let needs_protocol = commands.iter().map(Command::needs_protocol).max().unwrap_or(0);
        Self { commands, needs_protocol, ..Self::default() }
    }

    /// A node that skipped what it does not know would differ from the others from then on.
    pub fn check_protocol(&self) -> Result<()> {
        if self.needs_protocol <= net::PROTOCOL {
            return Ok(());
        }
        Err(ErrorKind::Unavailable.because("the cluster uses commands of a later release: upgrade this node"))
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

    /// The oldest protocol whose nodes apply it rightly, as they must during an upgrade. Zero for the first.
    pub fn needs_protocol(&self) -> u32 {
        match &self.kind {
            Some(SetScheme(_) | MoveBlocks(_) | FinishConversion(_) | AddDisk(_) | RemoveDisk(_) | ForgetDisk(_)) => 3,
            Some(Reset(_)) => 3,
            Some(CreateBucket(command)) if command.scheme.is_some_and(|scheme| scheme.is_erasure_coded()) => 3,
            _ if self.is_of_first_protocol() => 0,
            _ => 2,
        }
    }

    fn is_of_first_protocol(&self) -> bool {
        let is_plain = |target: &Option<Target>| target.as_ref().is_none_or(|target| target.properties.is_none());
        let Some(kind) = &self.kind else { return true };
        self.request.is_none()
            && match kind {
                PutObject(command) => is_plain(&command.target),
                CopyObject(command) => is_plain(&command.target),
                DeleteObjects(command) => command.deletions.iter().all(|deletion| deletion.version.unwrap_or(0) == 0),
                CreateUpload(command) => command.upload.as_ref().is_none_or(|upload| upload.properties.is_none()),
                CreateBucket(command) => command.settings.is_none(),
                CreateAccessKey(command) => {
                    command.key.as_ref().is_none_or(|key| !key.is_token && key.expires_ms.is_none())
                }
                RenameObject(_) | PutPart(_) | CompleteUpload(_) | AbortUpload(_) => true,
                CreateVolume(_) | UpdateVolume(_) | DeleteVolume(_) | UpdateBucket(_) | DeleteBucket(_) => true,
                CreateUser(_) | DeleteUser(_) | DeleteAccessKey(_) | SetRootKey(_) => true,
                OpenContainer(_) | SettleContainer(_) | StagePage(_) | DiscardPages(_) | Reclaim(_) => true,
                FinishChores(_) | ReportDamage(_) | ChangeSlots(_) | Register(_) | EndRegistration(_) => true,
                Found(_) | AddNode(_) | SetNodeState(_) | ForgetNode(_) => true,
                _ => false,
            }
    }
}
