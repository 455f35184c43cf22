//! The operations: the name and method of each, and its handler.

use std::future::ready;

use http::Method;
use o3_store::View;

use super::call::Call;
use super::error::{Code, Result};
use super::{
    attributes, create, defaults, delete, diff, list, read, rename, resize, snapshots, status, tree, usage, writer,
    xattrs,
};
use crate::http::{Body, Reply};

macro_rules! operations {
    (|$call:ident, $view:ident, $body:ident| $($method:ident: $($name:ident => $handler:expr),*;)*) => {
        /// Each is named as the parameter `op` spells it.
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy)]
        pub enum Operation {
            $($($name,)*)*
        }

        pub const NAMES: &[&str] = &[$($(stringify!($name),)*)*];

        static OPERATIONS: &[(&str, Method, Operation)] =
            &[$($((stringify!($name), Method::$method, Operation::$name),)*)*];

        impl Operation {
            /// Handlers own the view, so that they can drop it before they wait on a client or a disk.
            pub async fn run(self, $call: &Call<'_>, $view: View, $body: Body<'_, '_>) -> Result<Reply> {
                // Each is boxed alone, or every request would carry the state of the largest.
                match self {
                    $($(Self::$name => Box::pin($handler).await,)*)*
                }
            }
        }
    };
}

operations! {
    |call, view, body|
    GET:
        GETFILESTATUS => status::get(call, view),
        OPEN => read::open(call, view),
        LISTSTATUS => list::whole(call, view),
        LISTSTATUS_BATCH => list::batch(call, view),
        LISTTREE => tree::list(call, view),
        GETFILELINKSTATUS => status::get(call, view),
        GETCONTENTSUMMARY => usage::content_summary(call, view),
        GETQUOTAUSAGE => usage::quota_usage(call, view),
        GETFILECHECKSUM => read::checksum(call, view),
        GETFILEBLOCKLOCATIONS => read::block_locations(call, view),
        GETXATTRS => xattrs::get(call, view),
        LISTXATTRS => xattrs::list(call, view),
        GETTRASHROOT => ready(defaults::trash_root(call, &view)),
        GETHOMEDIRECTORY => ready(defaults::home_directory(call)),
        GETSTATUS => usage::space(call, view),
        GETSERVERDEFAULTS => ready(defaults::defaults(call, &view)),
        CHECKACCESS => status::check_access(call, view),
        CHECKDELETEBUCKET => ready(delete::check_bucket(call, &view)),
        LISTSNAPSHOTS => snapshots::list(call, view),
        GETSNAPSHOTLIST => snapshots::list_of_directory(call, view),
        DIFFSNAPSHOTS => diff::page(call, view),
        GETSNAPSHOTDIFF => diff::report(call, view),
        GETSNAPSHOTDIFFLISTING => ready(diff::decline_listing());
    PUT:
        MKDIRS => create::directory(call, view),
        CREATE => create::file(call, view, body),
        OPENWRITER => writer::open(call, view),
        RENAME => rename::path(call, view),
        SETPERMISSION => attributes::set_permission(call, view),
        SETOWNER => attributes::set_owner(call, view),
        SETTIMES => attributes::set_times(call, view),
        SETREPLICATION => attributes::set_replication(call, view),
        SETXATTR => xattrs::set(call, view),
        REMOVEXATTR => xattrs::remove(call, view),
        ALLOWSNAPSHOT => ready(snapshots::allow(call, &view)),
        CREATESNAPSHOT => snapshots::create(call, view),
        RENAMESNAPSHOT => snapshots::rename(call, view),
        RESTORESNAPSHOT => snapshots::restore(call, view),
        SETSNAPSHOTSCHEDULE => snapshots::set_schedule(call, view);
    POST:
        WRITE => writer::write(call, view, body),
        ABANDON => writer::abandon(call, view),
        RECOVERLEASE => writer::recover_lease(call, view),
        APPEND => resize::append(call, view, body),
        TRUNCATE => resize::truncate(call, view),
        CONCAT => resize::concat(call, view);
    DELETE:
        DELETE => delete::path(call, view),
        DELETESNAPSHOT => snapshots::delete(call, view);
}

impl Operation {
    pub fn route(method: &Method, asked: &str) -> Result<Self> {
        match OPERATIONS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(asked)) {
            Some((_, needed, operation)) if needed == method => Ok(*operation),
            Some((name, needed, _)) => Err(Code::Invalid.because(format!("{name} needs the method {needed}."))),
            None => Err(Code::Unsupported.because(format!("The operation {asked:.64} is not supported."))),
        }
    }

    pub fn may_change_a_file(self, call: &Call) -> bool {
        match self {
            Self::CREATE => create::overwrites(call).unwrap_or(true),
            Self::OPENWRITER => writer::may_change_a_file(call).unwrap_or(true),
            Self::RENAME => rename::may_change_a_file(call).unwrap_or(true),
            // A writer was judged when it was opened.
            Self::MKDIRS | Self::WRITE | Self::ABANDON | Self::CHECKACCESS => false,
            _ => true,
        }
    }
}
