//! The `o3` command.

mod admin;
mod bench;
mod examples;
mod fs;
mod mount;
mod offline;
mod output;
mod process;
mod run;
mod server;
mod snapshot;
mod sync;
mod units;

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Ozonide, an S3-compatible object store
#[derive(Parser)]
#[command(name = "o3", version)]
enum Command {
    /// Run a server
    Server(Box<server::Arguments>),
    /// Run a command against a server that lasts only as long as it does
    Run(run::Arguments),
    /// Found a cluster in an empty data folder
    Init(offline::Folder),
    /// Watch and run a cluster
    Admin(admin::Arguments<admin::cluster::Command>),
    /// Manage volumes, which hold buckets
    Volume(admin::Arguments<admin::volume::Command>),
    /// Manage buckets and links to them
    Bucket(admin::Arguments<admin::bucket::Command>),
    /// Manage users and their keys
    User(admin::Arguments<admin::user::Command>),
    /// List, copy, move and delete files
    Fs(fs::Arguments),
    /// Show a bucket, or any directory, as a local folder
    Mount(mount::Arguments),
    /// Take, list, compare and restore snapshots of a bucket
    Snapshot(snapshot::Arguments),
    /// Make a folder, a directory or an S3 prefix equal another
    Sync(Box<sync::Arguments>),
    /// Measure any S3 server
    Bench(bench::Arguments),
    /// Print a script with which a shell completes these commands
    Completions {
        /// The shell that will read it
        #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish"]).try_map(|name| name.parse::<Shell>()))]
        shell: Shell,
    },
}

fn command_line() -> clap::Command {
    examples::add_to(Command::command())
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), "o3", &mut script);
    output::print(str::from_utf8(&script)?.trim_end())
}

fn main() -> ExitCode {
    // Before the command line is parsed, which alone would take several. If this fails, the server is only larger.
    if std::env::args_os().nth(1).is_some_and(|command| command == "server") {
        let _ = o3_disk_io::huge_pages::put_off();
    }
    let matches = command_line().get_matches();
    let outcome = match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Server(arguments) => server::run(*arguments, &matches),
        Command::Run(arguments) => return run::run(arguments),
        Command::Init(folder) => offline::init(folder),
        Command::Admin(arguments) => arguments.run(),
        Command::Volume(arguments) => arguments.run(),
        Command::Bucket(arguments) => arguments.run(),
        Command::User(arguments) => arguments.run(),
        Command::Fs(arguments) => return fs::run(arguments),
        Command::Mount(arguments) => mount::run(arguments),
        Command::Snapshot(arguments) => return snapshot::run(arguments),
        Command::Sync(arguments) => return sync::run(*arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            server::complain(&error);
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_consistent() {
        super::command_line().debug_assert();
    }
}
