//! The operations: the name and method of each, and its handler.

use http::Method;
use o3_store::View;

use super::failure::{Code, Result};
use super::{
    Call, create, delete, diff, labels, list, read, rename, resize, server, snapshots, status, tree, usage, writer,
    xattrs,
};
use crate::body::Body;
use crate::reply::Reply;

macro_rules! operations {
    ($($method:ident: $($name:literal $operation:ident,)*;)*) => {
        #[derive(Clone, Copy)]
        pub enum Operation {
            $($($operation,)*)*
        }

        pub const NAMES: &[&str] = &[$($($name,)*)*];

        static OPERATIONS: &[(&str, Method, Operation)] = &[$($(($name, Method::$method, Operation::$operation),)*)*];
    };
}

operations! {
    GET:
        "GETFILESTATUS" Status,
        "OPEN" Open,
        "LISTSTATUS" List,
        "LISTSTATUS_BATCH" ListPage,
        "LISTTREE" ListTree,
        "GETFILELINKSTATUS" LinkStatus,
        "GETCONTENTSUMMARY" ContentSummary,
        "GETQUOTAUSAGE" QuotaUsage,
        "GETFILECHECKSUM" Checksum,
        "GETFILEBLOCKLOCATIONS" BlockLocations,
        "GETXATTRS" GetXattrs,
        "LISTXATTRS" ListXattrs,
        "GETTRASHROOT" TrashRoot,
        "GETHOMEDIRECTORY" HomeDirectory,
        "GETSTATUS" Space,
        "GETSERVERDEFAULTS" Defaults,
        "CHECKACCESS" CheckAccess,
        "CHECKDELETEBUCKET" CheckDeleteBucket,
        "LISTSNAPSHOTS" ListSnapshots,
        "GETSNAPSHOTLIST" SnapshotsOfDirectory,
        "DIFFSNAPSHOTS" DiffPage,
        "GETSNAPSHOTDIFF" DiffReport,
        "GETSNAPSHOTDIFFLISTING" DiffListing,;
    PUT:
        "MKDIRS" MakeDirectories,
        "CREATE" Create,
        "OPENWRITER" OpenWriter,
        "RENAME" Rename,
        "SETPERMISSION" SetPermission,
        "SETOWNER" SetOwner,
        "SETTIMES" SetTimes,
        "SETREPLICATION" SetReplication,
        "SETXATTR" SetXattr,
        "REMOVEXATTR" RemoveXattr,
        "ALLOWSNAPSHOT" AllowSnapshots,
        "CREATESNAPSHOT" CreateSnapshot,
        "RENAMESNAPSHOT" RenameSnapshot,
        "RESTORESNAPSHOT" RestoreSnapshot,
        "SETSNAPSHOTSCHEDULE" SetSchedule,;
    POST:
        "WRITE" Write,
        "ABANDON" Abandon,
        "RECOVERLEASE" RecoverLease,
        "APPEND" Append,
        "TRUNCATE" Truncate,
        "CONCAT" Concat,;
    DELETE:
        "DELETE" Delete,
        "DELETESNAPSHOT" DeleteSnapshot,;
}

impl Operation {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    pub fn route(method: &Method, asked: &str) -> Result<Self> {
        match OPERATIONS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(asked)) {
            Some((_, needed, operation)) if needed == method => Ok(*operation),
            Some((name, needed, _)) => Err(Code::Invalid.because(format!("{name} needs the method {needed}."))),
            None => Err(Code::Unsupported.because(format!("The operation {asked:.64} is not supported."))),
        }
    }

    /// Handlers own the view, so that they can drop it before they wait on a client or a disk.
    pub(super) async fn run(self, call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
        // Each is boxed alone, or every request would carry the state of the largest.
        match self {
            Self::Status | Self::LinkStatus => Box::pin(status::get(call, view)).await,
            Self::Open => Box::pin(read::open(call, view)).await,
            Self::List => Box::pin(list::whole(call, view)).await,
            Self::ListPage => Box::pin(list::batch(call, view)).await,
            Self::ListTree => Box::pin(tree::list(call, view)).await,
            Self::ContentSummary => Box::pin(usage::content_summary(call, view)).await,
            Self::QuotaUsage => Box::pin(usage::quota_usage(call, view)).await,
            Self::Checksum => Box::pin(read::checksum(call, view)).await,
            Self::BlockLocations => Box::pin(read::block_locations(call, view)).await,
            Self::GetXattrs => Box::pin(xattrs::get(call, view)).await,
            Self::ListXattrs => Box::pin(xattrs::list(call, view)).await,
            Self::TrashRoot => server::trash_root(call, &view),
            Self::HomeDirectory => server::home_directory(call),
            Self::Space => Box::pin(usage::space(call, view)).await,
            Self::Defaults => server::defaults(call, &view),
            Self::CheckAccess => Box::pin(status::check_access(call, view)).await,
            Self::CheckDeleteBucket => delete::check_bucket(call, &view),
            Self::MakeDirectories => Box::pin(create::directory(call, view)).await,
            Self::Create => Box::pin(create::file(call, view, body)).await,
            Self::OpenWriter => Box::pin(writer::open(call, view)).await,
            Self::Rename => Box::pin(rename::path(call, view)).await,
            Self::SetPermission => Box::pin(labels::set_permission(call, view)).await,
            Self::SetOwner => Box::pin(labels::set_owner(call, view)).await,
            Self::SetTimes => Box::pin(labels::set_times(call, view)).await,
            Self::SetReplication => Box::pin(labels::set_replication(call, view)).await,
            Self::SetXattr => Box::pin(xattrs::set(call, view)).await,
            Self::RemoveXattr => Box::pin(xattrs::remove(call, view)).await,
            Self::Write => Box::pin(writer::write(call, view, body)).await,
            Self::Abandon => Box::pin(writer::abandon(call, view)).await,
            Self::RecoverLease => Box::pin(writer::recover_lease(call, view)).await,
            Self::Append => Box::pin(resize::append(call, view, body)).await,
            Self::Truncate => Box::pin(resize::truncate(call, view)).await,
            Self::Concat => Box::pin(resize::concat(call, view)).await,
            Self::Delete => Box::pin(delete::path(call, view)).await,
            Self::AllowSnapshots => snapshots::allow(call, &view),
            Self::CreateSnapshot => Box::pin(snapshots::create(call, view)).await,
            Self::RenameSnapshot => Box::pin(snapshots::rename(call, view)).await,
            Self::DeleteSnapshot => Box::pin(snapshots::delete(call, view)).await,
            Self::RestoreSnapshot => Box::pin(snapshots::restore(call, view)).await,
            Self::SetSchedule => Box::pin(snapshots::set_schedule(call, view)).await,
            Self::ListSnapshots => Box::pin(snapshots::list(call, view)).await,
            Self::SnapshotsOfDirectory => Box::pin(snapshots::list_of_directory(call, view)).await,
            Self::DiffPage => Box::pin(diff::page(call, view)).await,
            Self::DiffReport => Box::pin(diff::report(call, view)).await,
            Self::DiffListing => diff::decline_listing(),
        }
    }
}
