//! `o3 fs`: the filesystem's shell. The commands are in `describe`, `print`, `transfer` and `change`, and stand on
//! `shell` and `reporter`, which `o3 sync` and `o3 snapshot` use too.

mod change;
mod describe;
mod interruption;
mod operand;
mod print;
mod reporter;
mod shell;
mod transfer;

use std::path::PathBuf;
use std::process::ExitCode;

use ofs_client::Location;

pub use self::interruption::Interruption;
use self::operand::{Operand, without_final_dot};
pub use self::reporter::{Reporter, ShellError, with_status};
pub use self::shell::{ConnectionFlags, Shell, ShellFlags};
pub use self::transfer::WaiverFlags;

#[derive(clap::Args)]
#[command(
    after_help = "A PATH is /VOLUME/BUCKET/KEY, ofs://HOST/VOLUME/BUCKET/KEY or o3fs://BUCKET.VOLUME.HOST/KEY.\n\
                        The caller's key is read from O3_ACCESS_KEY and O3_SECRET_KEY, or else from AWS_*.\n\
                        Exit status: 2 wrong usage, 3 not found, 4 denied, 5 in the way, 6 no answer, 1 other."
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: ShellFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List directories
    Ls {
        /// List all that is below too
        #[arg(short, short_alias = 'R', long)]
        recursive: bool,
        #[arg(value_name = "PATH", default_value = "/")]
        paths: Vec<Location>,
    },
    /// Describe files and directories
    Stat {
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<Location>,
    },
    /// Add up the bytes and files below paths
    Du {
        /// Give a line to each entry of a directory, in place of its total
        #[arg(short, long)]
        each: bool,
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<Location>,
    },
    /// Print files
    Cat {
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<Location>,
    },
    /// Print the end of a file, or follow it
    Tail {
        /// How many lines
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
        lines: usize,
        /// How many bytes, in place of lines
        #[arg(short = 'c', long, value_name = "N", conflicts_with = "lines")]
        bytes: Option<u64>,
        /// Go on printing what is appended, and any file that takes this one's name
        #[arg(short, long)]
        follow: bool,
        path: Location,
    },
    /// Upload local files
    Put {
        #[command(flatten)]
        flags: transfer::Flags,
        /// Local files, or - for standard input
        #[arg(value_name = "LOCAL", required = true)]
        sources: Vec<PathBuf>,
        /// The copy's name, or a directory to put the copies in
        #[arg(value_name = "PATH")]
        destination: Operand,
    },
    /// Download files
    Get {
        #[command(flatten)]
        flags: transfer::Flags,
        #[arg(value_name = "PATH", required = true)]
        sources: Vec<Operand>,
        /// The copy's name, or a folder to put the copies in
        #[arg(value_name = "LOCAL")]
        destination: PathBuf,
    },
    /// Copy files, within a bucket or between buckets
    Cp {
        #[command(flatten)]
        flags: transfer::Flags,
        #[command(flatten)]
        waivers: WaiverFlags,
        #[arg(value_name = "PATH", required = true)]
        sources: Vec<Operand>,
        /// The copy's name, or a directory to put the copies in
        destination: Operand,
    },
    /// Rename files and directories within a bucket
    Mv {
        /// Replace a file, or an empty directory, that is in the way
        #[arg(short, long)]
        force: bool,
        #[arg(value_name = "PATH", required = true, value_parser = without_final_dot)]
        sources: Vec<Location>,
        /// The new name, or a directory to move them into
        destination: Operand,
    },
    /// Delete files, or move them to the bucket's trash if it has one
    Rm(change::Rm),
    /// Make directories
    Mkdir {
        /// Make missing parents too, and accept a directory that exists
        #[arg(short, long)]
        parents: bool,
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<Location>,
    },
}

pub fn run(Arguments { command, flags }: Arguments) -> ExitCode {
    flags.run(Some(transfer::EXIT_TIMEOUT), async |shell| match command {
        Command::Ls { recursive, paths } => describe::ls(shell, &paths, recursive).await,
        Command::Stat { paths } => describe::stat(shell, &paths).await,
        Command::Du { each, paths } => describe::du(shell, &paths, each).await,
        Command::Cat { paths } => print::cat(shell, &paths).await,
        Command::Tail { lines, bytes, follow, path } => print::tail(shell, path, lines, bytes, follow).await,
        Command::Put { flags, sources, destination } => transfer::put(shell, flags, sources, destination).await,
        Command::Get { flags, sources, destination } => transfer::get(shell, flags, sources, destination).await,
        Command::Cp { flags, waivers, sources, destination } => {
            transfer::cp(shell, flags, waivers, sources, destination).await
        }
        Command::Mv { force, sources, destination } => change::mv(shell, &sources, destination, force).await,
        Command::Rm(rm) => rm.run(shell).await,
        Command::Mkdir { parents, paths } => change::mkdir(shell, &paths, parents).await,
    })
}
