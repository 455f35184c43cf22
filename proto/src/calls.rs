//! Pairs each command, query and node-to-node call with the type of its reply.

use prost::Message;

use crate::*;

/// A command that om applies.
pub trait OmCommand: Into<Command> + Send {
    type Reply: Message + Default;
}

/// A query that om answers.
pub trait OmQuery: Into<Query> + Clone + Send + Sync {
    type Answer: Message + Default;

    /// Takes this query's answer out of the envelope that carries any.
    fn unpack(answer: Answer) -> Option<Self::Answer>;
}

/// A call from one node to another.
pub trait Rpc: Into<Call> + Send {
    type Reply: Message + Default;
}

/// A command that takes effect once for each request id, through whichever nodes it is sent.
#[derive(Clone)]
pub struct Once<C>(pub Option<RequestId>, pub C);

impl<C: OmCommand> From<Once<C>> for Command {
    fn from(Once(request, command): Once<C>) -> Self {
        Self { request, ..command.into() }
    }
}

impl<C: OmCommand> OmCommand for Once<C> {
    type Reply = C::Reply;
}

macro_rules! envelop {
    ($call:ident in $envelope:ident($kind:ty)) => {
        impl From<$call> for $envelope {
            fn from(call: $call) -> Self {
                let mut envelope = Self::default();
                envelope.kind = Some(<$kind>::$call(call));
                envelope
            }
        }
    };
}

macro_rules! calls {
    ($role:ident in $envelope:ident($kind:ty): $($call:ident -> $reply:ty,)*) => {$(
        envelop!($call in $envelope($kind));

        impl $role for $call {
            type Reply = $reply;
        }
    )*};
}

macro_rules! queries {
    ($($query:ident -> $answer:ty,)*) => {$(
        envelop!($query in Query(query::Kind));

        impl OmQuery for $query {
            type Answer = $answer;

            fn unpack(answer: Answer) -> Option<$answer> {
                match answer.kind? {
                    answer::Kind::$query(found) => Some(found),
                    _ => None,
                }
            }
        }
    )*};
}

calls! {
    OmCommand in Command(command::Kind):
    PutObject -> Stamp,
    DeleteObjects -> Deleted,
    CopyObject -> Stamp,
    RenameObject -> Done,
    CreateUpload -> Id,
    PutPart -> Stamp,
    CompleteUpload -> Stamp,
    AbortUpload -> Done,
    AppendObject -> Entry,
    UpdateObject -> Stamp,
    Expire -> Done,
    CreateVolume -> Done,
    UpdateVolume -> Done,
    DeleteVolume -> Done,
    CreateBucket -> Id,
    UpdateBucket -> Done,
    DeleteBucket -> Done,
    CreateUser -> Done,
    DeleteUser -> Done,
    CreateAccessKey -> Done,
    DeleteAccessKey -> Done,
    SetRootKey -> Done,
    ConfigureBucket -> Done,
    SetUserPolicy -> Done,
    RotateAccessKey -> Done,
    CreateEncryptionKey -> Done,
    SetWebhook -> Done,
    DeleteWebhook -> Done,
    FinishEvents -> Done,
    OpenSession -> Id,
    EndSession -> Done,
    OpenContainer -> Container,
    SettleContainer -> Done,
    StagePage -> Id,
    DiscardPages -> Done,
    Reclaim -> Done,
    FinishReplicaTasks -> Done,
    ReportDamage -> Done,
    ChangeReplicas -> Done,
    SetScheme -> Done,
    MoveBlocks -> Done,
    FinishConversion -> Done,
    Bootstrap -> Done,
    FinalizeUpgrade -> Done,
    AddNode -> Id,
    SetNodeState -> Done,
    ForgetNode -> Done,
    AddDisk -> Id,
    RemoveDisk -> Done,
    ForgetDisk -> Done,
    GiveUp -> Done,
    TakeBackDisk -> Done,
    ClearLost -> LossesCleared,
    MakeDirectory -> Entry,
    CreateFile -> Entry,
    OpenWriter -> Opened,
    WriteFile -> Entry,
    AbandonWriter -> Done,
    RecoverLease -> Done,
    TruncateFile -> Done,
    ConcatFiles -> Done,
    RenamePath -> Done,
    DeletePath -> Done,
    UpdatePath -> Done,
    CloseIdleWriters -> Done,
    Coalesce -> Done,
    CreateSnapshot -> Snapshot,
    RenameSnapshot -> Done,
    DeleteSnapshot -> Done,
    SetSchedule -> Done,
    RunSchedule -> Done,
    RestoreKeys -> Skipped,
    Reset -> Done,
}

queries! {
    GetObject -> FoundObject,
    ListObjects -> Listing,
    GetContent -> Content,
    GetPartList -> PartList,
    ListUploads -> UploadListing,
    ListParts -> PartListing,
    GetUsage -> Usage,
    GetContainer -> Container,
    ListReplicaTasks -> ReplicaTasks,
    GetHolding -> Holding,
    ListHoldings -> Holdings,
    GetCatalog -> CatalogRows,
    ListVersions -> VersionListing,
    GetPath -> FoundPath,
    ListDirectory -> DirectoryListing,
    GetWriter -> FileWriter,
    ListFragmented -> FragmentedFiles,
    ListEvents -> Events,
    RecallRequest -> Recalled,
    ListSnapshots -> Snapshots,
    DiffSnapshots -> Diff,
    ListUnrestored -> Unrestored,
}

calls! {
    Rpc in Call(call::Kind):
    Hello -> Greeting,
    Join -> Admission,
    Proposal -> Receipt,
    GetReadPoint -> ReadPoint,
    GetVote -> VoteRecord,
    RunQuery -> Answer,
    Heartbeat -> HeartbeatReply,
    PlaceContainer -> Placement,
    GetStatus -> Status,
    RequestVote -> VoteReply,
    TransferLeader -> Done,
    WriteBlock -> Done,
    ReadBlock -> BlockBytes,
    CheckNamespace -> NamespaceReport,
    CheckCopies -> CopiesReport,
    FindKeys -> FoundKeys,
    GetMasterKeys -> MasterKeys,
    OfferMasterKey -> Done,
    Assess -> Survival,
    AttachDisk -> Id,
    FindUnconverted -> Unconverted,
    FindSuspects -> Suspects,
    ListSuspectBlocks -> SuspectBlocks,
    CheckBlock -> CheckedBlock,
    GetJobs -> Jobs,
}
