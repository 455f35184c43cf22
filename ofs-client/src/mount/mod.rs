//! Shows a directory of the server as a local folder, through FUSE. docs/reference/filesystem.md says how it behaves.
//!
//! Calls go one way. `fuse` hands each request to an operation in `lookup`, `readdir`, `namespace`, `files`, `setattr`
//! or `writeback`. Those change a file through `write` and `commit`, and all share `state`, which has the tables.

mod commit;
mod failure;
mod files;
mod fuse;
mod handles;
mod inode;
mod inode_table;
mod listing_cache;
mod lookup;
mod namespace;
mod readdir;
mod setattr;
mod state;
mod write;
mod writeback;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fuser::{MountOption, Session, SessionACL, SessionUnmounter};
use nix::mount::{MntFlags, umount2};
use rustix::process::{getegid, geteuid};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use self::fuse::FuseAdapter;
use self::inode_table::InodeTable;
use self::state::{MountState, User};
use crate::{FileStatus, FileSystem, FsPath};

/// For giving up the leases of the files that could not be stored.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// How to mount.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Refuse all changes.
    pub read_only: bool,
    /// Let other local users in, as far as owners and modes allow.
    pub allow_other: bool,
    /// How long to trust what the server said of names and attributes.
    pub cache_for: Duration,
    /// Logs a failure of which an errno says too little.
    pub warn: fn(&str),
}

/// A mounted folder. Programs that use it wait until [`serve`](Self::serve) runs.
pub struct Mount {
    state: Arc<MountState>,
    session: Session<FuseAdapter>,
    folder: PathBuf,
}

impl Mount {
    /// Mounts the directory `path`, whose status is `root`, at `folder`. Call it within a Tokio runtime.
    pub fn new(fs: FileSystem, path: &FsPath, root: FileStatus, folder: &Path, options: Options) -> io::Result<Self> {
        let state = Arc::new(MountState {
            fs,
            rename_lock: Default::default(),
            inodes: InodeTable::new(path.clone(), root, options.cache_for, Instant::now()).into(),
            files: Default::default(),
            directories: Default::default(),
            mounter: User { uid: geteuid().as_raw(), gid: getegid().as_raw() },
            notifier: Default::default(),
            warn: options.warn,
        });
        let mut config = fuser::Config::default();
        config.acl = if options.allow_other { SessionACL::All } else { SessionACL::Owner };
        // The path is left out of the name, since a comma in it would start another option.
        config.mount_options = vec![
            MountOption::FSName("ozonide".into()),
            MountOption::DefaultPermissions,
            MountOption::NoAtime,
            if options.read_only { MountOption::RO } else { MountOption::RW },
        ];
        let session = Session::new(FuseAdapter { mount: state.clone(), runtime: Handle::current() }, folder, &config)?;
        state.notifier.get_or_init(|| session.notifier());
        Ok(Self { state, session, folder: folder.into() })
    }

    /// Serves until the folder is unmounted, or `stop` ends, and then stores all dirty data. One of the runtime's
    /// blocking threads goes on for as long as any program still has a file open.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> io::Result<()> {
        let Self { state, mut session, folder } = self;
        let unmounter = session.unmount_callable();
        tokio::spawn(writeback::run(state.clone()));
        let ended = tokio::select! {
            ended = spawn_blocking(|| session.run()) => {
                ended?.map_err(|cause| io::Error::other(format!("the connection to the kernel failed: {cause}")))
            }
            () = stop => spawn_blocking(move || unmount(unmounter, &folder)).await?,
        };
        // No request is answered after this.
        std::mem::forget(state.rename_lock.write().await);
        let lost = writeback::commit_below(&state, &FsPath::default()).await;
        let _ = tokio::time::timeout(RELEASE_TIMEOUT, state.fs.settle()).await;
        if lost > 0 {
            return Err(io::Error::other(format!("the last writes to {lost} of the open files could not be stored")));
        }
        ended
    }
}

/// A mount that is in use is detached. fuser does so by itself only for users other than root.
fn unmount(mut unmounter: SessionUnmounter, folder: &Path) -> io::Result<()> {
    match unmounter.unmount() {
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
            umount2(folder, MntFlags::MNT_DETACH).map_err(Into::into)
        }
        outcome => outcome,
    }
    .map_err(|cause| io::Error::other(format!("cannot unmount {}: {cause}", folder.display())))
}
