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

use std::process::ExitCode;

pub use self::interruption::Interruption;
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
    Ls(describe::Ls),
    /// Describe files and directories
    Stat(describe::Stat),
    /// Add up the bytes and files below paths
    Du(describe::Du),
    /// Print files
    Cat(print::Cat),
    /// Print the end of a file, or follow it
    Tail(print::Tail),
    /// Upload local files
    Put(transfer::Put),
    /// Download files
    Get(transfer::Get),
    /// Copy files, within a bucket or between buckets
    Cp(transfer::Cp),
    /// Rename files and directories within a bucket
    Mv(change::Mv),
    /// Delete files, or move them to the bucket's trash if it has one
    Rm(change::Rm),
    /// Make directories
    Mkdir(change::Mkdir),
}

pub fn run(Arguments { command, flags }: Arguments) -> ExitCode {
    flags.run(async |shell| match command {
        Command::Ls(ls) => ls.run(shell).await,
        Command::Stat(stat) => stat.run(shell).await,
        Command::Du(du) => du.run(shell).await,
        Command::Cat(cat) => cat.run(shell).await,
        Command::Tail(tail) => tail.run(shell).await,
        Command::Put(put) => put.run(shell).await,
        Command::Get(get) => get.run(shell).await,
        Command::Cp(cp) => cp.run(shell).await,
        Command::Mv(mv) => mv.run(shell).await,
        Command::Rm(rm) => rm.run(shell).await,
        Command::Mkdir(mkdir) => mkdir.run(shell).await,
    })
}
