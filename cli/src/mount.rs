//! `o3 mount`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ofs_client::Location;
use ofs_client::mount::{Mount, Options};
use tokio::signal::unix::{SignalKind, signal};

use crate::fs::ConnectionFlags;
use crate::output::{print, printable, remark};
use crate::process;
use crate::units::Time;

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
    /// How long to trust what the server said of names and attributes, up to 24h
    #[arg(long, value_name = "TIME", default_value = "1s")]
    cache_for: Time,
    #[command(flatten)]
    connection: ConnectionFlags,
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

    let stop = process::stop_on_signal()?;
    // Closing the terminal would otherwise end the mount, and lose what it has not stored.
    let _hangups = signal(SignalKind::hangup())?;
    let Arguments { read_only, allow_other, cache_for: Time(cache_for), .. } = *arguments;
    let options = Options { read_only, allow_other, cache_for, warn: |text| remark(&printable(text)) };
    let folder = folder.canonicalize()?;
    let mount = Mount::new(fs, path, root, &folder, options).with_context(cannot_mount)?;
    print(&printable(&format!("{path} is mounted at {}", folder.display())))?;
    Ok(mount.serve(stop.cancelled()).await?)
}
