//! Pairs each command, query and node-to-node call with the type of its reply.

use prost::Message;

use crate::*;

/// A command that om applies.
pub trait Change: Into<Command> + Send {
    type Reply: Message + Default;
}

/// A query that om answers.
pub trait Question: Into<Query> + Clone + Send + Sync {
    type Answer: Message + Default;

    /// Takes this question's answer out of the envelope that carries any.
    fn unpack(answer: Answer) -> Option<Self::Answer>;
}

/// A call from one node to another.
pub trait Rpc: Into<Call> + Send {
    type Reply: Message + Default;
}

macro_rules! envelop {
    ($call:ident in $envelope:ident($kind:ty)) => {
        impl From<$call> for $envelope {
            fn from(call: $call) -> Self {
                Self { kind: Some(<$kind>::$call(call)) }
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

macro_rules! questions {
    ($($query:ident -> $answer:ty,)*) => {$(
        envelop!($query in Query(query::Kind));

        impl Question for $query {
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
    Change in Command(command::Kind):
    PutObject -> Stamp,
    DeleteObjects -> Deleted,
    CopyObject -> Stamp,
    RenameObject -> Done,
    CreateUpload -> Id,
    PutPart -> Stamp,
    CompleteUpload -> Stamp,
    AbortUpload -> Done,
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
    Register -> Id,
    EndRegistration -> Done,
    OpenContainer -> Container,
    SettleContainer -> Done,
    StagePage -> Id,
    DiscardPages -> Done,
    Reclaim -> Done,
    FinishChores -> Done,
    ReportDamage -> Done,
    ChangeSlots -> Done,
    Found -> Done,
    AddNode -> Id,
    SetNodeState -> Done,
    ForgetNode -> Done,
}

questions! {
    GetObject -> FoundObject,
    ListObjects -> Listing,
    GetContent -> Content,
    GetPartList -> PartList,
    ListUploads -> UploadListing,
    ListParts -> PartListing,
    GetUsage -> Usage,
    GetContainer -> Container,
    ListChores -> Chores,
    GetHolding -> Holding,
    ListHoldings -> Holdings,
    GetCatalog -> CatalogRows,
}

calls! {
    Rpc in Call(call::Kind):
    Hello -> Greeting,
    Join -> Admission,
    Proposal -> Receipt,
    GetReadPoint -> ReadPoint,
    GetVote -> Ballot,
    Ask -> Answer,
    Heartbeat -> Pulse,
    Place -> Placement,
    GetStatus -> Status,
    RequestVote -> VoteReply,
    HandOver -> Done,
    WriteBlock -> Done,
    ReadBlock -> BlockBytes,
    CheckNamespace -> NamespaceReport,
    CheckCopies -> CopiesReport,
    FindKeys -> FoundKeys,
}
