//! `o3 mount`: a directory of the server as a local folder. docs/guides/filesystem.md says how it behaves.
//!
//! `kernel` turns FUSE requests into calls of `Mount`, whose methods are in `lookup`, `directory`, `names`, `files`
//! and `labels`. `nodes` is what the mount remembers, `draft` what it has not stored yet, and `edit` what stores it.

mod directory;
mod draft;
mod edit;
mod failure;
mod files;
mod handles;
mod kernel;
mod labels;
mod listings;
mod lookup;
mod names;
mod nodes;
mod replies;
mod writeback;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fuser::{MountOption, Notifier, Session, SessionACL, SessionUnmounter};
use nix::mount::{MntFlags, umount2};
use ofs_client::{FileSystem, Location};
use parking_lot::Mutex;
use rustix::process::{getegid, geteuid};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::RwLock;

use self::directory::OpenDirectory;
use self::files::OpenFile;
use self::handles::Handles;
use self::kernel::Kernel;
use self::labels::User;
use self::nodes::Nodes;
use crate::fs::Connection;
use crate::units::Time;
use crate::{output, process};

const LONGEST_CACHE: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
#[command(after_help = "It runs until SIGINT, SIGTERM, or `fusermount3 -u FOLDER`.\n\
                        The caller's key is read from O3_ACCESS_KEY and O3_SECRET_KEY, or else from AWS_*.")]
pub struct Arguments {
    /// /VOLUME/BUCKET, any other directory, or an ofs:// or o3fs:// URI
    path: Location,
    /// An empty local folder
    folder: PathBuf,
    /// Refuse all changes
    #[arg(long)]
    read_only: bool,
    /// Let other local users in, as far as owners and modes allow
    #[arg(long)]
    allow_other: bool,
    /// How long to trust what the server said of names, lengths and labels, up to 24h
    #[arg(long, value_name = "TIME", default_value = "1s")]
    cache_for: Time,
    #[command(flatten)]
    connection: Connection,
}

/// Locks are taken in this order: `tree`, a node's draft, `nodes`.
struct Mount {
    fs: FileSystem,
    /// Whoever relies on a path holds it for reading. Renaming a directory, which changes paths, holds it for writing.
    tree: RwLock<()>,
    nodes: Mutex<Nodes>,
    files: Handles<OpenFile>,
    directories: Handles<OpenDirectory>,
    mounter: User,
    notifier: OnceLock<Notifier>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    ensure!(arguments.cache_for.0 <= LONGEST_CACHE, "--cache-for can be 24h at most");
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(&arguments));
    // The session's thread goes on for as long as any program has a file open.
    runtime.shutdown_background();
    outcome
}

async fn serve(arguments: &Arguments) -> Result<()> {
    let (path, folder) = (&arguments.path.path, &arguments.folder);
    let cannot_mount = || format!("cannot mount at {}", folder.display());
    ensure!(folder.read_dir().with_context(cannot_mount)?.next().is_none(), "{}: it is not empty", cannot_mount());
    let fs = arguments.connection.open([&arguments.path])?;
    let root = fs.status(path).await.with_context(|| path.to_string())?;
    ensure!(root.is_directory(), "{path} is not a directory");
    let mount = Arc::new(Mount {
        fs,
        tree: RwLock::default(),
        nodes: Nodes::new(path.clone(), root, arguments.cache_for.0, Instant::now()).into(),
        files: Handles::default(),
        directories: Handles::default(),
        mounter: User { uid: geteuid().as_raw(), gid: getegid().as_raw() },
        notifier: OnceLock::new(),
    });

    let stop = process::stop_on_signal()?;
    // Closing the terminal would otherwise end the mount, and lose what it has not stored.
    let _hangups = signal(SignalKind::hangup())?;
    let folder = folder.canonicalize()?;
    let mut session =
        Session::new(Kernel::new(mount.clone()), &folder, &arguments.config()).with_context(cannot_mount)?;
    mount.notifier.get_or_init(|| session.notifier());
    let unmounter = session.unmount_callable();
    let session = tokio::task::spawn_blocking(|| session.run());
    output::print(&output::printable(&format!("{path} is mounted at {}", folder.display())))?;

    tokio::spawn(mount.clone().tend());
    let ended = tokio::select! {
        ended = session => ended?.context("the connection to the kernel failed"),
        () = stop.cancelled() => tokio::task::spawn_blocking(move || unmount(unmounter, &folder)).await?,
    };
    mount.finish().await.and(ended)
}

impl Arguments {
    fn config(&self) -> fuser::Config {
        let mut config = fuser::Config::default();
        config.acl = if self.allow_other { SessionACL::All } else { SessionACL::Owner };
        // The path is left out of the name, since a comma in it would start another option.
        config.mount_options = vec![
            MountOption::FSName("ozonide".into()),
            MountOption::DefaultPermissions,
            MountOption::NoAtime,
            if self.read_only { MountOption::RO } else { MountOption::RW },
        ];
        config
    }
}

/// A mount that is in use is detached. fuser does so by itself only for users other than root.
fn unmount(mut unmounter: SessionUnmounter, folder: &Path) -> Result<()> {
    match unmounter.unmount() {
        Err(error) if error.kind() == ErrorKind::ResourceBusy => {
            umount2(folder, MntFlags::MNT_DETACH).map_err(Into::into)
        }
        outcome => outcome,
    }
    .with_context(|| format!("cannot unmount {}", folder.display()))
}
