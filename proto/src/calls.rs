//! Pairs each command and query with the type of its reply.

use prost::Message;

use crate::*;

/// A command that om applies.
pub trait Change: Into<Command> + Send {
    type Reply: Message + Default;
}

/// A query that om answers.
pub trait Question: Into<Query> + Clone + Send + Sync {
    type Answer: Message + Default;
}

macro_rules! calls {
    ($role:ident::$reply_name:ident in $envelope:ident($kind:ty): $($call:ident -> $reply:ty,)*) => {$(
        impl $role for $call {
            type $reply_name = $reply;
        }

        impl From<$call> for $envelope {
            fn from(call: $call) -> Self {
                Self { kind: Some(<$kind>::$call(call)) }
            }
        }
    )*};
}

calls! {
    Change::Reply in Command(command::Kind):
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
}

calls! {
    Question::Answer in Query(query::Kind):
    GetObject -> FoundObject,
    ListObjects -> Listing,
    GetContent -> Content,
    GetPartList -> PartList,
    ListUploads -> UploadListing,
    ListParts -> PartListing,
    GetUsage -> Usage,
    GetContainer -> Container,
    ListChores -> Chores,
}
